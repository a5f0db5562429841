"""Which residues of two chains correspond, when both are versions of one protein."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from emenda.arrays import Flags, Ints
from emenda.structure.kernels import kernel

MIN_IDENTITY = 0.7
_MIN_SHARE = 0.3  # of the shorter chain
_MIN_RUN = 8  # so many identical residues in a row do not occur by chance
_SHORT_RUN = 4

# Skipping any number of residues costs the same, and little where the other chain is broken. Numbers break ties.
_SAME, _OTHER, _SKIP, _SKIP_AT_BREAK, _SAME_NUMBER = 1000, -1600, -4500, -1500, 1
_NEVER = -(2**60)
# The flags of a cell: that its best path ends by skipping a residue of a, or of b; and that such a skip began earlier.
_PAIRED, _SKIPS_A, _SKIPS_B, _A_SKIP_GOES_ON, _B_SKIP_GOES_ON = 0, 1, 2, 4, 8


class Chain(NamedTuple):
    names: tuple[str, ...]
    numbers: tuple[int, ...]
    linked: tuple[bool, ...]


@lru_cache(maxsize=256)
def align(own: Chain, theirs: Chain) -> Ints:
    """(K, 2) Positions that correspond; none if these are different proteins.

    >>> whole = Chain(tuple("MLSDEDFKAVFGMTRSAF"), tuple(range(18)), (True,) * 18)
    >>> align(whole, Chain(tuple("FKAVFGMTR"), tuple(range(9)), (True,) * 9))[0]
    array([6, 0])
    """
    codes = {name: code for code, name in enumerate({*own.names, *theirs.names})}
    sequences = [bytes(map(codes.__getitem__, chain.names)) for chain in (own, theirs)]
    enough = min(_MIN_RUN, len(own.names))
    short, long = sorted(sequences, key=len)
    if len(short) >= enough and 0 <= long.find(short) == long.rfind(short):  # the usual case needs no search
        return np.add.outer(np.arange(len(short)), [sequence.find(short) for sequence in sequences])
    ours, others = (np.frombuffer(sequence, np.uint8) for sequence in sequences)
    numbers, links = (np.array(own.numbers), np.array(theirs.numbers)), (np.array(own.linked), np.array(theirs.linked))
    pairs = _best_path(ours, others, *numbers, *links)
    shifts, counts = np.unique(numbers[1][pairs[:, 1]] - numbers[0][pairs[:, 0]], return_counts=True)
    if len(shifts) > 1:  # again, with ties broken by the commonest offset between the two numberings
        pairs = _best_path(ours, others, numbers[0] + shifts[counts.argmax()], numbers[1], *links)
    same = ours[pairs[:, 0]] == others[pairs[:, 1]]
    skips = np.diff(pairs, axis=0) > 1
    at_break = ~np.column_stack([links[1][pairs[:-1, 1]], links[0][pairs[:-1, 0]]])
    # Chance matches lie scattered, in short runs.
    runs, stretches = (_split(len(pairs), cuts) for cuts in (skips, skips & ~at_break))
    shortest = min(_SHORT_RUN, enough)
    solid = sum(same[run].sum() for run in runs if len(run) >= shortest and same[run].mean() >= MIN_IDENTITY)
    kept = [rows for rows in stretches if len(rows) >= shortest and same[rows].mean() >= MIN_IDENTITY]
    if not kept or solid < max(enough, _MIN_SHARE * min(len(ours), len(others))):
        return pairs[:0]
    return pairs[np.concatenate(kept)]


def _split(count: int, cuts: Flags) -> list[Ints]:
    return np.split(np.arange(count), np.flatnonzero(cuts.any(axis=1)) + 1)


def _best_path(a: Ints, b: Ints, a_numbers: Ints, b_numbers: Ints, a_linked: Flags, b_linked: Flags) -> Ints:
    """Gotoh's alignment. Whatever lies beyond the other chain's ends is skipped for nothing."""
    moves = np.zeros((len(a) + 1, len(b) + 1), np.uint8)
    best, skipping_a = np.zeros(len(b) + 1, np.int64), np.full(len(b) + 1, _NEVER)
    _choose_moves(a, b, a_numbers, b_numbers, a_linked, b_linked, best, skipping_a, moves)
    pairs, i, j, step = [], len(a), len(b), _PAIRED
    while i and j:
        move = moves.item(i, j)
        if step == _PAIRED:  # no skip is under way
            step = move & (_SKIPS_A | _SKIPS_B)
        if step == _SKIPS_A:
            i, step = i - 1, _SKIPS_A if move & _A_SKIP_GOES_ON else _PAIRED
        elif step == _SKIPS_B:
            j, step = j - 1, _SKIPS_B if move & _B_SKIP_GOES_ON else _PAIRED
        else:
            i, j = i - 1, j - 1
            pairs.append((i, j))
    return np.array(pairs[::-1], int).reshape(-1, 2)


@kernel()
def _choose_moves(
    a: Ints,
    b: Ints,
    a_numbers: Ints,
    b_numbers: Ints,
    a_linked: Flags,
    b_linked: Flags,
    best: Ints,
    skipping_a: Ints,
    moves: Ints,
) -> int:
    """Fills `moves`, row by row. `best` and `skipping_a` hold the scores of the last row."""
    n, m = len(a), len(b)
    for i in range(1, n + 1):
        diagonal, skipping_b = best[0], _NEVER
        b_cost = 0 if i == n else _SKIP if a_linked[i - 1] else _SKIP_AT_BREAK
        for j in range(1, m + 1):
            a_cost = 0 if j == m else _SKIP if b_linked[j - 1] else _SKIP_AT_BREAK
            move = _A_SKIP_GOES_ON if skipping_a[j] > best[j] + a_cost else 0
            move |= _B_SKIP_GOES_ON if skipping_b > best[j - 1] + b_cost else 0
            skipping_a[j], skipping_b = max(skipping_a[j], best[j] + a_cost), max(skipping_b, best[j - 1] + b_cost)
            paired = diagonal + (_SAME if a[i - 1] == b[j - 1] else _OTHER)
            paired += _SAME_NUMBER if a_numbers[i - 1] == b_numbers[j - 1] else 0
            diagonal, best[j] = best[j], max(paired, skipping_a[j], skipping_b)
            moves[i, j] = move | (_PAIRED if best[j] == paired else _SKIPS_A if best[j] == skipping_a[j] else _SKIPS_B)
    return 0
