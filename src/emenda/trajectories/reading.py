"""The trajectories of one topology, as whole molecules in Å."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

import numpy as np
from numba import njit

from emenda.arrays import Flags, Floats, Ints
from emenda.errors import InputError
from emenda.structure.geometry.frames import from_to
from emenda.structure.geometry.unwrapping import Unwrapping
from emenda.structure.geometry.vectors import measure
from emenda.trajectories.files import (
    SEEKABLE,
    Chunk,
    MismatchError,
    atom_keys,
    has_models,
    model_chunks,
    stored_chunks,
)
from emenda.trajectories.topology import read_topology, solute_atoms, to_structure

_ATOMS_PER_CHUNK = 500_000
_BOND_LIMITS = (0.4, 4.0)
"""In Å. No simulation that still runs has a bond outside them."""
_BACKBONE_BOND, _BACKBONE_SLACK = 1.48, 0.27  # Å, for N-Cα and C4′-C3′
_LEAST_SHARE_SOUND = 0.8  # of those bonds, if the atoms are in the topology's order


class TrajectoryReader:
    """It reads the solute alone: no water, ions or lipids, unless `every_atom`. `first` is any of the trajectories.

    Attributes
    ----------
    structure
        The atoms that it reads, as they lie in the first frame.
    """

    def __init__(self, topology: Path, first: Path, every_atom: bool = False) -> None:
        self.path = topology
        self._whole = read_topology(topology)
        self._keys = atom_keys(topology) if has_models(topology) and has_models(first) else None
        solute = np.arange(self._whole.n_atoms) if every_atom else solute_atoms(self._whole, topology)
        self._atoms = None if len(solute) == self._whole.n_atoms else solute
        opening = self._opening(first)
        box = None if opening.boxes is None else opening.boxes[0]
        own = self._whole if self._atoms is None else self._whole.subset(solute)
        if not np.isfinite(opening.xyz[0]).all():
            raise InputError(f"{first}, frame 1: atoms have no position. Leave the file out.")
        self.structure = to_structure(own, opening.xyz[0], topology.name, box)
        self._unwrapping = Unwrapping.of(self.structure, self.structure.xyz, box)
        # Links between side chains are guessed from one frame, and may be mere contacts.
        pairs = self.structure.bonds.pairs
        is_link = np.isin(pairs, self.structure.links).all(axis=1)
        self._bonds = pairs[~is_link & self.structure.is_heavy[pairs].all(axis=1)].astype(np.uintp)
        self.check(first)

    def check(self, path: Path) -> Floats:
        """Refuse a file that is not of this topology. Returns its first few time stamps."""
        opening = self._made_whole(self._opening(path))
        bonds = np.vstack([self.structure.atoms_named(names) for names in (["N", "CA"], ["C4'", "C3'"])])
        lengths = measure(opening.xyz[0], bonds[bonds.min(axis=1) >= 0])
        if len(lengths) and np.mean(np.abs(lengths - _BACKBONE_BOND) < _BACKBONE_SLACK) < _LEAST_SHARE_SOUND:
            raise self._mismatch(path, "has its atoms in another order, or another unit, than")
        return opening.times

    def stream(self, path: Path, notes: list[str]) -> Iterator[Chunk]:
        """All frames, some at a time. A broken file gives its good frames, and a note."""
        done, size = 0, max(2, _ATOMS_PER_CHUNK // len(self.structure.xyz))
        try:
            for chunk in self._chunks(path, size):
                yield self._made_whole(chunk)
                done += len(chunk.xyz)
        except InputError:
            if has_models(path):
                raise
            with suppress(InputError):
                for chunk in islice(self._chunks(path, 1, skip=done), size):
                    yield self._made_whole(chunk)
                    done += 1
            notes.append(f"{path} is cut short or damaged after {done} frames. Those are used.")

    def pick(self, path: Path, indices: Sequence[int] | Ints) -> Floats:
        """Some frames (frames, atoms, 3), by their places in the file."""
        if path.suffix in SEEKABLE:
            with suppress(InputError, StopIteration):  # a damaged file is streamed instead
                return np.array([self._made_whole(next(self._chunks(path, 1, int(at)))).xyz[0] for at in indices])
        streamed = islice((frame for chunk in self.stream(path, []) for frame in chunk.xyz), max(indices) + 1)
        found = {index: frame.copy() for index, frame in enumerate(streamed) if index in indices}
        return np.array([found[index] for index in indices])

    def are_intact(self, xyz: Floats) -> Flags:
        """Whether in each frame every atom has a position, and every bond holds."""
        sums = xyz.reshape(len(xyz), -1) @ np.ones(xyz[0].size, xyz.dtype)  # one NaN spoils its frame's sum
        return _bonds_hold(xyz, self._bonds) & np.isfinite(sums)

    def _chunks(self, path: Path, size: int, skip: int = 0, everything: bool = False) -> Iterator[Chunk]:
        atoms = None if everything else self._atoms
        if not has_models(path):
            yield from stored_chunks(path, self._whole, atoms, size, skip)
            return
        try:
            for chunk in model_chunks(path, self._keys, size):
                yield _of_atoms(chunk, atoms)
        except MismatchError as how:
            raise self._mismatch(path, str(how)) from None

    def _opening(self, path: Path) -> Chunk:
        """The first few frames. All atoms are read, or MDTraj would not notice too many."""
        count = self._whole.n_atoms
        try:
            opening = next(self._chunks(path, 3, everything=True), None)
        except InputError as fault:
            if re.search("xyz must be shape|same atoms", str(fault)):
                raise self._mismatch(path, f"does not have the {count} atoms of") from None
            raise
        if opening is None:
            raise InputError(f"{path} has no frames. Leave it out.")
        if opening.xyz.shape[1] != count:
            raise self._mismatch(path, f"has {opening.xyz.shape[1]} atoms, not the {count} of")
        return _of_atoms(opening, self._atoms)

    def _mismatch(self, path: Path, how: str) -> InputError:
        return InputError(f"{path} {how} {self.path}. Give the --topology that it was written with.")

    def _made_whole(self, chunk: Chunk) -> Chunk:
        if chunk.boxes is not None:
            self._unwrapping.apply(chunk.xyz, chunk.boxes)
        return chunk


def _of_atoms(chunk: Chunk, atoms: Ints | None) -> Chunk:
    return chunk if atoms is None else chunk._replace(xyz=np.ascontiguousarray(chunk.xyz[:, atoms]))


@njit(cache=True)
def _bonds_hold(xyz: Floats, bonds: Ints) -> Flags:
    holds = np.ones(len(xyz), np.bool_)
    for f in range(len(xyz)):
        frame = xyz[f]
        for bond in range(len(bonds)):
            x, y, z = from_to(frame, bonds[bond, 0], bonds[bond, 1])
            if not _BOND_LIMITS[0] ** 2 < x * x + y * y + z * z < _BOND_LIMITS[1] ** 2:
                holds[f] = False
    return holds
