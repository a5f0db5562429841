"""Molecules that a periodic box has cut, made whole."""

from dataclasses import dataclass
from itertools import pairwise

import mdtraj
import numpy as np
from numba import njit

_SMALLEST_BOX = 15.0
"""In Å. Files with no box often give a dummy one."""


@dataclass(frozen=True)
class Assembly:
    """Each atom follows one that is always near it: its Cα, or the Cα before. Each chain follows those before."""

    followers: np.ndarray
    leaders: np.ndarray
    chain_starts: np.ndarray

    @classmethod
    def of(cls, topology: mdtraj.Topology) -> "Assembly":
        links, starts, previous, anchor = [], [], None, 0
        for residue in topology.residues:
            atoms = [atom.index for atom in residue.atoms]
            centre = next((atom.index for atom in residue.atoms if atom.name in ("CA", "C4'")), atoms[0])
            if previous and previous.chain is residue.chain and 0 <= residue.resSeq - previous.resSeq <= 1:
                links.append((centre, anchor))
            else:
                starts.append(atoms[0])
            links += [(atom, centre) for atom in atoms if atom != centre]
            previous, anchor = residue, centre
        followers, leaders = np.array(links, np.intp).reshape(-1, 2).T.copy()
        return cls(followers, leaders, np.array([*starts, topology.n_atoms]))

    def make_whole(self, xyz: np.ndarray, boxes: np.ndarray | None) -> None:
        """In place. `boxes` (frames, 3, 3) has the lower triangular form that MDTraj gives."""
        if boxes is None or not np.all(np.diagonal(boxes, axis1=1, axis2=2) > _SMALLEST_BOX):
            return
        boxes = np.ascontiguousarray(boxes, np.float32)
        _follow(xyz, boxes, self.followers, self.leaders)
        for start, stop in pairwise(self.chain_starts[1:]):
            centres = np.stack([xyz[:, :start].mean(axis=1), xyz[:, start:stop].mean(axis=1)], axis=1)
            moved = centres.copy()
            _follow(moved, boxes, np.array([1]), np.array([0]))
            xyz[:, start:stop] += (moved - centres)[:, 1:]


@njit(cache=True, error_model="numpy")
def _follow(xyz: np.ndarray, boxes: np.ndarray, followers: np.ndarray, leaders: np.ndarray) -> None:
    for f in range(len(xyz)):
        for link in range(len(followers)):
            atom, leader = followers[link], leaders[link]
            for axis in (2, 1, 0):
                gap = xyz[f, atom, axis] - xyz[f, leader, axis]
                if 2 * abs(gap) > boxes[f, axis, axis]:
                    images = np.rint(gap / boxes[f, axis, axis])
                    for each in range(3):
                        xyz[f, atom, each] -= images * boxes[f, axis, each]
