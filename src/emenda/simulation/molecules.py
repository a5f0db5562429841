"""A structure with its hydrogens and water, as OpenMM wants it."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal

import numpy as np
import openmm
from openmm import app, unit
from scipy.spatial import ConvexHull, KDTree
from scipy.spatial.distance import pdist

from emenda.arrays import Floats, Ints
from emenda.errors import InputError
from emenda.structure.bonds import METAL_SITE_LIMIT, find_bonds, is_ion
from emenda.structure.model import Structure
from emenda.structure.names import element
from emenda.units import ANGSTROM_PER_NM

FORCE_FIELDS = {
    "ff99SB-ILDN": ("amber99sbildn.xml", "tip3p.xml"),
    "ff14SB": ("amber14/protein.ff14SB.xml", "amber14/DNA.OL15.xml", "amber14/RNA.OL3.xml", "amber14/tip3p.xml"),
}
_SHRINKAGE = 1.07  # a fresh box has gaps at its faces, which pressure closes


@dataclass(frozen=True, eq=False)
class Molecules:
    name: str
    force_field: str
    topology: app.Topology
    xyz: Floats
    """Of every particle, in Å."""
    heavy: Ints
    """The particle for each atom of the structure."""

    def system(self, **options: Any) -> openmm.System:
        with _naming_unknown(self):
            templates = _iron_templates(self.topology)
            return _force_field(self.force_field).createSystem(self.topology, residueTemplates=templates, **options)


def with_hydrogens(structure: Structure, force_field: str) -> Molecules:
    """The complete `structure`, protonated as at pH 7."""
    modeller = app.Modeller(_topology(structure), _positions(structure.xyz))
    ions = KDTree(structure.xyz[is_ion(structure)])
    sulfurs = np.flatnonzero(structure.atom_names == "SG")
    thiolates = structure.residue_of[sulfurs[ions.query(structure.xyz[sulfurs])[0] < METAL_SITE_LIMIT]]
    variants = ["CYX" if index in thiolates else None for index in range(len(structure.residues))]
    with _repeatable():
        modeller.addHydrogens(variants=variants, platform=openmm.Platform.getPlatformByName("Reference"))
    heavy = np.array([atom.index for atom in modeller.topology.atoms() if atom.element != app.element.hydrogen])
    return Molecules(structure.name, force_field, modeller.topology, _angstroms(modeller), heavy)


def in_water(solute: Molecules, shape: Literal["cube", "dodecahedron"], clearance: float, cutoff: float) -> Molecules:
    """The solute, neutralised, in a box that keeps it `clearance` Å from its images however it turns."""
    diameter = pdist(solute.xyz[ConvexHull(solute.xyz, qhull_options="QJ").vertices]).max()
    vectors = np.eye(3) if shape == "cube" else np.array([[1, 0, 0], [0, 1, 0], [0.5, 0.5, 0.5**0.5]])
    vectors = vectors * max(diameter + clearance, 2 * cutoff * _SHRINKAGE / vectors[2, 2])
    modeller = app.Modeller(solute.topology, _positions(solute.xyz))
    with _repeatable(), _naming_unknown(solute):
        templates = _iron_templates(solute.topology)
        modeller.addSolvent(
            _force_field(solute.force_field), boxVectors=_positions(vectors), residueTemplates=templates
        )
    return Molecules(solute.name, solute.force_field, modeller.topology, _angstroms(modeller), solute.heavy)


def _topology(structure: Structure) -> app.Topology:
    """Every gap starts a chain, so that both of its sides are termini."""
    bonds = find_bonds(structure).pairs
    first, second = structure.residue_of[bonds].T
    across = (second == first + 1) & (structure.atom_names[bonds[:, 0]] != "SG")
    joined = set(second[across].tolist())
    topology, residues = app.Topology(), []
    for index, own in enumerate(structure.residues):
        if index not in joined:
            chain = topology.addChain(own.chain)
        residues.append(topology.addResidue(own.name, chain, str(own.number), own.insertion))
    atoms = [
        topology.addAtom(name, app.Element.getBySymbol(element(residues[index].name, name)), residues[index])
        for index, name in zip(structure.residue_of.tolist(), structure.atom_names.tolist(), strict=True)
    ]
    for a, b in bonds.tolist():
        topology.addBond(atoms[a], atoms[b])
    return topology


@cache
def _force_field(name: str) -> app.ForceField:
    return app.ForceField(*FORCE_FIELDS[name])


def _iron_templates(topology: app.Topology) -> dict:
    """Only its name tells iron's charge."""
    return {residue: residue.name for residue in topology.residues() if residue.name in ("FE", "FE2")}


@contextmanager
def _naming_unknown(molecules: Molecules) -> Iterator[None]:
    try:
        yield
    except (ValueError, KeyError):
        unknown = _force_field(molecules.force_field).getUnmatchedResidues(molecules.topology)
        if not unknown:
            raise
        raise InputError(
            f"{molecules.name}: the force field {molecules.force_field} has no parameters for {unknown[0].name} "
            f"{unknown[0].id} as it stands. Pass --drop-ligands to go on with the amino acids alone."
        ) from None


@contextmanager
def _repeatable() -> Iterator[None]:
    """OpenMM places hydrogens and ions with Python's global generator."""
    state = random.getstate()
    random.seed(0)
    try:
        yield
    finally:
        random.setstate(state)


def _positions(xyz: Floats) -> unit.Quantity:
    return [openmm.Vec3(*row) for row in (xyz / ANGSTROM_PER_NM).tolist()] * unit.nanometer


def _angstroms(modeller: app.Modeller) -> Floats:
    return np.array(modeller.positions.value_in_unit(unit.angstrom))
