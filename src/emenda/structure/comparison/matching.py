"""Which residue of one structure is which of another: by sequence, and among identical chains by place."""

from functools import lru_cache

import numpy as np

from emenda.arrays import Floats, Ints
from emenda.structure.chemistry.templates import CAPS
from emenda.structure.comparison.alignment import Chain, align
from emenda.structure.comparison.ligands import match_ligands
from emenda.structure.geometry.vectors import superposition
from emenda.structure.model import Structure

_LANDMARKS = 12  # Cα atoms that stand for a chain
_MOST_PAIRINGS = 720  # those of six identical chains
_SHARE_OF_A_COPY = 0.9  # of the residues that the best match of a chain has
_SHARED_BY_MUTANTS = ["N", "CA", "C", "O", "OXT", "CB", "P", "OP1", "OP2", "O5'", "C5'", "C4'", "C3'", "O3'", "C1'"]
_NO_MATCH = np.empty((2, 0), int)

_Part = tuple[Ints, Chain]
"""Residues of one chain."""


def matched_coordinates(model: Structure, reference: Structure) -> Floats:
    """(N, 3) Where `model` has each atom of `reference`, or NaN."""
    sources = _matched_by_labels(_Labels(model), _Labels(reference))
    sources = match_atoms(model, reference) if sources is None else sources
    xyz = model.xyz.take(sources, axis=0)
    xyz[sources < 0] = np.nan
    return xyz


class _Labels:
    """Equal for structures that `moved` has made of one molecule, as most of an ensemble's members are."""

    def __init__(self, structure: Structure) -> None:
        self.structure = structure
        self._key = id(structure.residues), id(structure.atom_names), id(structure.chain_of), id(structure.linked)

    def __hash__(self) -> int:
        return hash(self._key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Labels) and self._key == other._key


@lru_cache(maxsize=32)
def _matched_by_labels(model: _Labels, reference: _Labels) -> Ints | None:
    """`match_atoms`, unless coordinates could matter to it, as they do among chains and among ligands."""
    both = model.structure, reference.structure
    is_simple = not len(reference.structure.ligands) and all(len(_parts(each, _polymers(each))) == 1 for each in both)
    return match_atoms(*both) if is_simple else None


def match_atoms(model: Structure, reference: Structure) -> Ints:
    """(N,) The atom of `model` for each of `reference`, or -1. A mutated amino acid gives its backbone and CB.

    Equivalent atoms are paired in any one of the ways that they can be.
    """
    partners = match_residues(model, reference)
    names, name_of, _ = reference.name_index
    sources = model.atoms_named(names)[partners[reference.residue_of], name_of]
    is_mutated = model.parent_names[partners] != reference.parent_names
    if is_mutated.any():
        sources[is_mutated[reference.residue_of] & ~np.isin(reference.atom_names, _SHARED_BY_MUTANTS)] = -1
    sources[partners[reference.residue_of] < 0] = -1
    if len(reference.ligands) and len(model.ligands):
        sources = np.maximum(sources, match_ligands(model, reference, sources))
    return sources


def match_residues(model: Structure, reference: Structure) -> Ints:
    """(R,) The residue of `model` for each residue of the reference's polymers, or -1."""
    partners, own_parts, unused = np.full(len(reference.residues), -1), _all_parts(reference), _polymers(model)

    def match(own: _Part, theirs: _Part) -> Ints:
        """(2, K) Residues of the reference that are still free, and their partners."""
        pairs = align(own[1], theirs[1])
        residues = own[0][pairs[:, 0]]
        return np.array([residues, theirs[0][pairs[:, 1]]]) if (partners[residues] < 0).all() else _NO_MATCH

    # A complex written as one chain, or one chain written as several, takes more than one round.
    while their_parts := _parts(model, unused):
        chosen = _assign([[match(own, theirs) for theirs in their_parts] for own in own_parts], model, reference)
        for own, theirs in chosen:
            partners[own] = theirs
        if not chosen or (partners >= 0).sum() == min(len(_polymers(reference)), len(_polymers(model))):
            break
        unused = np.setdiff1d(unused, partners, assume_unique=True)
    return _with_caps(partners, model, reference)


