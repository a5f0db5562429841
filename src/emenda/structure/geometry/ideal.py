"""Ideal geometry, and how a structure departs from it."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from emenda.arrays import Flags, Floats, Ints
from emenda.structure.bonds import UNKNOWN_ORDER, Bonds
from emenda.structure.chemistry.amino_acids import AMINO_ACIDS
from emenda.structure.chemistry.connectivity import metal_sites
from emenda.structure.geometry.vectors import measure
from emenda.structure.model import Structure

CLASH_DISTANCE = 2.3  # Å
BOND_TOLERANCE = 0.08
RING_TOLERANCE = 0.1  # from the ring's plane
_SHORTEST_COORDINATION = 1.9
_STRAY_DISTANCE = 12.0
_CIS_LIMIT = np.radians(30)
_FLAT_LIMIT = np.radians(10)

# Across residues, by the atoms' names.
_LINK_LENGTHS = {("C", "N"): 1.330, ("SG", "SG"): 2.04}
_LINK_ANGLES = {
    ("CA", "C", "N"): 116.6,
    ("O", "C", "N"): 123.0,
    ("C", "N", "CA"): 121.7,
    ("C", "N", "CD"): 126.3,
    ("CB", "SG", "SG"): 104.0,
    ("SG", "SG", "CB"): 104.0,
}


class Measures(NamedTuple):
    """Rows of two, three or four atoms, and the distance or angle that each should have."""

    atoms: Ints
    values: Floats


@dataclass(frozen=True)
class Faults:
    """The atoms that break each rule of sound geometry."""

    clashes: Ints
    bad_bonds: Ints
    bent_rings: Ints
    inverted_centres: Ints
    new_cis_peptides: Ints

    def counts(self) -> dict[str, int]:
        return {rule: len(atoms) for rule, atoms in vars(self).items()}

    @property
    def atoms(self) -> Ints:
        return np.unique(np.concatenate([atoms.ravel() for atoms in vars(self).values()]))

    @property
    def sound(self) -> bool:
        return not len(self.atoms)


@dataclass(frozen=True, eq=False)
class IdealGeometry:
    """What any conformation of one molecule must keep."""

    structure: Structure
    lengths: Measures
    angles: Measures
    centres: Measures
    """An improper dihedral for each atom with three neighbours or more, that atom first. Amines have none."""
    ring_dihedrals: Measures
    """Those about the bonds of aromatic rings, and about a ligand's double bonds."""
    rings: list[Ints]
    """The aromatic ones."""
    omegas: Ints
    """Cα-C-N-Cα of each peptide bond."""
    cis: Flags
    """Which of those were cis to begin with."""
    coordination: Measures
    """The distances from metals to the atoms that hold them, which no force field of point charges would keep."""

    def faults(self, xyz: Floats) -> Faults:
        """Where (N, 3) `xyz` is not sound."""
        close = KDTree(xyz).query_pairs(CLASH_DISTANCE, output_type="ndarray")
        coordinated = self.structure.is_metal[close].any(axis=1) & (measure(xyz, close) > _SHORTEST_COORDINATION - 0.2)
        stretch = np.abs(measure(xyz, self.lengths.atoms) - self.lengths.values)
        is_cis = np.abs(measure(xyz, self.omegas)) < np.pi / 2
        return Faults(
            clashes=close[~self.structure.bonds.are_within(2, close) & ~coordinated],
            bad_bonds=self.lengths.atoms[stretch > BOND_TOLERANCE],
            bent_rings=np.array([ring[0] for ring in self.rings if _pucker(xyz[ring]) > RING_TOLERANCE], int),
            inverted_centres=self.inverted_centres(xyz),
            new_cis_peptides=self.omegas[is_cis & ~self.cis, 1:3],
        )

    def inverted_centres(self, xyz: Floats) -> Ints:
        """The pyramidal atoms that have the other hand in `xyz`."""
        atoms, ideal = self.centres
        return atoms[(np.abs(ideal) > _FLAT_LIMIT) & (measure(xyz, atoms) * ideal <= 0), 0]

    def peptides(self, xyz: Floats) -> Measures:
        """The planes for the peptide bonds of `xyz`: one that began cis may stay so, and the rest are trans."""
        stays_cis = self.cis & (np.abs(measure(xyz, self.omegas)) < np.pi / 2)
        return Measures(self.omegas, np.where(stays_cis, 0, np.pi))


