"""lDDT (Mariani et al. 2013): the share of a reference's short distances that a model keeps, with no superposition."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from emenda.arrays import Floats, Ints
from emenda.structure.kernels import kernel, kernel_part
from emenda.structure.model import Structure

RADIUS = 15.0  # Å
_THRESHOLD_COUNT = 4
_FAR = 1e6  # Å; where a missing atom is put
_NEVER = 1e12  # a distance that no model keeps
_PADDING = 16  # rows of this many distances leave the vector loop no remainder
# The paper lets these trade names too, though their handedness tells them apart.
_METHYL_PAIRS = {"VAL": ["CG1", "CG2"], "LEU": ["CD1", "CD2"]}


def residue_lddt(traces: Floats, references: Floats, skip_missing: bool = False) -> Floats:
    """The Cα lDDT, 0-1, of each residue of (M, n, 3) `traces`: (M, n) against one (n, 3) reference, or (K, M, n).

    A missing residue is NaN. One that a trace lacks keeps no distance, or with `skip_missing` has no say.
    The result is NaN where no distance counts, as for a residue that the reference lacks.
    """
    columns = np.ascontiguousarray(np.nan_to_num(traces, nan=_FAR).transpose(1, 2, 0), np.float32)
    each = np.ascontiguousarray(np.nan_to_num(references, nan=_FAR), np.float32).reshape(-1, *traces.shape[1:])
    scores = np.empty((len(each), *traces.shape[:2]), np.float32)
    for reference, out in zip(each, scores, strict=True):
        kept, counted = np.zeros((2, len(reference), len(traces)), np.float32)
        _tally_traces(columns, reference, int(skip_missing), kept, counted)
        out[:] = (kept / np.where(counted > 0, _THRESHOLD_COUNT * counted, np.nan)).T
    return scores.reshape(*references.shape[:-2], *traces.shape[:2])


class _Block(NamedTuple):
    """Some atoms of one residue, their partners in others, and the distances between."""

    atoms: Ints
    partners: Ints
    distances: Floats
    swapped: Ints
    """The same atoms under their other naming, if the block is there to choose one; or else empty."""


class LocalDistances:
    """A reference's distances under 15 Å between atoms of different residues. Memory is linear in the atoms."""

    def __init__(self, reference: Structure) -> None:
        blocks = sorted(_blocks(reference), key=lambda block: not len(block.swapped))  # names are chosen first
        self._sizes = np.array([(len(block.atoms), len(block.swapped), len(block.partners)) for block in blocks])
        atoms = [column for block in blocks for column in (block.atoms, block.swapped, block.partners)]
        self._atoms = np.concatenate(atoms).astype(np.uint32)
        self._distances = np.concatenate([block.distances.ravel() for block in blocks])
        self._count = sum(np.count_nonzero(block.distances < _NEVER) for block in blocks if not len(block.swapped))
        self._missing = (_FAR + 100 * np.arange(len(reference.xyz)))[:, None]  # far from each other too
        self._widest = int(self._sizes[:, 2].max())

    def kept_by(self, xyz: Floats) -> float:
        """The mean share within 0.5, 1, 2 and 4 Å, for (N, 3) coordinates. A NaN atom keeps none.

        Equivalent atoms take the naming that keeps more of their distances to the atoms whose names are certain.
        """
        placed = np.where(np.isnan(xyz), self._missing, xyz).astype(np.float32, "C")
        work = np.empty((3, self._widest), np.float32)
        kept = _tally_atoms(placed, self._sizes, self._atoms, self._distances, work)
        return kept / max(_THRESHOLD_COUNT * int(self._count), 1)


def _blocks(reference: Structure) -> Iterator[_Block]:
    """Each residue with the later atoms near it, and each pair of namings with all the certain atoms near it."""
    xyz, residue_of = reference.xyz - reference.xyz.mean(axis=0), reference.residue_of
    sizes = np.bincount(residue_of)
    starts = sizes.cumsum() - sizes
    centres = np.add.reduceat(xyz, starts) / sizes[:, None]
    reach = np.maximum.reduceat(np.linalg.norm(xyz - centres[residue_of], axis=1), starts)
    namings, is_certain = {}, np.ones(len(xyz), bool)
    for rows in _namings(reference):
        namings[residue_of[rows[0, 0]]], is_certain[rows[0]] = rows, False
    squares, centre_squares = np.vecdot(xyz, xyz), np.vecdot(centres, centres)

    def block(atoms: Ints, others: Ints, swapped: Ints) -> _Block:
        found = squares[atoms, None] + squares[others] - 2 * xyz[atoms] @ xyz.take(others, axis=0).T
        near = np.flatnonzero(found.min(axis=0) <= RADIUS**2)
        partners = np.zeros(math.ceil(len(near) / _PADDING) * _PADDING, np.int32)
        distances = np.full((len(atoms), len(partners)), _NEVER, np.float32)
        partners[: len(near)], found = others[near], found.take(near, axis=1)
        distances[:, : len(near)] = np.where(found <= RADIUS**2, np.sqrt(np.abs(found)), _NEVER)
        return _Block(atoms, partners, distances, swapped)

    for residue, (start, size) in enumerate(zip(starts, sizes, strict=True)):
        apart = centre_squares + centre_squares[residue] - 2 * (centres @ centres[residue])
        is_near = apart <= (RADIUS + reach + reach[residue]) ** 2
        is_near[residue] = False
        others = np.flatnonzero(np.repeat(is_near, sizes))
        yield block(np.arange(start, start + size), others[others > start], others[:0])
        if residue in namings:
            yield block(namings[residue][0], others[is_certain[others]], namings[residue][1])


