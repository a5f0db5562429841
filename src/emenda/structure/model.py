"""The one molecule model: a table of atoms with their residues, elements, charges and bonds."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from emenda.arrays import Flags, Floats, Ints, Names
from emenda.structure.bonds import Bonds
from emenda.structure.chemistry.amino_acids import AMINO_ACIDS
from emenda.structure.chemistry.elements import HALOGENS, METALS
from emenda.structure.chemistry.graphs import Graph, symmetries_of
from emenda.structure.chemistry.names import parent_of
from emenda.structure.chemistry.templates import BACKBONE, CAPS, NUCLEOTIDES, TEMPLATES


class Residue(NamedTuple):
    chain: str
    number: int
    insertion: str
    name: str

    def __str__(self) -> str:
        return f"{self.name} {self.chain}{':' if self.chain else ''}{self.number}{self.insertion}"


class Entity(NamedTuple):
    """One kind of molecule, and its copies."""

    kind: Literal["protein", "DNA", "RNA", "ligand"]
    sequence: tuple[str, ...]
    """Residue names. A polymer's has those that are not modelled too, if its file gave them."""
    copies: tuple[Ints, ...]
    """The residues of each."""


@dataclass(frozen=True, eq=False)
class Structure:
    """N atoms in R residues, without water, and one conformation of them. Hydrogens are optional.

    Each residue's atoms lie together. Other conformations are plain (..., N, 3) arrays in the same order.
    """

    name: str
    residues: tuple[Residue, ...]
    chain_of: Ints
    """(R,) Each residue's chain, counted from 0: names may be blank or repeat."""
    linked: Flags
    """(R,) Whether a peptide or phosphodiester bond joins each residue to the next."""
    b_factors: Floats
    """(R,) The Cα atom's, or else the mean. Predictors put their confidence there."""
    residue_of: Ints
    """(N,)"""
    atom_names: Names
    """(N,) No two in a residue are alike."""
    elements: Names
    """(N,) Symbols, such as C and Cl."""
    charges: Ints
    """(N,) Formal charges. Standard residues have none until they get hydrogens."""
    bonds: Bonds
    xyz: Floats
    """(N, 3), in Å."""
    sequences: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """The whole sequence that the file gives for each chain's name."""
    smiles: Mapping[str, str] = field(default_factory=dict)
    """The SMILES that the file gives for each ligand's name."""
    is_experimental: bool = False
    """Whether the file says that an experiment gave it, so that its B factors are true ones."""
    notes: tuple[str, ...] = ()
    """What was changed, left out or found amiss in reading it."""

    # Finding atoms

    def atoms_named(self, names: str | Sequence[str] | Names) -> Ints:
        """(R,) Each residue's atom of one name, or (R, K) its atoms of K names; -1 where it has none."""
        known, _, table = self.name_index
        places = np.searchsorted(known, names).clip(max=len(known) - 1)
        return table[:, np.where(known[places] == names, places, -1)]

    def atoms_of(self, residue: int) -> Ints:
        """The atoms of one residue."""
        return np.arange(*np.searchsorted(self.residue_of, [residue, residue + 1]))

    def heavy_atoms_of(self, residue: int) -> Ints:
        atoms = self.atoms_of(residue)
        return atoms[self.is_heavy[atoms]]

    def label(self, atom: int) -> str:
        """An atom as a message names it."""
        return f"{self.residues[self.residue_of[atom]]} {self.atom_names[atom]}"

    @cached_property
    def name_index(self) -> tuple[Names, Ints, Ints]:
        """The K distinct atom names; (N,) each atom's place among them; and (R, K + 1) the atom with each, or -1."""
        known, places = np.unique(self.atom_names, return_inverse=True)
        table = np.full((len(self.residues), len(known) + 1), -1)
        table[self.residue_of, places] = np.arange(len(places))
        return known, places, table

    # Kinds of residue

    @cached_property
    def residue_names(self) -> Names:
        """(R,)"""
        return np.array([residue.name for residue in self.residues])

    @cached_property
    def parent_names(self) -> Names:
        """(R,) The standard residue that each is a form of, such as SER for SEP, or else its own name."""
        return np.array([parent_of(residue.name) for residue in self.residues])

    @cached_property
    def is_standard(self) -> Flags:
        """(R,) Whether each is one of the twenty amino acids, the eight nucleotides or the three caps."""
        return np.array([residue.name in TEMPLATES for residue in self.residues])

    @cached_property
    def in_chain(self) -> Flags:
        """(R,) Whether each is linked to the residue before it or after it."""
        return self.linked | np.roll(self.linked, 1)

    @cached_property
    def amino_acids(self) -> Ints:
        """The residues that are amino acids, with the modified ones in chains. Each has a Cα."""
        is_standard = np.isin(self.residue_names, list(AMINO_ACIDS))
        return np.flatnonzero((self.atoms_named("CA") >= 0) & (is_standard | self.in_chain))

    @cached_property
    def nucleotides(self) -> Ints:
        """The residues that are nucleotides, with the modified ones in strands."""
        is_standard = np.isin(self.residue_names, list(NUCLEOTIDES))
        return np.flatnonzero(is_standard | (self.in_chain & (self.atoms_named("C4'") >= 0)))

    @cached_property
    def ligands(self) -> Ints:
        """The residues that are no part of a polymer: small molecules, cofactors, sugars and ions."""
        in_polymer = self.in_chain.copy()
        in_polymer[self.amino_acids] = in_polymer[self.nucleotides] = True
        return np.flatnonzero(~in_polymer)

    # Kinds of atom

    @cached_property
    def ca(self) -> Ints:
        """The Cα atom of each of `amino_acids`."""
        return self.atoms_named("CA")[self.amino_acids]

    @cached_property
    def central_atoms(self) -> Ints:
        """(R,) The atom that stands for each residue: its Cα, or its C4′, or else its first."""
        ca, sugar = self.atoms_named(["CA", "C4'"]).T
        first = np.searchsorted(self.residue_of, np.arange(len(self.residues)))
        return np.select([ca >= 0, sugar >= 0], [ca, sugar], first)

    @cached_property
    def is_protein(self) -> Flags:
        """(N,) Whether each atom is in one of `amino_acids`."""
        return np.isin(self.residue_of, self.amino_acids)

    @cached_property
    def is_backbone(self) -> Flags:
        """(N,) Whether each atom is the N, CA, C, O or OXT of an amino acid."""
        return self.is_protein & np.isin(self.atom_names, [*BACKBONE, "OXT"])

    @cached_property
    def is_side_chain(self) -> Flags:
        """(N,) Whether each atom is a heavy atom of an amino acid's side chain, from CB on."""
        return self.is_protein & ~self.is_backbone & self.is_heavy

    @cached_property
    def is_heavy(self) -> Flags:
        """(N,)"""
        return self.elements != "H"

    @cached_property
    def is_metal(self) -> Flags:
        """(N,) Ions, and metals within cofactors."""
        return np.isin(self.elements, list(METALS))

    @cached_property
    def is_ion(self) -> Flags:
        """(N,) Whether each atom is a metal or a halogen that is a residue by itself."""
        is_alone = (np.bincount(self.residue_of) == 1)[self.residue_of]
        return is_alone & (self.is_metal | np.isin(self.elements, list(HALOGENS)))

    # Chemistry

    @cached_property
    def backbone_ends(self) -> tuple[Ints, Ints]:
        """(R,) twice: the atom by which each residue can be linked to the one before, and to the next; or -1."""
        n, c, p, o3 = self.atoms_named(["N", "C", "P", "O3'"]).T
        is_peptide = (self.atoms_named("CA") >= 0) | np.isin(self.residue_names, list(CAPS))
        return np.where(is_peptide, n, p), np.where(is_peptide, c, o3)

    @cached_property
    def links(self) -> Ints:
        """(L, 2) The bonds between residues, other than those along a backbone: disulfides, glycans, adducts."""
        (a, b), (heads, tails) = self.bonds.pairs.T, self.backbone_ends
        first, second = self.residue_of[a], self.residue_of[b]
        along = self.linked[first] & (second == first + 1) & (a == tails[first]) & (b == heads[second])
        return self.bonds.pairs[(first != second) & ~along]

    def graph(self, residue: int) -> Graph:
        """The elements and bonds of one residue's heavy atoms, in their order."""
        atoms = self.heavy_atoms_of(residue)
        return Graph.of(self.elements[atoms].tolist(), self.bonds.among(atoms).pairs)

    @cached_property
    def symmetries(self) -> list[Ints]:
        """The ways in which equivalent heavy atoms can trade names, such as an aspartate's oxygens.

        Each is (K, n): its first row is some atoms, and each other row is the atoms that could stand for them. To reach
        every naming, choose a row of each in turn. Atoms that are bonded to another residue keep their names.
        """
        first, second = self.residue_of[self.bonds.pairs.T]
        held = set(self.bonds.pairs[first != second].ravel().tolist())
        found = []
        for index, residue in enumerate(self.residues):
            atoms = self.heavy_atoms_of(index)
            if residue.name in TEMPLATES:
                named = dict(zip(self.atom_names[atoms].tolist(), atoms.tolist(), strict=True))
                for rows in TEMPLATES[residue.name].symmetries:
                    if all(name in named and named[name] not in held for name in rows[0]):
                        found.append(np.array([[named[name] for name in row] for row in rows]))
            else:
                fixed = tuple(place for place, atom in enumerate(atoms.tolist()) if atom in held)
                found += [atoms[rows] for rows in symmetries_of(self.graph(index), fixed)]
        return found

    @cached_property
    def equivalent_atoms(self) -> Ints:
        """(N,) Each atom's class: the lowest atom with which it can trade names, or itself."""
        classes = np.arange(len(self.residue_of))
        for rows in reversed(self.symmetries):
            classes[rows[0]] = classes[rows].min(axis=0)
        return classes

    @cached_property
    def entities(self) -> list[Entity]:
        """The polymers, and then the ligands. Chains with one sequence, or ligands with one name, are one entity."""
        copies: dict[tuple, list[Ints]] = {}
        polymers = np.setdiff1d(np.arange(len(self.residues)), self.ligands)
        for chain in np.unique(self.chain_of[polymers]):
            own = polymers[self.chain_of[polymers] == chain]
            is_rna = (self.atoms_named("O2'")[own] >= 0).mean() > 0.5
            kind = "protein" if np.isin(own, self.amino_acids).any() else "RNA" if is_rna else "DNA"
            sequence = self.sequences.get(self.residues[own[0]].chain) or tuple(self.residue_names[own].tolist())
            copies.setdefault((kind, sequence), []).append(own)
        for residue in self.ligands:
            copies.setdefault(("ligand", (self.residues[residue].name,)), []).append(np.array([residue]))
        return [Entity(kind, sequence, tuple(own)) for (kind, sequence), own in copies.items()]

    # Other structures

    def moved(self, xyz: Floats, **changes: Any) -> Self:
        """The same molecule at other (N, 3) coordinates. `changes` may be to its name, B factors and annotations."""
        other = copy.copy(self)  # with all that has been worked out about its atoms
        vars(other).update(xyz=xyz, **changes)
        return other

    def subset(self, keep: Flags | Ints) -> Self:
        """The atoms that are flagged, or listed residue by residue. A residue that loses them all leaves a gap."""
        atoms = np.arange(len(self.residue_of))[keep]
        kept, residue_of = np.unique(self.residue_of[atoms], return_inverse=True)
        return replace(
            self,
            residues=tuple(self.residues[index] for index in kept),
            chain_of=self.chain_of[kept],
            linked=self.linked[kept] & np.append(np.diff(kept) == 1, False),
            b_factors=self.b_factors[kept],
            residue_of=residue_of,
            atom_names=self.atom_names[atoms],
            elements=self.elements[atoms],
            charges=self.charges[atoms],
            bonds=self.bonds.among(atoms),
            xyz=self.xyz[atoms],
        )

    def extended(self, residue_of: Ints, names: Names, elements: Names, xyz: Floats, parents: Ints | int = -1) -> Self:
        """With more atoms, each at the end of its residue, and singly bonded to its parent unless that is -1."""
        count, added = len(self.residue_of), np.arange(len(residue_of))
        bonds = replace(self.bonds, atom_count=count + len(added))
        unsorted = replace(
            self,
            residue_of=np.concatenate([self.residue_of, residue_of]),
            atom_names=np.concatenate([self.atom_names, names]),
            elements=np.concatenate([self.elements, elements]),
            charges=np.concatenate([self.charges, np.zeros_like(added)]),
            bonds=bonds.joined(np.column_stack([np.broadcast_to(parents, len(added)), count + added])),
            xyz=np.concatenate([self.xyz, xyz]),
        )
        return unsorted.subset(np.argsort(unsorted.residue_of, kind="stable"))
