import numpy as np
import pytest
from molecules import bent, villin
from scipy.spatial.distance import cdist

from emenda.cryoem.simulated import simulated_map
from emenda.realspace.energy import Fit, Prior
from emenda.realspace.library import rotamers
from emenda.realspace.moves import draw_moves
from emenda.realspace.target import Target
from emenda.restraints.terms import Terms
from emenda.simulation.repair import repair
from emenda.structure.geometry.vectors import dihedral, measure

REPAIRED = repair(villin())
NATIVE, PRIOR = REPAIRED.structure, Prior.of(REPAIRED.ideal)
EVERYTHING = np.ones(len(NATIVE.xyz), bool)


@pytest.fixture(scope="module")
def density():
    return simulated_map(NATIVE.xyz, 3.5)


@pytest.fixture(scope="module")
def target(density):
    return Target.of(density, NATIVE, 3.5)


@pytest.mark.parametrize("blur", [0, 1.0])
def test_the_target_is_the_sum_of_the_atoms_kernels_however_the_map_is_blurred_or_scaled(density, blur):
    given = density.smoothed(blur) if blur else density.holding(40 * density.values)
    target = Target.of(given, NATIVE, 3.5)
    points = NATIVE.xyz + np.random.default_rng(0).normal(0, 1, NATIVE.xyz.shape)
    exact = np.maximum(1 - (cdist(points, NATIVE.xyz) / target.reach) ** 2, 0) ** 4 @ target.atom_weights
    assert np.corrcoef(target.at(points), exact)[0, 1] > 0.95
    assert target.at(points).mean() == pytest.approx(exact.mean(), rel=0.1)


def test_the_gradient_matches_finite_differences(target):
    rng, xyz = np.random.default_rng(0), bent(NATIVE, 1.0, seed=1).xyz
    pairs = np.column_stack([NATIVE.ca[:-4], NATIVE.ca[4:]])
    fit = Fit(PRIOR, target, xyz, EVERYTHING, Terms.of(pairs, measure(NATIVE.xyz, pairs), 5.0, 1.0))
    _, gradient = fit(xyz.ravel())
    for step in rng.normal(0, 1e-6, (5, xyz.size)):
        assert (fit(xyz.ravel() + step)[0] - fit(xyz.ravel() - step)[0]) / 2 == pytest.approx(gradient @ step, rel=1e-3)


def test_the_terms_of_a_few_atoms_give_the_change_of_the_whole(target):
    free = np.isin(NATIVE.residue_of, range(10, 15))
    xyz = NATIVE.xyz + free[:, None] * np.random.default_rng(0).normal(0, 0.5, NATIVE.xyz.shape)
    local, whole = (
        Fit(PRIOR, target, xyz, atoms).energy - Fit(PRIOR, target, NATIVE.xyz, atoms).energy
        for atoms in (free, EVERYTHING)
    )
    assert local == pytest.approx(whole, rel=1e-6)


@pytest.mark.parametrize(("name", "commonest"), [("LEU", [-65, 175]), ("VAL", [175]), ("ILE", [-65, 170])])
def test_the_commonest_rotamers_are_the_published_ones(name, commonest):
    """Lovell et al., Proteins 40:389, 2000."""
    assert np.cos(rotamers(name).chis[0] - np.radians(commonest)).min() > np.cos(np.radians(15))


@pytest.mark.parametrize("forward", [True, False])
@pytest.mark.parametrize(("is_cis", "span"), [(False, 3.8), (True, 2.8)])
def test_a_move_makes_an_l_amino_acid_and_a_peptide_of_the_right_span(target, forward, is_cis, span):
    moves = draw_moves("rama8000-transpro", False, forward, (is_cis, is_cis), target, np.random.default_rng(0))
    cb, c, _, n, next_ca = moves.geometry.swapaxes(0, 1)[:5]
    along_x = np.array([1.5, 0, 0]) + 0 * cb  # the atom of the old peptide that is bonded to the Cα, at the origin
    n, c = (along_x, c) if forward else (n, along_x)
    assert np.linalg.norm(next_ca, axis=1).mean() == pytest.approx(span, abs=0.05)
    assert np.degrees(dihedral(0 * cb, n, c, cb)).mean() == pytest.approx(34, abs=3)
