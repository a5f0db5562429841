"""The chain between rigid parts: how far it lets one move, and how it is joined again afterwards.

Residues that lie in density are anchored. The others can give.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_banded
from scipy.ndimage import maximum_filter1d

from emenda.arrays import Flags, Floats, Ints
from emenda.cryoem.rigid import Poses
from emenda.structure.geometry.vectors import lengths
from emenda.structure.model import Structure

_PLAY, _REACH_OF_A_RESIDUE = 9.0, 2.5  # Å: of any hinge, and of each residue that can give
_BOND, _WIDEST_GAP = 1.4, 1.5  # Å
_ANCHORED, _LOOSE, _HELD = 1.0, 0.003, 1e6  # springs that keep residues in place, where those between them are 1
_ROUNDS = 8


class Tethers(NamedTuple):
    """One for each stretch of chain from a part to an anchored residue."""

    ends: Floats
    """(J, 3) On the part."""
    anchors: Floats
    """(J, 3)"""
    slack: Floats
    """(J,) How far apart the two may be."""

    def tearing(self, poses: Poses) -> Floats:
        """(P,) By how many Å the chain would be too short."""
        return np.maximum(lengths(poses.of(self.ends) - self.anchors) - self.slack, 0).sum(axis=1)


def joints(structure: Structure, labels: Ints | Flags) -> Ints:
    """The residues that are bonded to a next one with another of the (R,) `labels`."""
    return np.flatnonzero(structure.linked[:-1] & (labels[:-1] != labels[1:]))


def tethers(structure: Structure, xyz: Floats, is_part: Flags, is_anchored: Flags) -> Tethers:
    """Both flags are (R,). A stretch that ends, or comes back to the part, before it is anchored holds nothing."""
    heads, tails = structure.backbone_ends
    found = []
    for before in joints(structure, is_part):
        own, step = (before, 1) if is_part[before] else (before + 1, -1)
        other = own + step
        while not (is_part[other] or is_anchored[other]) and structure.linked[min(other, other + step)]:
            other += step
        if is_anchored[other] and not is_part[other]:
            first, second = (tails[own], heads[other]) if step > 0 else (heads[own], tails[other])
            found.append((first, second, abs(other - own) - 1))
    first, second, between = np.array(found, int).reshape(-1, 3).T
    return Tethers(xyz[first], xyz[second], _PLAY + _REACH_OF_A_RESIDUE * between)


def closed(structure: Structure, xyz: Floats, is_anchored: Flags, held: Flags) -> tuple[Floats, Flags]:
    """(N, 3) with the chain's tears shared among the residues that can give, and (N,) the atoms that need mending.

    The residues are shifted as beads on a string. Anchors let go where a gap would stay too wide. `held` is (N,).
    """
    heads, tails = structure.backbone_ends
    is_linked = structure.linked[:-1]
    bonds = xyz[heads[1:]] - xyz[tails[:-1]]
    excess = np.maximum(1 - _BOND / np.maximum(lengths(bonds), _BOND), 0)  # as a share of each bond's length
    tears = bonds * np.where(is_linked, excess, 0)[:, None]
    springs, is_held = np.where(is_anchored, _ANCHORED, _LOOSE), np.bincount(structure.residue_of, held) > 0
    links, pulls = np.pad(is_linked.astype(float), 1), np.diff(np.pad(tears, ((1, 1), (0, 0))), axis=0)
    for _ in range(_ROUNDS):
        bands = [-links[:-1], np.where(is_held, _HELD, springs) + links[:-1] + links[1:], -links[1:]]
        shifts = solve_banded((1, 1), np.array(bands), pulls)
        gaps = np.append(is_linked * lengths(tears + np.diff(shifts, axis=0)), 0)
        if gaps.max() < _WIDEST_GAP:
            break
        springs[maximum_filter1d(gaps >= _WIDEST_GAP, 5)] /= 4
    is_strained = maximum_filter1d((gaps > 0.2) | (lengths(shifts) > 1), 3)
    return xyz + (shifts * ~is_held[:, None])[structure.residue_of], is_strained[structure.residue_of] & ~held
