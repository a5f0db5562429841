"""Which RDCs share an alignment medium, and by what convention each type of bond is listed.

Files say neither with certainty. One medium may fill several lists or files, and several media may go under one name.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from emenda.arrays import Floats, Ints
from emenda.errors import InputError
from emenda.nmr.alignment import TENSOR_SIZE
from emenda.observables.measurements import Measurement

_STEP_BACK = 3
"""A list begins anew where the residue number falls by more."""
_MOST_REPEATED = 0.2
"""The share of a short list's bonds that a slip may give twice."""
_PLAINLY_APART = 5
"""The `_cost_of_sharing` over which one list of a file is parted."""
_FEWEST_OF_A_TYPE = 4
"""Fewer couplings tell nothing of their type's size or convention."""
_PLAINLY_BETTER = 3
"""How many times better than PALES's convention another must fit."""
_TOO_LARGE = 8
"""Times the upper quartile of its like. No tensor gives a coupling over 2.5 times that, for evenly spread bonds."""


@dataclass(frozen=True, eq=False)
class Coupling:
    """An RDC, matched to the molecule."""

    measurement: Measurement
    bonds: tuple[tuple[int, int], ...]
    """A methylene's entry is the sum of two."""
    bond_type: str
    constant: float
    """In Hz Å³, and positive, as PALES has it."""
    length: float
    terms: Floats
    """(5,) Its `dipolar_terms` in the structure."""


def runs(measurements: Sequence[Measurement]) -> list[list[Measurement]]:
    """The stretches of one file's list and medium in which the residue numbers go on rising."""
    found: dict[tuple, list[list[Measurement]]] = {}
    for each in measurements:
        own = found.setdefault((each.file, each.medium, each.listing), [[]])
        if own[-1] and each.sites[0].number < own[-1][-1].sites[0].number - _STEP_BACK:
            own.append([])
        own[-1].append(each)
    return [run for own in found.values() for run in own]


def media(couplings: Sequence[Coupling]) -> list[list[Coupling]]:
    """Lists of one name are one medium, unless they give the same bonds other values or need other tensors."""
    found: list[list[Coupling]] = []
    for listed in sorted(_lists(couplings), key=len, reverse=True):
        name = listed[0].measurement.medium
        alike = [each for each in found if each[0].measurement.medium == name and not _repeats(each, listed)]
        costs = [_cost_of_sharing(each, listed) for each in alike]
        if costs and min(costs) < 1:
            alike[np.argmin(costs)].extend(listed)
        else:
            found.append(listed)
    order = {each: place for place, each in enumerate(couplings)}
    return sorted(found, key=lambda medium: min(map(order.__getitem__, medium)))


def _lists(couplings: Sequence[Coupling]) -> list[list[Coupling]]:
    """Each list as its file has it or else its runs, if it has many bonds twice or plainly needs several tensors."""
    stated: dict[tuple, list[Coupling]] = {}
    for each in couplings:
        stated.setdefault((each.measurement.file, each.measurement.medium, each.measurement.listing), []).append(each)
    found = []
    for listed in stated.values():
        coupling_of = {each.measurement: each for each in listed}
        parts = [[coupling_of[each] for each in run] for run in runs(list(coupling_of))]
        found += parts if _twice_listed(listed) or _is_mixed(parts) else [listed]
    for listed in found:
        if pair := _twice_listed(listed):
            first, second = (each.measurement for each in pair)
            raise InputError(
                f"{first.file}, lines {first.line} and {second.line}: one bond has two couplings in one medium, and so "
                "have others. Add a `medium` column, or give each medium a file of its own."
            )
    return found


def _is_mixed(parts: Sequence[Sequence[Coupling]]) -> bool:
    """The wwPDB may join the last table of one medium to the first of the next."""
    longest, *others = sorted(parts, key=len, reverse=True)
    return any(_cost_of_sharing(longest, each) > _PLAINLY_APART for each in others if len(each) >= 2 * TENSOR_SIZE)


def _twice_listed(couplings: Sequence[Coupling]) -> tuple[Coupling, Coupling] | None:
    """The first bond with two values, if there are more such than a slip would make."""
    first: dict[tuple, Coupling] = {}
    pairs = [(first.setdefault(each.bonds, each), each) for each in couplings]
    pairs = [(a, b) for a, b in pairs if a.measurement.value != b.measurement.value]
    return pairs[0] if len(pairs) > min(2, _MOST_REPEATED * len(couplings)) else None


