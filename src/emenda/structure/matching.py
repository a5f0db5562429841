"""Which residue of one structure is which of another, by sequence."""

import re
from functools import lru_cache
from typing import NamedTuple

import gemmi
import numpy as np
from scipy.optimize import linear_sum_assignment

from emenda.arrays import Floats, Ints
from emenda.structure.amino_acids import CA, CB, SLOTS
from emenda.structure.model import Structure
from emenda.structure.vectors import superposition

MIN_IDENTITY = 0.7
_MIN_RUN = 8  # so many identical residues in a row do not occur by chance


class _Chain(NamedTuple):
    names: tuple[str, ...]
    numbers: tuple[int, ...]
    linked: tuple[bool, ...]


class _Match(NamedTuple):
    """Residues of one chain of the reference, and their partners."""

    own: Ints
    partners: Ints


def matched_coordinates(model: Structure, reference: Structure) -> Floats:
    """(N, 3) Where `model` has each atom of `reference`, or NaN. A mutated residue gives its backbone and CB."""
    partners = match_residues(model, reference)
    atoms = np.where(partners[:, None] >= 0, model.slots[partners], -1)
    atoms[model.residue_names[partners] != reference.residue_names, CB + 1 : SLOTS - 1] = -1
    sources = np.where(reference.slot_of >= 0, atoms[reference.residue_of, reference.slot_of], -1)
    return np.where(sources[:, None] >= 0, model.xyz[sources], np.nan)


def match_residues(model: Structure, reference: Structure) -> Ints:
    """(R,) The residue of `model` for each of `reference`, or -1. Identical chains are paired by their places."""
    partners = np.full(len(reference.residues), -1)
    own_chains = _chains(reference, reference.amino_acids)

    def still_free(match: _Match) -> _Match:
        return match if (partners[match.own] < 0).all() else _Match(match.own[:0], match.partners[:0])

    # A complex written as one chain, or one chain written as several, takes more than one round.
    while (partners[reference.amino_acids] < 0).any():
        their_chains = _chains(model, model.amino_acids[~np.isin(model.amino_acids, partners)])
        options = [[still_free(_match(reference, own, model, theirs)) for theirs in their_chains] for own in own_chains]
        if not their_chains or not (chosen := _assign(options, model, reference)):
            break
        for own, theirs in chosen:
            partners[own] = theirs
    return partners


def _chains(structure: Structure, residues: Ints) -> list[Ints]:
    return np.split(residues, np.flatnonzero(np.diff(structure.chain_of[residues])) + 1) if len(residues) else []


def _match(reference: Structure, own: Ints, model: Structure, theirs: Ints) -> _Match:
    def chain(structure: Structure, residues: Ints) -> _Chain:
        _, numbers, _, names = zip(*(structure.residues[index] for index in residues.tolist()), strict=True)
        return _Chain(names, numbers, tuple(structure.linked[residues].tolist()))

    pairs = _align(chain(reference, own), chain(model, theirs))
    return _Match(own[pairs[:, 0]], theirs[pairs[:, 1]])


def _assign(options: list[list[_Match]], model: Structure, reference: Structure) -> list[_Match]:
    """The pairing of chains that matches most residues, and of several such, the one that fits best."""
    sizes = np.array([[len(match.own) for match in row] for row in options])

    def pairing(costs: Floats | Ints) -> list[_Match]:
        return [options[i][j] for i, j in zip(*linear_sum_assignment(costs), strict=True) if sizes[i, j]]

    if max((sizes > 0).sum(axis=0).max(), (sizes > 0).sum(axis=1).max()) <= 1:
        return pairing(-sizes)

    def points(matches: list[_Match]) -> tuple[Floats, Floats]:
        own, partners = np.concatenate(matches, axis=1)
        return model.xyz[model.slots[partners, CA]], reference.xyz[reference.slots[own, CA]]

    def misfit(matches: list[_Match], rotation: Floats, shift: Floats) -> float:
        """Minus a count of residues, in which a distant residue counts for a little less."""
        mobile, target = points(matches)
        return float((-1 - 0.5 / (1 + np.linalg.norm(mobile @ rotation + shift - target, axis=1) / 10)).sum())

    candidates = []
    for anchor in options[int(sizes.max(axis=1).argmax())]:
        if len(anchor.own):
            fit = superposition(*points([anchor]))
            candidates.append(pairing(np.array([[misfit([match], *fit) for match in row] for row in options])))
    return min(candidates, key=lambda matches: misfit(matches, *superposition(*points(matches))))


@lru_cache(maxsize=256)
def _align(own: _Chain, theirs: _Chain) -> Ints:
    """(K, 2) Positions that correspond; none if these are different proteins."""
    ours, others = np.array(own.names), np.array(theirs.names)
    alignments = [_gapped(own, theirs), _gapped(theirs, own)[:, ::-1]]
    # Beside a gap the sequence can be ambiguous, so numbers decide where they fit as well.
    shifts = np.array(theirs.numbers)[alignments[0][:, 1]] - np.array(own.numbers)[alignments[0][:, 0]]
    if len(shifts) and all(len(set(chain.numbers)) == len(chain.numbers) for chain in (own, theirs)):
        for shift in (int(np.median(shifts)), 0):
            _, *by_number = np.intersect1d(np.array(own.numbers) + shift, theirs.numbers, return_indices=True)
            alignments.insert(0, np.column_stack(by_number))

    def merit(pairs: Ints) -> float:
        same = ours[pairs[:, 0]] == others[pairs[:, 1]]
        return float(same.sum() - 0.5 * (~same).sum() - 2 * _jumps(pairs, own, theirs).sum())

    pairs = max(alignments, key=merit)
    same = ours[pairs[:, 0]] == others[pairs[:, 1]]
    # Chance matches lie scattered beyond the ends of a partial model.
    stretches = np.split(np.arange(len(pairs)), np.flatnonzero(_jumps(pairs, own, theirs)) + 1)
    enough = min(_MIN_RUN, len(ours))
    kept = [rows for rows in stretches if len(rows) >= min(4, enough) and same[rows].mean() >= MIN_IDENTITY]
    if sum(same[rows].sum() for rows in kept) < max(enough, 0.3 * min(len(ours), len(others))):
        return pairs[:0]
    return pairs[np.concatenate(kept)]


def _jumps(pairs: Ints, own: _Chain, theirs: _Chain) -> np.ndarray:
    """Where an alignment skips residues of one chain although the other has no gap there."""
    skips = np.diff(pairs, axis=0) > 1
    unbroken = np.column_stack([np.array(own.linked)[pairs[:-1, 0]], np.array(theirs.linked)[pairs[:-1, 1]]])
    return (skips & unbroken[:, ::-1]).any(axis=1)


def _gapped(query: _Chain, target: _Chain) -> Ints:
    """A global alignment in which gaps open freely at the target's ends and breaks."""
    opening = [0, *(-4 * linked for linked in target.linked[:-1]), 0]
    result = gemmi.align_string_sequences(query.names, target.names, opening, gemmi.AlignmentScoring("s"))
    pairs, i, j = [], 0, 0
    for count, operation in re.findall(r"(\d+)([MID])", result.cigar_str()):
        if operation == "M":
            pairs += [(i + step, j + step) for step in range(int(count))]
        i += int(count) * (operation != "D")
        j += int(count) * (operation != "I")
    return np.array(pairs, int).reshape(-1, 2)
