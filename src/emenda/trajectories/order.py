"""Whether the rows of per-frame tables follow the files in the order given.

Shells put run10 before run2, and people put it after, so a table may have been made in either order.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from emenda.arrays import Floats, Ints
from emenda.errors import InputError
from emenda.trajectories.paths import is_shell_order, numeric_order

_MOST_COLUMNS = 50


def check_order(
    paths: Sequence[Path], columns: Mapping[str, Floats], tables: Sequence[Path], states: Sequence[Ints] | None = None
) -> None:
    """`columns` of the `tables` run over all the files. The `states` of their frames tell: rows of one are alike."""
    is_shell = is_shell_order(paths)
    other = numeric_order(paths) if is_shell else sorted(paths, key=str)
    if not columns or not (is_shell or is_shell_order(other)):
        return
    given = instead = 0.0
    if states is not None:
        of_file = dict(zip(paths, states, strict=True))
        given, instead = (
            _explained(np.concatenate([of_file[path] for path in each]), columns) for each in (paths, other)
        )
    first = next(place for place in range(len(paths)) if paths[place] != other[place])
    if _is_clearly_more(instead, given):
        raise InputError(
            f"The per-frame rows do not follow the trajectories as given. They fit if file {first + 1} is "
            f"{other[first]}, not {paths[first]}. List the files in the order of the rows."
        )
    if is_shell and not is_shell_order(tables) and not _is_clearly_more(given, instead):
        raise InputError(
            f"{paths[first]} is given before {other[first]}, as a shell sorts names, and nothing shows whether the "
            "per-frame rows are in that order. If they are in numeric order, put the pattern in quotes. Otherwise "
            "number the files with leading zeros, in the order of the rows."
        )


def _is_clearly_more(share: float, other: float) -> bool:
    return share > 1.5 * other + 0.01


def _explained(assigned: Ints, columns: Mapping[str, Floats]) -> float:
    """The mean share of a column's variance that lies between the states."""
    groups = np.unique(assigned, return_inverse=True)[1]
    shares = []
    for column in list(columns.values())[:_MOST_COLUMNS]:
        centred = column - column.mean()
        shares.append(np.sum(np.bincount(groups, centred) ** 2 / np.bincount(groups)) / (centred @ centred or 1))
    return float(np.mean(shares))