def _repeats(first: Sequence[Coupling], second: Sequence[Coupling]) -> bool:
    return _twice_listed([*first, *second]) is not None


def _cost_of_sharing(first: Sequence[Coupling], second: Sequence[Coupling]) -> float:
    """Over 1 if one tensor fits both lists worse than two do, by more than chance and by more than a little."""
    first, second = _sound(first), _sound(second)
    apart, together = _misfit(first) + _misfit(second), _misfit([*first, *second])
    freedom = sum(max(len(each) - TENSOR_SIZE, 0) for each in (first, second))
    by_chance = 4 * TENSOR_SIZE * apart / freedom if freedom else np.inf
    return (together - apart) / max(by_chance, 0.02 * min(len(first), len(second)))


def _sound(couplings: Sequence[Coupling]) -> list[Coupling]:
    odd = set(too_large(couplings).tolist())
    return [each for place, each in enumerate(couplings) if place not in odd]


def _misfit(couplings: Sequence[Coupling]) -> float:
    """The sum of squares that one tensor leaves, with each type of bond in units of its RMS."""
    terms = np.array([each.terms for each in couplings])
    measured, sizes = np.array([each.measurement.value for each in couplings]), typical_sizes(couplings)
    design = terms * (conventions(couplings, terms)[0] / sizes)[:, None]
    return float(np.sum((design @ np.linalg.lstsq(design, measured / sizes)[0] - measured / sizes) ** 2))


def typical_sizes(couplings: Sequence[Coupling]) -> Floats:
    """For each coupling, the RMS of those of its type."""
    measured = np.array([each.measurement.value for each in couplings])
    types = np.unique([each.bond_type for each in couplings], return_inverse=True)[1]
    sizes = np.sqrt(np.bincount(types, measured**2) / np.bincount(types))
    return np.where(sizes > 0, sizes, 10)[types]


def too_large(couplings: Sequence[Coupling]) -> Ints:
    """The places of those that no tensor of this medium could give: typing errors, and marks for no value."""
    types = np.array([each.bond_type for each in couplings])
    sizes = np.array([abs(each.measurement.value) * each.length**3 / each.constant for each in couplings])
    limits, counts = np.full(len(sizes), np.inf), Counter(types)
    for bond_type, count in counts.items():
        like = types == (bond_type if count >= _FEWEST_OF_A_TYPE else _main_type(counts))
        if like.sum() > TENSOR_SIZE:
            limits[types == bond_type] = _TOO_LARGE * np.quantile(sizes[like], 0.75) or np.inf
    return np.flatnonzero(sizes > limits)


def conventions(couplings: Sequence[Coupling], terms: Floats) -> tuple[Floats, list[str]]:
    """The factor on each coupling's mean `terms`, and any conventions but PALES's, which ignores the sign of γ(¹⁵N).

    Files do not say how they sign and scale bond types against each other. The tensor of one type tells.
    """
    factors, types = np.array([each.constant for each in couplings]), np.array([each.bond_type for each in couplings])
    measured, counts = np.array([each.measurement.value for each in couplings]), Counter(types)
    main = _main_type(counts)
    if counts[main] < 2 * TENSOR_SIZE:
        return factors, []
    design = terms * factors[:, None]
    predicted = design @ np.linalg.lstsq(design[types == main], measured[types == main])[0]
    strengths, found = factors / np.array([each.length for each in couplings]) ** 3, []
    for other in (each for each, count in counts.items() if each != main and count >= _FEWEST_OF_A_TYPE):
        alike = types == other
        scale = np.median(strengths[types == main]) / np.median(strengths[alike])
        options = {"": 1, "of opposite sign": -1, f"scaled to {main}": scale}
        options[f"scaled to {main}, of opposite sign"] = -scale
        misfits = {
            name: np.sum((factor * predicted[alike] - measured[alike]) ** 2) * (_PLAINLY_BETTER if name else 1)
            for name, factor in options.items()
        }
        if best := min(misfits, key=misfits.__getitem__):
            factors[alike] *= options[best]
            found.append(f"{other} {best}")
    return factors, found


def _main_type(counts: Counter[str]) -> str:
    return "H-N" if counts["H-N"] >= 2 * TENSOR_SIZE else counts.most_common(1)[0][0]
