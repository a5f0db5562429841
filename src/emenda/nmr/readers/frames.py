"""Per-frame tables from other programs: shifts, SAXS intensities, FRET efficiencies, distances, states."""

from collections.abc import Sequence
from itertools import chain
from pathlib import Path

import numpy as np

from emenda.errors import InputError
from emenda.nmr.measurements import Dataset
from emenda.nmr.readers.text import MISSING, delimiter_of, is_number, read_lines, split


def read_frame_columns(paths: Sequence[Path], datasets: Sequence[Dataset]) -> dict[str, np.ndarray]:
    """Each column by its label. Columns of one label in several files are joined end to end.

    A table with no header takes its labels from the data file that has as many labelled measurements, as BME's do.
    """
    parts: dict[str, list[np.ndarray]] = {}
    for path in paths:
        labels, values = read_matrix(path)
        if labels is None or not any(each.label in labels for data in datasets for each in data.measurements):
            labels, values = _by_position(path, values, datasets, labels)
        for label, column in zip(labels, values.T, strict=True):
            parts.setdefault(label, []).append(column)
    return {label: np.concatenate(columns) for label, columns in parts.items()}


def read_matrix(path: Path) -> tuple[list[str] | None, np.ndarray]:
    """The header, if there is one, and the finite values (rows, columns) of a text or .npy file."""
    labels, values = (None, _read_npy(path)) if path.suffix == ".npy" else _read_text(path)
    if not np.isfinite(values).all():
        row, column = np.argwhere(~np.isfinite(values))[0] + 1
        raise InputError(f"{path}: row {row} has no number in column {column}. Every frame needs every value.")
    return labels, values


def _read_npy(path: Path) -> np.ndarray:
    try:
        values = np.load(path, mmap_mode="r", allow_pickle=False)
        if values.ndim not in (1, 2) or values.dtype.kind not in "iuf" or not values.size:
            raise ValueError(f"it holds {values.dtype} in the shape {values.shape}")
    except (OSError, ValueError, EOFError, AttributeError) as error:
        raise InputError(f"{path} is not a NumPy array of numbers, with a row for each frame: {error}") from None
    return values.reshape(len(values), -1)


def _read_text(path: Path) -> tuple[list[str] | None, np.ndarray]:
    lines = ((place, text) for place, text in enumerate(read_lines(path), 1) if text.strip(" \t,;"))
    above: list[str] = []
    for first in lines:
        delimiter = delimiter_of(first[1])
        cells = split(first[1], delimiter)
        if _is_row(cells, first[1]):
            break
        above = split(text := first[1].lstrip("# "), delimiter_of(text))
    else:
        raise InputError(f"{path} has no rows of numbers.")
    start = int(not is_number(cells[0]))  # BME's frames have names
    rows = []
    for place, text in chain([first], lines):
        if not text.lstrip().startswith("#"):
            row = split(text, delimiter)
            try:
                if len(row) != len(cells):
                    raise ValueError(f"it has {len(row)} cells, and the first row {len(cells)}")
                rows.append(
                    np.array([cell.replace(",", ".") for cell in row[start:]] if "," in text else row[start:], float)
                )
            except ValueError as error:
                raise InputError(f"{path}, line {place}: {str(error)[:80]}. Every frame needs every value.") from None
    if len(set(above)) < len(above) == len(cells):
        raise InputError(f"{path}: two columns have the same name. Rename one.")
    return above[start:] if len(above) == len(cells) else None, np.array(rows)


def _is_row(cells: list[str], text: str) -> bool:
    """Numbers, perhaps after the frame's name. A header may have numbers for labels, after "frame" or a #."""
    if not cells or text.lstrip().startswith("#") or cells[0].lower() in ("", "frame", "label"):
        return False
    return all(is_number(cell) or cell.lower() in MISSING for cell in cells[len(cells) > 1 :])


def _by_position(
    path: Path, values: np.ndarray, datasets: Sequence[Dataset], header: list[str] | None
) -> tuple[list[str], np.ndarray]:
    wanted = [list(dict.fromkeys(each.label for each in data.measurements if not each.sites)) for data in datasets]
    if header is not None:
        example = next((labels[0] for labels in wanted if labels), None)
        raise InputError(
            f"{path}: no measurement is labelled as one of its columns" + f", such as '{example}'" * bool(example) + "."
        )
    if values.shape[1] > 1 and len(values) > 2 and np.ptp(np.diff(values[:, 0])) == 0 < values[1, 0] - values[0, 0]:
        values = values[:, 1:]  # frame numbers
    matches = {tuple(labels) for labels in wanted if len(labels) == values.shape[1]}
    if len(matches) != 1:
        raise InputError(
            f"{path} has {values.shape[1]} columns and no header, and {len(matches)} data files have as many labelled "
            "measurements. Add a header with the measurements' labels."
        )
    return list(matches.pop()), values
