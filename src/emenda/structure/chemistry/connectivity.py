"""Which atoms are bonded: by template in standard residues, by what the file says, and otherwise by distance."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from emenda.arrays import Flags, Floats, Ints, Names
from emenda.structure.bonds import UNKNOWN_ORDER, Bonds
from emenda.structure.chemistry.elements import covalent_radius
from emenda.structure.chemistry.names import IONS
from emenda.structure.chemistry.templates import TEMPLATES
from emenda.structure.geometry.vectors import measure
from emenda.structure.model import Residue, Structure

# In Å.
BACKBONE_BOND_LIMIT = 2.0
METAL_SITE_LIMIT = 3.0
_LONG_BOND_LIMIT = 3.0  # predictors often leave disulfides and stated links long
_CARBON_TO_METAL_LIMIT = 2.3
_SLACK_IN_RESIDUE, _SLACK_ACROSS = 0.45, 0.35  # beyond the sum of the covalent radii

_NO_BONDS = np.empty((0, 3), int)
_DONORS = ["N", "O", "S", "Se"]
# The atoms of standard residues to which other things are known to be bonded.
_LINKING_ATOMS = ["N", "C", "SG", "OG", "OG1", "OH", "NZ", "ND1", "ND2", "NE2", "OD1", "OD2", "OE1", "OE2", "P", "O3'"]

AtomAddress = tuple[str, int, str, str]
"""A chain's name, a residue's number and insertion code, and an atom's name."""


class StatedBonds(NamedTuple):
    """The bonds that a file lists."""

    within: Mapping[str, Sequence[tuple[str, str, int]]] = {}
    """For each residue name: two atom names, and the order."""
    between: Sequence[tuple[AtomAddress, AtomAddress]] = ()


def from_atoms(
    name: str,
    residues: Sequence[Residue],
    chain_of: Ints,
    residue_of: Ints,
    atom_names: Names,
    elements: Names,
    xyz: Floats,
    known_links: Flags | bool = False,
) -> Structure:
    """A structure of just these atoms in this order, hydrogens included, with its links and bonds worked out.

    Standard residues must have our names for themselves and their heavy atoms, and molecules must be whole in `xyz`.
    (R,) `known_links` flags residues that are linked to the next, however far apart they lie.
    """
    loose = unbonded(name, residues, chain_of, residue_of, atom_names, elements, xyz)
    heads, tails = loose.backbone_ends
    joints = np.column_stack([tails[:-1], heads[1:]])
    linked = (joints >= 0).all(axis=1) & (measure(xyz, joints) < BACKBONE_BOND_LIMIT) & (np.diff(chain_of) == 0)
    chained = replace(loose, linked=np.append(linked, False) | known_links)
    return with_bonds(chained, np.concatenate([other_bonds(chained, StatedBonds()), _bonds_to_hydrogens(chained)]))


def unbonded(
    name: str,
    residues: Sequence[Residue],
    chain_of: Ints,
    residue_of: Ints,
    atom_names: Names,
    elements: Names,
    xyz: Floats,
) -> Structure:
    """A structure of these atoms with no bonds, in which only the common ions have charges."""
    charges = np.array([IONS[each.name][1] if each.name in IONS else 0 for each in residues])
    is_alone = np.bincount(residue_of, minlength=len(residues)) == 1
    return Structure(
        name=name,
        residues=tuple(residues),
        chain_of=chain_of,
        linked=np.zeros(len(residues), bool),
        b_factors=np.zeros(len(residues)),
        residue_of=residue_of,
        atom_names=atom_names,
        elements=elements,
        charges=np.where(is_alone, charges, 0)[residue_of],
        bonds=Bonds.of(np.empty((0, 2), int), len(xyz)),
        xyz=xyz,
    )