def _namings(protein: Structure) -> Iterator[Ints]:
    """(2, n) The two namings of each standard side chain that has two."""
    yield from (rows for rows in protein.symmetries if protein.is_standard[protein.residue_of[rows[0, 0]]])
    for name, methyls in _METHYL_PAIRS.items():
        pairs = protein.atoms_named(methyls)[protein.residue_names == name]
        yield from (np.array([pair, pair[::-1]]) for pair in pairs if pair.min() >= 0)


@kernel_part
def _thresholds_met(error: np.float32) -> np.float32:
    one, none = np.float32(1), np.float32(0)
    tight = (one if error < np.float32(0.5) else none) + (one if error < np.float32(1) else none)
    return tight + (one if error < np.float32(2) else none) + (one if error < np.float32(4) else none)


@kernel_part
def _length(x: np.float32, y: np.float32, z: np.float32) -> np.float32:
    return np.sqrt(x * x + y * y + z * z)


@kernel()
def _tally_atoms(xyz: Floats, sizes: Ints, atoms: Ints, distances: Floats, work: Floats) -> int:
    """The thresholds met by all distances. It renames atoms in `xyz` as it goes."""
    total = first = row = 0
    for block in range(len(sizes)):
        count, swapped_count, width = sizes[block, 0], sizes[block, 1], sizes[block, 2]
        for j in range(width):
            partner = atoms[np.uintp(first + count + swapped_count + j)]
            work[0, j], work[1, j], work[2, j] = xyz[partner, 0], xyz[partner, 1], xyz[partner, 2]
        gain = 0.0
        for place in range(count + swapped_count):
            atom, at = atoms[first + place], row + place % count * width
            x, y, z, kept, errors = xyz[atom, 0], xyz[atom, 1], xyz[atom, 2], np.float32(0), np.float32(0)
            for j in range(width):
                error = abs(_length(work[0, j] - x, work[1, j] - y, work[2, j] - z) - distances[np.uintp(at + j)])
                kept += _thresholds_met(error)
                errors += error if error < np.float32(RADIUS) else np.float32(0)
            total += 0 if swapped_count else int(kept)
            gain += (int(kept) - 1e-6 * int(errors)) * (-1 if place < count else 1)  # the errors break ties
        if gain > 0:
            for place in range(swapped_count):
                a, b = atoms[first + place], atoms[first + count + place]
                if a < b:  # each pair is listed both ways
                    for axis in range(3):
                        xyz[a, axis], xyz[b, axis] = xyz[b, axis], xyz[a, axis]
        first, row = first + count + swapped_count + width, row + count * width
    return total


@kernel()
def _tally_traces(traces: Floats, reference: Floats, skip_missing: int, kept: Floats, counted: Floats) -> int:
    """Add up, in (n, M) `kept` and `counted`, the thresholds met and the distances of (n, 3, M) `traces`."""
    absent, if_missing = np.float32(_FAR / 2), np.float32(1 - skip_missing)
    for i in range(len(reference)):
        x, y, z = reference[i, 0], reference[i, 1], reference[i, 2]
        if x >= absent:
            continue
        for j in range(i):
            wanted = _length(reference[j, 0] - x, reference[j, 1] - y, reference[j, 2] - z)
            if wanted > RADIUS:
                continue
            a, b = traces[i], traces[j]
            for m in range(traces.shape[2]):
                present = a[0, m] + b[0, m] < absent
                found = _length(a[0, m] - b[0, m], a[1, m] - b[1, m], a[2, m] - b[2, m])
                met = _thresholds_met(abs(found - wanted)) if present else np.float32(0)
                counts = np.float32(1) if present else if_missing
                kept[i, m] += met
                kept[j, m] += met
                counted[i, m] += counts
                counted[j, m] += counts
    return 0
