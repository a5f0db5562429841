"""Periodic boxes, against the distances between atoms and their images."""

import itertools

import numpy as np
import openmm
import pytest
from molecules import peptide, villin
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation

from emenda.simulation.boxes import box_for
from emenda.simulation.protocols import PROTOCOLS


@pytest.mark.parametrize("axes", [(8, 8, 8), (40, 3, 3), (20, 15, 2), (1, 1, 1)])
def test_a_fitted_box_keeps_its_clearance_and_is_one_that_openmm_takes(axes):
    rng = np.random.default_rng(sum(axes))
    xyz = rng.uniform(-1, 1, (150, 3)) * axes @ Rotation.random(rng=rng).as_matrix()
    box, regular = (box_for(xyz, shape, 12, 9) for shape in ("fitted", "dodecahedron"))
    shifts = [step @ box for step in map(np.array, itertools.product(range(-4, 5), repeat=3)) if step.any()]
    assert min(cdist(xyz, xyz + shift).min() for shift in shifts) >= 12
    assert box.diagonal().min() > 18
    assert np.linalg.det(box) < (0.25 if axes[0] == 40 else 0.9) * np.linalg.det(regular)
    openmm.System().setDefaultPeriodicBoxVectors(*box / 10)


def test_only_a_solute_that_is_thick_enough_to_hold_gets_a_fitted_box():
    boxes = [PROTOCOLS["explicit"].for_solute(each.xyz).box for each in (villin(), peptide(count=5))]
    assert boxes == ["fitted", "dodecahedron"]