def with_bonds(structure: Structure, others: Ints = _NO_BONDS) -> Structure:
    """With the bonds of its standard residues and backbones added, and (B, 3) `others`: two atoms and an order."""
    heads, tails = structure.backbone_ends
    before = np.flatnonzero(structure.linked)
    rows = [np.column_stack([tails[before], heads[before + 1], np.ones_like(before)]), others]
    for name in TEMPLATES.keys() & set(structure.residue_names.tolist()):
        rows.append(_named_bonds(structure, structure.residue_names == name, TEMPLATES[name].bonds))
    table = np.concatenate(rows)
    return replace(structure, bonds=structure.bonds.joined(table[:, :2], table[:, 2]))


def other_bonds(structure: Structure, stated: StatedBonds) -> Ints:
    """(B, 3) Two atoms and an order for each bond that no template gives: those in ligands, and links."""
    links = [_close_sulfurs(structure), _stated_links(structure, stated.between)]
    inside = []
    if not structure.is_standard.all():
        links.append(_close_links(structure))
        others = np.flatnonzero(~structure.is_standard).tolist()
        inside = [_residue_bonds(structure, residue, stated) for residue in others]
    pairs = np.concatenate(links)
    return np.concatenate([np.column_stack([pairs, np.ones(len(pairs), int)]), *inside])


def undescribed(structure: Structure) -> list[int]:
    """The residues whose chemistry their names do not settle: all but the standard ones and the common ions."""
    is_common_ion = np.isin(structure.residue_names, list(IONS)) & (np.bincount(structure.residue_of) == 1)
    return np.flatnonzero(~structure.is_standard & ~is_common_ion).tolist()


def disulfides(structure: Structure) -> Ints:
    """(S, 2) The pairs of cysteine sulfurs that are bonded."""
    return structure.links[(structure.atom_names[structure.links] == "SG").all(axis=1)]


def metal_sites(structure: Structure) -> Ints:
    """(M, 2) Each metal with each atom that holds it: a near N, O, S or Se, or any near atom of its own residue."""
    rows = []
    is_donor = np.isin(structure.elements, _DONORS)
    for metal in np.flatnonzero(structure.is_metal):
        is_own = (structure.residue_of == structure.residue_of[metal]) & structure.is_heavy & ~structure.is_metal
        limits = np.select([is_donor, is_own], [METAL_SITE_LIMIT, _CARBON_TO_METAL_LIMIT], 0)
        near = np.linalg.norm(structure.xyz - structure.xyz[metal], axis=1) < limits
        rows += [(metal, atom) for atom in np.flatnonzero(near)]
    return np.array(rows, int).reshape(-1, 2)


def _named_bonds(structure: Structure, residues: Flags | Ints, bonds: Sequence[tuple[str, str, int]]) -> Ints:
    if not bonds:
        return _NO_BONDS
    firsts, seconds, orders = zip(*bonds, strict=True)
    a, b = structure.atoms_named(firsts)[residues], structure.atoms_named(seconds)[residues]
    table = np.stack([a, b, np.broadcast_to(orders, a.shape)], axis=-1).reshape(-1, 3)
    return table[(table[:, :2] >= 0).all(axis=1)]


def _residue_bonds(structure: Structure, residue: int, stated: StatedBonds) -> Ints:
    """Those that the file lists for a ligand, if they reach all of its atoms; or else those that distances show."""
    atoms = structure.heavy_atoms_of(residue)
    atoms = atoms[~structure.is_metal[atoms]]
    listed = _named_bonds(structure, np.array([residue]), stated.within.get(structure.residues[residue].name, ()))
    listed = listed[np.isin(listed[:, :2], atoms).all(axis=1)]
    if np.isin(atoms, listed[:, :2]).all() and (measure(structure.xyz, listed[:, :2]) < _LONG_BOND_LIMIT).all():
        return listed
    pairs = atoms[np.column_stack(np.triu_indices(len(atoms), 1))]
    pairs = pairs[excess_lengths(structure, pairs) < _SLACK_IN_RESIDUE]
    return np.column_stack([pairs, np.full(len(pairs), UNKNOWN_ORDER)])


