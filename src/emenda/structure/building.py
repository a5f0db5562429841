"""Missing atoms, built from ideal internal coordinates, so that none can have the wrong handedness."""

from collections.abc import Iterable

import numpy as np
from scipy.spatial import KDTree

from emenda.arrays import Floats
from emenda.structure.chemistry.amino_acids import AMINO_ACIDS, CA, CB, AminoAcid, C, N, O
from emenda.structure.chemistry.connectivity import with_bonds
from emenda.structure.chemistry.templates import TEMPLATES
from emenda.structure.geometry.vectors import axes, dihedral, place, unit
from emenda.structure.model import Structure

_MAIN_CHAIN = ("N", "CA", "C", "O", "CB", "OXT")
_OXT = _MAIN_CHAIN.index("OXT")
_PHOSPHATE = ("OP3", "OP1", "OP2", "O5'", "P")
_PHOSPHATE_BOND = 1.5  # Å
_RANKS = {(name, atom): rank for name, template in TEMPLATES.items() for rank, atom in enumerate(template.atoms)}
_COMFORTABLE_DISTANCE = 3.4  # Å between heavy atoms
_CIS_STEP_LIMIT = 3.3  # between Cα atoms
_ACROSS_CA = 2.48  # between any two neighbours of a Cα
_SIDEWAYS = np.array([0.62, 0.34, 0.46])  # keeps three points off one line
# C, O and N in the plane of a peptide bond: along the line between its Cα atoms, from their midpoint, and across it.
_TRANS = np.array([[-0.47, 0.53], [-0.29, 1.75], [0.47, -0.36]])
_CIS = np.array([[-0.67, 1.32], [-1.27, 2.39], [0.67, 1.26]])


def complete(structure: Structure) -> Structure:
    """The structure with every heavy atom of its amino acids, and the last oxygen wherever a chain or strand ends.

    A modified amino acid gets only that oxygen.
    """
    whole = _with_missing_atoms(structure)
    atoms = whole.atoms_named(_MAIN_CHAIN)
    main_chain = np.where(atoms[..., None] >= 0, whole.xyz[atoms], np.nan)
    for before in np.flatnonzero(whole.linked):
        first, second = main_chain[before : before + 2]
        if np.isnan([first[C], second[N]]).any() and not np.isnan([first[CA], second[CA]]).any():
            _fill_peptide(first, second)
    xyz = whole.xyz.copy()
    for residue in whole.amino_acids:
        own, has = main_chain[residue], atoms[residue] >= 0
        _fill_ends(own, main_chain[residue + 1, N] if whole.linked[residue] else own[_OXT])
        xyz[atoms[residue, has]] = own[has]
    for last, *others, phosphorus in whole.atoms_named(_PHOSPHATE)[whole.nucleotides]:
        if last >= 0 and np.isnan(xyz[last, 0]):
            xyz[last] = xyz[phosphorus] + _PHOSPHATE_BOND * unit(unit(xyz[phosphorus] - xyz[others]).sum(axis=0))
    return whole.moved(build_side_chains(whole, xyz))


def _with_missing_atoms(structure: Structure) -> Structure:
    """The new atoms have their bonds, and NaN for coordinates. An OXT in the middle of a chain is taken out."""
    heads, tails = structure.backbone_ends
    is_joined = np.isin(tails, structure.links) | structure.linked
    has_backbone = structure.atoms_named(["N", "C", "O"]).min(axis=1) >= 0
    wanted = {}
    for residue in structure.amino_acids:
        acid = AMINO_ACIDS.get(structure.residues[residue].name)
        wanted[residue] = list(acid.atoms) if acid else []
        if (acid or has_backbone[residue]) and not is_joined[residue]:
            wanted[residue].append("OXT")
    for residue in structure.nucleotides:
        is_first = not structure.linked[residue - 1] and heads[residue] not in structure.links
        if is_first and (structure.atoms_named(_PHOSPHATE[1:])[residue] >= 0).all():
            wanted[residue] = ["OP3"]
    present = set(zip(structure.residue_of.tolist(), structure.atom_names.tolist(), strict=True))
    rows = [(residue, name) for residue, names in wanted.items() for name in names if (residue, name) not in present]
    residue_of, names = np.array([at for at, _ in rows], int), np.array([name for _, name in rows], str)
    parents = np.select([names == "OXT", names == "OP3"], [tails[residue_of], heads[residue_of]], -1)
    elements = names.astype("U1")  # their first letters
    longer = structure.extended(residue_of, names, elements, np.full((len(rows), 3), np.nan), parents)
    ranks = [_RANKS.get(key, 0) for key in zip(longer.residue_names[longer.residue_of], longer.atom_names, strict=True)]
    order = np.lexsort(np.array([ranks, longer.residue_of]))
    is_stray = (longer.atom_names == "OXT") & is_joined[longer.residue_of] & longer.is_protein
    return with_bonds(longer.subset(order[~is_stray[order]]))


