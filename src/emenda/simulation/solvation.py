"""A periodic box of water round a solute, with the ions that make it neutral."""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import gemmi
import numpy as np
import openmm
from openmm import app
from scipy.spatial import KDTree

from emenda.arrays import Floats
from emenda.errors import InputError
from emenda.simulation.boxes import Shape, box_for
from emenda.simulation.parameters.grafting import force_of
from emenda.simulation.parameters.topology import to_topology
from emenda.simulation.particles import Particles
from emenda.units import ANGSTROM_PER_NM

_WATER_BOXES = {"ff19SB": "tip4pew"}  # OPC has four sites, and starts from a box of any water that does
_WATER_VOLUME, _HEAVY_ATOM_VOLUME = 30.1, 17.0  # Å³; the second is a protein's 0.73 cm³/g
# In Å, from a water's oxygen. It is kept out of the small cavities between carbons, which are seldom wet.
_FROM_CARBON, _FROM_POLAR, _FROM_HYDROGEN, _FROM_WATER = 3.5, 2.9, 2.0, 2.0
_ION_CLEARANCE = 5.0
_SQUEEZE_MARGIN = 0.99  # so that there are waters to spare
_SITES = {"O": app.element.oxygen, "H1": app.element.hydrogen, "H2": app.element.hydrogen, "M": None}


def in_water(dry: Particles, shape: Shape, clearance: float, cutoff: float) -> Particles:
    """The solute, neutralised, in a box that keeps it `clearance` Å from its images."""
    return solvated(dry, [dry.xyz], box_for(dry.xyz, shape, clearance, cutoff))[0]


def in_same_water(
    dry: Particles, conformations: Sequence[Floats], clearance: float, cutoff: float
) -> tuple[Particles, list[Floats]]:
    """As `in_water`, for a dodecahedron that has room for any of the solute's `conformations`."""
    boxes = [box_for(xyz, "dodecahedron", clearance, cutoff) for xyz in conformations]
    return solvated(dry, conformations, max(boxes, key=np.linalg.det))


def solvated(dry: Particles, conformations: Sequence[Floats], box: Floats) -> tuple[Particles, list[Floats]]:
    """One set of particles, and their coordinates round each conformation, so that one system serves them all.

    The rows of (3, 3) `box` are its edges in Å, in OpenMM's reduced form. The solute stays where it is.
    """
    system = dry.system()
    nonbonded = force_of(system, openmm.NonbondedForce)
    charge = round(sum(nonbonded.getParticleParameters(atom)[0]._value for atom in range(system.getNumParticles())))
    model, rng = _WATER_BOXES.get(dry.force_field.name, "tip3p"), np.random.default_rng(0)
    # Gaps open at the faces and round the solute. Water that is squeezed to make up for them fills them within a ps.
    wanted = round((box.diagonal().prod() - _HEAVY_ATOM_VOLUME * len(dry.heavy)) / _WATER_VOLUME)
    loose, _ = _filled(dry, conformations[0], _bulk_water(model, box, 1), box, 0, rng)
    bulk = _bulk_water(model, box, _SQUEEZE_MARGIN * (len(loose) / wanted) ** (1 / 3))
    filled = [_filled(dry, xyz, bulk, box, abs(charge), rng) for xyz in conformations]
    count = min(wanted - abs(charge), *(len(waters) for waters, _ in filled))
    coordinates = [
        np.concatenate([xyz, waters[np.sort(rng.permutation(len(waters))[:count])].reshape(-1, 3), ions])
        for xyz, (waters, ions) in zip(conformations, filled, strict=True)
    ]

    topology = _wet_topology(dry, box, count, bulk.shape[1], charge)
    return replace(dry, topology=topology, xyz=coordinates[0]), coordinates