def ideal_geometry(structure: Structure) -> IdealGeometry:
    """For a structure with no hydrogens. Until all of its ligands are described, they keep the shapes they have."""
    bonds = structure.bonds
    centres = [(atom, *around[:3]) for atom, around in enumerate(bonds.neighbours) if len(around) > 2]
    ideal, rings = _ideal_amino_acids(structure)

    def measures(atoms: Ints, across: dict | None = None, default: float = 0.0, scale: float = 1.0) -> Measures:
        """Those that span residues take `scale` times their value in `across`, or else times `default`."""
        values = measure(ideal, atoms)
        crossing = np.ptp(structure.residue_of[atoms], axis=1) > 0
        names = structure.atom_names[atoms[crossing]].tolist()
        values[crossing] = [scale * (across or {}).get(tuple(row), default) for row in names]
        return Measures(atoms, values)

    first, (n, ca, c) = np.flatnonzero(structure.linked), structure.atoms_named(["N", "CA", "C"]).T
    omegas = np.column_stack([ca[first], c[first], n[first + 1], ca[first + 1]])
    omegas = omegas[(omegas >= 0).all(axis=1)]
    in_ring = np.isin(bonds.dihedrals[:, 1:3], [atom for ring in rings for atom in ring]).all(axis=1)
    sites = metal_sites(structure)
    geometry = IdealGeometry(
        structure=structure,
        lengths=measures(bonds.pairs, _LINK_LENGTHS, default=1.5),
        angles=measures(bonds.angles, _LINK_ANGLES, default=120, scale=np.pi / 180),
        centres=measures(np.array(centres, int).reshape(-1, 4)),
        ring_dihedrals=measures(bonds.dihedrals[in_ring]),
        rings=rings,
        omegas=omegas,
        cis=np.abs(measure(structure.xyz, omegas)) < _CIS_LIMIT,
        coordination=Measures(sites, np.maximum(measure(structure.xyz, sites), _SHORTEST_COORDINATION)),
    )
    is_other = ~np.isin(structure.residue_names, list(AMINO_ACIDS)) & (np.bincount(structure.residue_of) > 1)
    for residue in np.flatnonzero(is_other).tolist():
        geometry = _with_shape(geometry, residue)
    return geometry


def stray_atoms(structure: Structure, xyz: Floats) -> Flags:
    """(N,) The atoms of standard amino acids that lie further from their Cα than any can."""
    spokes = xyz - xyz[structure.atoms_named("CA")[structure.residue_of]]
    is_standard = structure.is_protein & structure.is_standard[structure.residue_of]
    return is_standard & (np.vecdot(spokes, spokes) > _STRAY_DISTANCE**2)


def _ideal_amino_acids(structure: Structure) -> tuple[Floats, list[Ints]]:
    """Coordinates in which each standard amino acid by itself is ideal, and their aromatic rings."""
    xyz, rings = structure.xyz.copy(), []
    for name, acid in AMINO_ACIDS.items():
        own = structure.residue_names == name
        atoms = structure.atoms_named([*acid.atoms, "OXT"])[own]
        xyz[atoms[atoms >= 0]] = acid.ideal[np.nonzero(atoms >= 0)[1]]
        for ring in acid.rings if name != "PRO" else ():
            rings += [row for row in structure.atoms_named(ring)[own] if (row >= 0).all()]
    return xyz, rings


def _with_shape(geometry: IdealGeometry, residue: int) -> IdealGeometry:
    """With the terms that touch a residue other than a standard amino acid. Peptide bonds keep their usual values."""
    structure = geometry.structure
    xyz, is_planar = structure.xyz.copy(), np.zeros(len(structure.xyz), bool)
    if (structure.bonds.orders != UNKNOWN_ORDER).all():
        from emenda.structure.geometry.ligands import ideal_shape  # a plain protein needs no RDKit

        shape = ideal_shape(structure, residue)
        xyz[shape.atoms], is_planar[shape.atoms] = shape.xyz, shape.is_planar
        dihedrals = structure.bonds.dihedrals
        dihedrals = dihedrals[structure.residue_of[dihedrals[:, 1]] == residue]
        rigid = dihedrals[Bonds.of(shape.rigid_bonds, len(xyz)).are_within(1, dihedrals[:, 1:3])]
        flat = np.where(np.abs(measure(structure.xyz, rigid)) > np.pi / 2, np.pi, 0.0)
        rings = [ring for ring in shape.aromatic_rings if structure.residue_of[ring[0]] == residue]
        planes = geometry.ring_dihedrals
        planes = Measures(np.vstack([planes.atoms, rigid]), np.append(planes.values, flat))
        geometry = replace(geometry, ring_dihedrals=planes, rings=geometry.rings + rings)

    def updated(measures: Measures, usual: Collection[tuple] = ()) -> Measures:
        rows = np.flatnonzero((structure.residue_of[measures.atoms] == residue).any(axis=1))
        is_along = structure.in_chain[residue] & (np.ptp(structure.residue_of[measures.atoms[rows]], axis=1) > 0)
        is_usual = np.array([tuple(row) in usual for row in structure.atom_names[measures.atoms[rows]].tolist()], bool)
        rows, values = rows[~(is_along & is_usual)], measures.values.copy()
        values[rows] = measure(xyz, measures.atoms[rows])
        return Measures(measures.atoms, values)

    atoms, values = updated(geometry.centres)
    values[is_planar[atoms[:, 0]]] = 0
    is_amine = (structure.elements[atoms[:, 0]] == "N") & (np.abs(values) > _FLAT_LIMIT)
    is_amine &= structure.bonds.valences[atoms[:, 0]] == 3
    return replace(
        geometry,
        lengths=updated(geometry.lengths, _LINK_LENGTHS),
        angles=updated(geometry.angles, _LINK_ANGLES),
        centres=Measures(atoms[~is_amine], values[~is_amine]),
    )


def _pucker(ring: Floats) -> float:
    centred = ring - ring.mean(axis=0)
    return float(np.abs(centred @ np.linalg.svd(centred)[2][2]).max())