def build_side_chains(structure: Structure, xyz: Floats, afresh: Iterable[int] = ()) -> Floats:
    """Place the side-chain atoms that are NaN in `xyz`, and all of those of the residues `afresh`.

    Each gets the rotamer that clashes least. One built afresh also stays near where it was, if there is room.
    """
    before, xyz = xyz, xyz.copy()
    afresh = [residue for residue in afresh if structure.is_standard[residue]]
    xyz[np.isin(structure.residue_of, afresh) & structure.is_side_chain] = np.nan
    for residue in np.unique(structure.residue_of[np.isnan(xyz[:, 0])]):
        acid = AMINO_ACIDS[structure.residues[residue].name]
        atoms = structure.atoms_named(acid.atoms)[residue]
        rotamers = rotamers_of(acid, xyz[atoms])
        others = xyz[(structure.residue_of != residue) & ~np.isnan(xyz[:, 0])]
        distances, _ = KDTree(others).query(rotamers[:, CB:], k=6, distance_upper_bound=_COMFORTABLE_DISTANCE)
        overlap = (np.maximum(_COMFORTABLE_DISTANCE - distances, 0) ** 2).sum(axis=(1, 2))
        shift = np.nansum(np.minimum(np.linalg.norm(rotamers - before[atoms], axis=-1), 3), axis=1)
        xyz[atoms] = rotamers[np.argmin(overlap + 0.1 * shift)]
    return xyz


def rotamers_of(acid: AminoAcid, known: Floats) -> Floats:
    """(K, atoms, 3) Every usual way to finish a residue. Whatever hangs on a missing atom is placed anew too."""
    rotamers, rebuilt = known[None].copy(), set(np.flatnonzero(np.isnan(known[:, 0])).tolist())
    for atom, anchors, length, bend, twists in acid.steps:
        if atom in rebuilt or rebuilt.intersection(anchors):
            rebuilt.add(atom)
            rotamers = np.repeat(rotamers, len(twists), axis=0)
            a, b, c = (rotamers[:, anchor] for anchor in anchors)
            rotamers[:, atom] = place(a, b, c, length, bend, np.resize(twists, len(rotamers)))
    return rotamers


def _fill_peptide(first: Floats, second: Floats) -> None:
    """The missing C or N between two residues' main chains: a flat peptide, turned to suit the atoms that are there."""
    frame = axes(first[CA], second[CA], first[CA] + _SIDEWAYS)
    along, across = (_CIS if np.linalg.norm(second[CA] - first[CA]) < _CIS_STEP_LIMIT else _TRANS).T[..., None]
    turns = np.linspace(0, 2 * np.pi, 36, endpoint=False)[:, None, None]
    options = (
        (first[CA] + second[CA]) / 2 + along * frame[0] + across * (np.cos(turns) * frame[1] + np.sin(turns) * frame[2])
    )
    known = np.array([first[C], first[O], second[N]])
    neighbours = np.array([first[N], first[CB], second[C], second[CB]])
    strain = np.linalg.norm(options[:, [0, 0, 2, 2]] - neighbours, axis=-1) - _ACROSS_CA
    best = options[np.argmin(np.nansum((options - known) ** 2, axis=(1, 2)) + np.nansum(strain**2, axis=1))]
    first[C], first[O], second[N] = np.where(np.isnan(known), best, known)


def _fill_ends(own: Floats, following: Floats) -> None:
    """Rough places for whichever of a residue's N, C, O and OXT are still missing. Relaxation then perfects them."""
    for atom, other, sign, length in ((N, C, -1, 1.458), (C, N, 1, 1.525)):
        if np.isnan(own[atom, 0]):
            away = np.nansum(unit(own[CA] - own[[other, CB]]), axis=0)
            own[atom] = own[CA] + length * unit(unit(away) + sign * _SIDEWAYS)
    if np.isnan(own[O, 0]):
        psi = np.nan_to_num(dihedral(own[N], own[CA], own[C], following), nan=2.4)
        own[O] = place(own[N], own[CA], own[C], 1.231, np.radians(120.4), psi + np.pi)
    if np.isnan(own[_OXT, 0]):
        own[_OXT] = place(own[O], own[CA], own[C], 1.250, np.radians(117), np.pi)
