"""Placing a start in a whole map. Each result is kept in WORK, so the benchmark can be stopped and taken up again.

python benchmarks/refine_placement.py search DATA WORK      docking alone, in simulated maps with neighbours
python benchmarks/refine_placement.py maps DATA WORK        experimental maps, through the command, with three seeds
python benchmarks/refine_placement.py peer DATA WORK SERVALCAT MONOMERS      the time beside Servalcat's
"""

import json
import time

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from emenda.cryoem.docking import dock
from emenda.cryoem.maps import read_reconstruction, write_map
from emenda.cryoem.simulated import simulated_map
from emenda.cryoem.spectra import estimate_resolution
from emenda.errors import InputError
from emenda.structure.comparison.matching import matched_coordinates
from emenda.structure.confidence import StatedConfidence
from emenda.structure.geometry.vectors import core_superposed
from emenda.structure.reading import read_structure

NOISE, NEIGHBOURS, NEAR = 0.2, 5, 3.0


def kept(path, function, *arguments):
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(function(*arguments)))
    return json.loads(path.read_text())


def tumbled(xyz, rng):
    return Rotation.random(rng=rng).apply(xyz - xyz.mean(axis=0)) + rng.normal(0, 60, 3)


def heavy_atoms(path):
    structure = read_structure(path)
    return structure.subset(structure.is_heavy)


def packed(core, others, rng):
    """Each of `others`, turned at random and brought in from a random side until it touches what is there."""
    parts = [core]
    for other in others:
        tree, other = KDTree(np.concatenate(parts)), Rotation.random(rng=rng).apply(other - other.mean(axis=0))
        side = Rotation.random(rng=rng).apply([1, 0, 0])
        for distance in np.arange(0, 400, 2):
            xyz = other + core.mean(axis=0) + distance * side
            if np.isfinite(tree.query(xyz[::4], distance_upper_bound=2.5)[0]).sum() < 5:
                break
        parts.append(xyz)
    return parts[1:]


def docked(start, truth, others, resolution, kind, scratch, rng):
    """`kind` is whether the map has the protein as it is ("present"), its mirror image, or only its neighbours."""
    truth = heavy_atoms(truth)
    atoms = np.concatenate([*packed(truth.xyz, others, rng), *([] if kind == "absent" else [truth.xyz])])
    write_map(simulated_map(-atoms if kind == "mirrored" else atoms, resolution, NOISE, rng, 16), scratch)
    model = heavy_atoms(start)
    model, goal = model.moved(tumbled(model.xyz, rng)), matched_coordinates(truth, model)[model.ca]

    def share_near(trace):
        return float((np.linalg.norm(trace - goal, axis=1) < NEAR).sum() / np.isfinite(goal[:, 0]).sum())

    began, whole = time.process_time(), read_reconstruction(scratch)
    result = {
        "resolution": estimate_resolution(whole),
        "superposed": share_near(core_superposed(model.xyz[model.ca], goal)),
    }
    try:
        docking = dock(model, whole, result["resolution"], StatedConfidence.of(model).plddt)
    except InputError:
        return result | {"verdict": "wrong hand", "seconds": time.process_time() - began}
    placement = docking.placement
    return result | {
        "verdict": "doubtful" if not placement.is_clear else "ambiguous" if placement.rivals else "clear",
        "seconds": time.process_time() - began,
        "over_chance": placement.over_chance,
        "copies": placement.copies,
        "moves": len(docking.moves),
        "placed": share_near(docking.placed.xyz[model.ca]),
        "assembled": share_near(docking.assembly.xyz[model.ca]),
    }