def _wet_topology(dry: Particles, box: Floats, water_count: int, site_count: int, charge: int) -> app.Topology:
    """The solute, then waters with so many sites each, then the ions that cancel the solute's `charge`."""
    topology = to_topology(dry.solute)
    topology.setPeriodicBoxVectors([openmm.Vec3(*edge) for edge in (box / ANGSTROM_PER_NM).tolist()])
    chain, sites = topology.addChain(), list(_SITES.items())[:site_count]
    for _ in range(water_count):
        residue = topology.addResidue("HOH", chain)
        oxygen, first, second, *_ = [topology.addAtom(name, element, residue) for name, element in sites]
        topology.addBond(oxygen, first)
        topology.addBond(oxygen, second)
    chain, ion = topology.addChain(), app.element.sodium if charge < 0 else app.element.chlorine
    for _ in range(abs(charge)):
        topology.addAtom(ion.symbol, ion, topology.addResidue(ion.symbol.upper(), chain))
    return topology


def _filled(
    dry: Particles, xyz: Floats, bulk: Floats, box: Floats, ion_count: int, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """(W, sites, 3) waters round the solute at `xyz`, and (I, 3) ions in the places of others."""
    waters, elements = bulk + (xyz.min(axis=0) + xyz.max(axis=0)) / 2, dry.solute.elements
    room = np.select([elements == "H", np.isin(elements, ["N", "O"])], [_FROM_HYDROGEN, _FROM_POLAR], _FROM_CARBON)
    for distance in np.unique(room):
        waters = waters[_distances(waters[:, 0], xyz[room == distance], box, distance) >= distance]
    free = rng.permutation(np.flatnonzero(_distances(waters[:, 0], xyz, box, _ION_CLEARANCE) >= _ION_CLEARANCE))
    chosen = []
    for _ in range(ion_count):
        if not len(free):
            raise InputError(f"{dry.solute.name}: its box has no room for the {ion_count} ions that make it neutral.")
        chosen.append(free[0])
        free = free[_distances(waters[free, 0], waters[free[:1], 0], box, _ION_CLEARANCE) >= _ION_CLEARANCE]
    return np.delete(waters, chosen, axis=0), waters[chosen, 0]


def _distances(points: Floats, others: Floats, box: Floats, limit: float) -> Floats:
    """From each point to the nearest image of any of the `others`; infinite beyond `limit`."""
    return KDTree(_images(others, box).reshape(-1, 3)).query(points, distance_upper_bound=limit)[0]


def _images(xyz: Floats, box: Floats) -> Floats:
    return (np.array(list(itertools.product((-1, 0, 1), repeat=3))) @ box)[:, None] + xyz


def _bulk_water(model: str, box: Floats, scale: float) -> Floats:
    """(W, sites, 3) filling the brick about the origin that repeats as `box` does, `scale` times as far apart."""
    tile, edge = _equilibrated_water(model)
    tile, edge = tile + (scale - 1) * tile[:, :1], scale * edge
    size = box.diagonal()
    shifts = edge * np.array(list(np.ndindex(*np.ceil(size / edge).astype(int))))
    waters = (shifts[:, None, None] + tile).reshape(-1, *tile.shape[1:])
    waters = waters[(waters[:, 0] < size).all(axis=1)] - size / 2
    at_faces = np.flatnonzero((np.abs(waters[:, 0]) > size / 2 - _FROM_WATER).any(axis=1))
    images = KDTree(_images(waters[at_faces, 0], box).reshape(-1, 3))
    # Where opposite faces meet, one of each two waters that overlap is dropped.
    dropped: set[int] = set()
    for own, near in enumerate(images.query_ball_point(waters[at_faces, 0], _FROM_WATER)):
        if {image % len(at_faces) for image in near} - dropped - {own}:
            dropped.add(own)
    return np.delete(waters, at_faces[sorted(dropped)], axis=0)


@cache
def _equilibrated_water(model: str) -> tuple[Floats, float]:
    """OpenMM's cube of water, with every oxygen inside it, and its edge."""
    cube = gemmi.read_structure(str(Path(app.__file__).parent / "data" / f"{model}.pdb"))
    waters = np.array([[atom.pos.tolist() for atom in residue] for chain in cube[0] for residue in chain])
    return waters - np.floor(waters[:, :1] / cube.cell.a) * cube.cell.a, cube.cell.a
