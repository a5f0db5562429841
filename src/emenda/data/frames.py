"""Per-frame tables from other programs: shifts, SAXS intensities, FRET efficiencies, distances, states."""

from collections.abc import Collection, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

import numpy as np

from emenda.data import shifts
from emenda.data.text import delimiter_of, is_number, read_lines, split, uncommented
from emenda.errors import InputError
from emenda.observables.measurements import Dataset
from emenda.observables.numbering import with_authors_numbers
from emenda.observables.tabulated import column_of

_MOST_TITLE_LINES = 200


def read_frame_columns(paths: Sequence[Path], datasets: Sequence[Dataset]) -> dict[str, np.ndarray]:
    """The columns that the data's labels name. Those of one label in several files are joined end to end.

    A table with no header takes its labels from the data file that has as many of them, as BME's do.
    """
    # Which of a file's two numberings holds is not known yet. So both are looked for, and by name alone.
    by_authors = [with_authors_numbers(each) for each in datasets if each.is_numbered_twice]
    needed = {label for each in (*datasets, *by_authors) for label in _labels_of(each)}
    wanted = [_labels_of(each) for each in datasets if not each.is_numbered_twice]
    parts: dict[str, list[np.ndarray]] = {}
    for path in paths:
        columns = _columns_of(path, wanted, needed)
        if not needed & columns.keys():
            raise InputError(f"{path} predicts no atom that has a measured shift. Are they numbered alike?")
        for label, column in columns.items():
            if label in needed:
                parts.setdefault(label, []).append(column)
    return {label: np.concatenate(columns) for label, columns in parts.items()}


def read_matrix(path: Path) -> np.ndarray:
    """The finite numbers (rows, columns) of a .npy file, or of a text file below any titles."""
    if path.suffix == ".npy":
        return _finite(path, _read_npy(path))
    lines = _lines(path)
    for first in lines:
        delimiter = delimiter_of(text := uncommented(first[1]))
        cells = split(text, delimiter)
        if any(map(is_number, cells[:2])) and all(map(is_number, cells[2:])):
            start = 0 if is_number(cells[0]) else 1  # BME's frames may have names
            return _read_rows(path, chain([first], lines), delimiter, range(start, len(cells)), len(cells))
    raise InputError(f"{path} has no rows of numbers.")


def _labels_of(dataset: Dataset) -> tuple[str, ...]:
    """Of the columns that could predict it, in its order."""
    return tuple(dict.fromkeys(label for each in dataset.measurements if (label := column_of(each))))


def _columns_of(path: Path, wanted: Sequence[tuple[str, ...]], needed: Collection[str]) -> dict[str, np.ndarray]:
    first_lines = [] if path.suffix == ".npy" else list(islice(_lines(path), _MOST_TITLE_LINES))
    if (header := shifts.find_header(first_lines)) is not None:
        return shifts.read_predicted_shifts(path, list(_lines(path)), header)
    labels, values = _read_labelled(path, needed) or _by_position(path, wanted)
    return dict(zip(labels, values.T, strict=True))


def _read_labelled(path: Path, labels: Collection[str]) -> tuple[list[str], np.ndarray] | None:
    """None if no header names any of the labels."""
    lines = _lines(path) if path.suffix != ".npy" else iter(())
    for place, text in islice(lines, _MOST_TITLE_LINES):
        delimiter = delimiter_of(text := text.lstrip("# "))
        header = [_as_label(title, labels) for title in split(text, delimiter)]
        folded = [name.casefold() for name in header]
        named = set(folded)
        found = sorted(label for label in labels if label.casefold() in named)
        # A SAXS curve's labels are numbers, so it takes them all to tell its header from a row.
        if found and (len(found) > max(len(header) - 2, 2) or not all(map(is_number, header))):
            for label in found:
                if folded.count(label.casefold()) > 1 and header.count(label) != 1:
                    raise InputError(f"{path}, line {place}: two columns are named {label}. Rename one.")
            columns = [header.index(label) if label in header else folded.index(label.casefold()) for label in found]
            return found, _read_rows(path, lines, delimiter, columns, len(header))
    return None


def _as_label(title: str, labels: Collection[str]) -> str:
    """A title such as ALA14_CA becomes the label "14 CA", if that is among the labels and the title is not."""
    shift = shifts.shift_titled(title)
    return shift if shift in labels and title not in labels else title


def _by_position(path: Path, wanted: Sequence[tuple[str, ...]]) -> tuple[Sequence[str], np.ndarray]:
    values = read_matrix(path)
    if path.suffix != ".npy" and _has_names(path, values.shape[1]):
        raise InputError(f"{path}: no column in its header has the label of a measurement. Rename one side.")
    steps = np.diff(values[:, 0])
    if values.shape[1] > 1 and len(steps) and steps[0] > 0 and np.all(steps == steps[0]) and values[0, 0] % 1 == 0:
        values = values[:, 1:]  # frame numbers
    matches = {labels for labels in wanted if labels and len(labels) == values.shape[1]}
    if len(matches) != 1:
        raise InputError(
            f"{path} has {values.shape[1]} columns and no header, and {len(matches)} data files have as many labelled "
            "measurements. Add a header with the measurements' labels."
        )
    return matches.pop(), values


def _has_names(path: Path, width: int) -> bool:
    """Whether a line above the numbers is a header: any but a comment, or one with a word for each column."""
    for _, text in islice(_lines(path), _MOST_TITLE_LINES):
        cells = split(text.lstrip("# "), delimiter_of(text))
        if not text.startswith("#"):
            return not all(map(is_number, cells[-1:]))
        if len(cells) == width > 2 and not any(map(is_number, cells)) and "=" not in text:
            return True
    return False


def _lines(path: Path) -> Iterator[tuple[int, str]]:
    return ((place, text.strip(" ")) for place, text in enumerate(read_lines(path), 1) if text.strip(" \t,;"))


def _read_rows(
    path: Path, lines: Iterator[tuple[int, str]], delimiter: str | None, columns: Sequence[int], width: int
) -> np.ndarray:
    def numbers() -> Iterator[float]:
        for place, text in lines:
            if text.startswith("#"):
                continue
            try:
                cells = split(uncommented(text), delimiter)
                if len(cells) > width or len(cells) < (max(columns) + 1 if delimiter else width):
                    raise ValueError(f"it has {len(cells)} cells, not {width}")
                yield from [float(cells[column].replace(",", ".")) for column in columns]
            except ValueError as error:
                raise InputError(f"{path}, line {place}: {str(error)[:80]}. Every frame needs every value.") from None

    return _finite(path, np.fromiter(numbers(), float).reshape(-1, len(columns)))


def _read_npy(path: Path) -> np.ndarray:
    try:
        values = np.load(path, mmap_mode="r", allow_pickle=False)
        if values.ndim not in (1, 2) or values.dtype.kind not in "iuf" or not values.size:
            raise ValueError(f"it holds {values.dtype} in the shape {values.shape}")
    except (OSError, ValueError, EOFError, AttributeError) as error:
        raise InputError(f"{path} is not a NumPy array of numbers, with a row for each frame: {error}") from None
    return values.reshape(len(values), -1)


def _finite(path: Path, values: np.ndarray) -> np.ndarray:
    if not len(values):
        raise InputError(f"{path} has no rows of numbers.")
    if len(gaps := np.flatnonzero(~np.isfinite(values).all(axis=1))):
        raise InputError(
            f"{path}: frame {gaps[0] + 1} has a value that is not a number. Every frame needs every value."
        )
    return values