def _close_sulfurs(structure: Structure) -> Ints:
    """Disulfides, the closest taken first. Cysteines that hold a metal stay free."""
    sulfurs = structure.atoms_named("SG")[structure.residue_names == "CYS"]
    sulfurs = sulfurs[sulfurs >= 0]
    if len(sulfurs) < 2:
        return np.empty((0, 2), int)
    if structure.is_metal.any():
        sulfurs = np.setdiff1d(sulfurs, metal_sites(structure))
    pairs = sulfurs[np.column_stack(np.triu_indices(len(sulfurs), 1))]
    lengths = measure(structure.xyz, pairs)
    bridges: list[list[int]] = []
    for pair in pairs[np.argsort(lengths)[: np.count_nonzero(lengths < _LONG_BOND_LIMIT)]].tolist():
        if not any(atom in bridge for atom in pair for bridge in bridges):
            bridges.append(pair)
    return np.array(sorted(bridges), int).reshape(-1, 2)


def _stated_links(structure: Structure, links: Sequence[tuple[AtomAddress, AtomAddress]]) -> Ints:
    """Without those to a metal, and those to another copy in a crystal, which are far too long here."""
    if not links:
        return np.empty((0, 2), int)
    index = {(own.chain, own.number, own.insertion): at for at, own in enumerate(structure.residues)}
    atoms = []
    for chain, number, insertion, name in itertools.chain(*links):
        residue = index.get((chain, number, insertion))
        atoms.append(-1 if residue is None else structure.atoms_named(name)[residue])
    pairs = np.reshape(atoms, (-1, 2))
    usable = ((pairs >= 0) & ~structure.is_metal[pairs]).all(axis=1) & (pairs[:, 0] != pairs[:, 1])
    return pairs[usable & (measure(structure.xyz, pairs) < _LONG_BOND_LIMIT)]


def _close_links(structure: Structure) -> Ints:
    """Where a ligand touches another residue as only a bond can. An overlap of several atoms is a clash instead."""
    from scipy.spatial import KDTree  # slow to import, and a plain protein needs none of it

    is_standard = structure.is_standard[structure.residue_of]
    atoms = np.flatnonzero(structure.is_heavy & ~structure.is_metal & ~structure.is_ion)
    own = atoms[~is_standard[atoms]]
    near = KDTree(structure.xyz[atoms]).query_ball_point(structure.xyz[own], _LONG_BOND_LIMIT)
    rows = [(atom, other) for atom, places in zip(own, near, strict=True) for other in atoms[places]]
    pairs = np.unique(np.sort(np.array(rows, int).reshape(-1, 2), axis=1), axis=0)
    pairs = pairs[np.ptp(structure.residue_of[pairs], axis=1) > 0]
    pairs = pairs[excess_lengths(structure, pairs) < _SLACK_ACROSS]
    _, contact, counts = np.unique(structure.residue_of[pairs], axis=0, return_inverse=True, return_counts=True)
    is_tryptophan = (structure.residue_names == "TRP")[structure.residue_of]
    takes_mannose = is_tryptophan & (structure.atom_names == "CD1")
    can_link = ~is_standard | np.isin(structure.atom_names, _LINKING_ATOMS) | takes_mannose
    both_polar = np.isin(structure.elements[pairs], ["N", "O", "F"]).all(axis=1)  # a hydrogen bond made too short
    return pairs[(counts[contact] == 1) & can_link[pairs].all(axis=1) & ~both_polar]


def _bonds_to_hydrogens(structure: Structure) -> Ints:
    """Each is bonded to the nearest heavy atom of its residue."""
    rows = []
    for hydrogen in np.flatnonzero(~structure.is_heavy):
        if len(heavy := structure.heavy_atoms_of(structure.residue_of[hydrogen])):
            distances = np.linalg.norm(structure.xyz[heavy] - structure.xyz[hydrogen], axis=1)
            rows.append((heavy[distances.argmin()], hydrogen, 1))
    return np.array(rows, int).reshape(-1, 3)


def excess_lengths(structure: Structure, pairs: Ints) -> Floats:
    """(P,) How much further apart, in Å, each pair of atoms is than the sum of its covalent radii."""
    radii = np.array([covalent_radius(symbol) for symbol in structure.elements[pairs].ravel().tolist()])
    return measure(structure.xyz, pairs) - radii.reshape(-1, 2).sum(axis=1)