def chain_pairings(model: Structure, reference: Structure) -> list[Ints]:
    """What `match_residues` gives, and the same for every other pairing of identical chains, unless they are many."""
    usual, their_parts = match_residues(model, reference), _parts(model, _polymers(model))
    choices = []  # for each chain of the reference, its residues and their partners in each chain that is its like
    for residues, chain in _all_parts(reference):
        aligned = [(theirs, align(chain, other)) for theirs, other in their_parts]
        matches = [np.array([residues[pairs[:, 0]], theirs[pairs[:, 1]]]) for theirs, pairs in aligned]
        sizes = [(reference.parent_names[own] == model.parent_names[theirs]).sum() for own, theirs in matches]
        enough = _SHARE_OF_A_COPY * max(1, (usual[residues] >= 0).sum(), *sizes)
        choices.append({place: matches[place] for place, size in enumerate(sizes) if size >= enough})
    unpaired = sum(usual[residues].max() < 0 for residues, _ in _all_parts(reference))
    picks: list[tuple[int | None, ...]] = [()]
    for options in choices:
        spare = [(*pick, None) for pick in picks if pick.count(None) < unpaired]
        picks = [(*pick, place) for pick in picks for place in options if place not in pick] + spare
        if len(picks) > _MOST_PAIRINGS:
            return [usual]
    pairings = [usual]
    for pick in picks:
        pairings.append(np.full(len(usual), -1))
        for own, theirs in (options[place] for options, place in zip(choices, pick, strict=True) if place is not None):
            pairings[-1][own] = theirs
    return pairings


def _with_caps(partners: Ints, model: Structure, reference: Structure) -> Ints:
    """A cap goes with the residue that it is on."""
    for cap in np.flatnonzero(reference.in_chain & (partners < 0)):
        step = 1 if reference.linked[cap] else -1
        theirs = partners[cap + step] - step
        if 0 <= theirs < len(model.residues) and partners[cap + step] >= 0 and reference.residue_names[cap] in CAPS:
            partners[cap] = theirs if model.residue_names[theirs] == reference.residue_names[cap] else -1
    return partners


@lru_cache(maxsize=2)
def _all_parts(reference: Structure) -> list[_Part]:
    return _parts(reference, _polymers(reference))


def _polymers(structure: Structure) -> Ints:
    return np.sort(np.concatenate([structure.amino_acids, structure.nucleotides]))


def _parts(structure: Structure, residues: Ints) -> list[_Part]:
    chain_of, parts = structure.chain_of[residues], []
    for chain in dict.fromkeys(chain_of.tolist()):
        own = residues[chain_of == chain]
        numbers = tuple(structure.residues[index].number for index in own.tolist())
        names = tuple(structure.parent_names[own].tolist())
        linked = structure.linked[own]
        linked[:-1] &= own[1:] == own[:-1] + 1
        parts.append((own, Chain(names, numbers, tuple(linked.tolist()))))
    return parts


def _assign(options: list[list[Ints]], model: Structure, reference: Structure) -> list[Ints]:
    """The pairing of chains that matches most residues, and of several such, the one that fits best."""
    possible = [(i, j) for i, row in enumerate(options) for j, match in enumerate(row) if match.size]
    matches = [options[i][j] for i, j in possible]
    if len({i for i, _ in possible}) == len({j for _, j in possible}) == len(possible):  # no chain has a choice
        return matches
    from scipy.optimize import linear_sum_assignment  # slow to import, and only complexes need it

    places, sizes = tuple(np.array(possible).T), np.array([match.shape[1] for match in matches])
    spread = np.linspace(0, 1, _LANDMARKS)
    own, theirs = np.stack([match[:, (spread * (match.shape[1] - 1)).astype(int)] for match in matches], axis=1)
    mobile, target = model.xyz[model.central_atoms[theirs]], reference.xyz[reference.central_atoms[own]]
    index = np.full((len(options), len(options[0])), -1)
    index[places] = np.arange(len(matches))

    def worth(fitted: Ints) -> Floats:
        """Of each match when those `fitted` are superposed: its residues, of which distant ones count a little less."""
        rotation, shift = superposition(mobile[fitted].reshape(-1, 3), target[fitted].reshape(-1, 3))
        distances = np.linalg.norm(mobile @ rotation + shift - target, axis=-1)
        return sizes * (1 + 0.5 / (1 + distances / 10)).mean(axis=1)

    def pairing(anchor: int) -> Ints:
        chosen = index[linear_sum_assignment(np.where(index >= 0, worth(np.array([anchor]))[index], 0), maximize=True)]
        return chosen[chosen >= 0]

    # The longest match's chain is tried on each of its likes, in whichever structure has more of them.
    row, column = possible[sizes.argmax()]
    anchors = max((line[line >= 0] for line in (index[row], index[:, column])), key=len)
    return [matches[at] for at in max(map(pairing, anchors), key=lambda chosen: worth(chosen)[chosen].sum())]
