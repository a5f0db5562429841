"""Measurements from files, whatever their format."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from emenda.data import bare, columns, crosslinks, curves, cyana, star, xplor
from emenda.data.kinds import BONDS, is_within
from emenda.data.prefix import Prefix, parse_prefix, split_prefix
from emenda.data.quantities import factor, number_and_unit
from emenda.data.text import read_lines
from emenda.errors import InputError
from emenda.observables.measurements import Dataset, Measurement
from emenda.observables.numbering import renumber
from emenda.observables.settings import DataSettings

__all__ = ["read_data", "read_datasets", "split_prefix"]

MOST_CHARACTERS = 50_000_000
MOST_MEASUREMENTS = 50_000


def read_datasets(sources: Iterable[str | os.PathLike], settings: DataSettings) -> list[Dataset]:
    """`read_data` for each, with the residue offset added, and only the residues that the settings ask for.

    An entry counts once, however often its file is given.
    """
    datasets, seen, residues = [], set[tuple](), settings.chosen_residues
    for source in sources:
        dataset = read_data(source)
        path = Path(dataset.file).resolve()
        keys = [(path, each.line, each.kind.name, each.assignments, each.value) for each in dataset.measurements]
        dataset.measurements = [each for each, key in zip(dataset.measurements, keys, strict=True) if key not in seen]
        seen.update(keys)
        if dataset.measurements:
            # Only the molecule tells which of two numberings holds, so there the forward model picks the residues.
            is_undecided = dataset.is_numbered_twice and not settings.residue_offset
            datasets.append(renumber(dataset, settings.residue_offset, None if is_undecided else residues))
    return datasets


def read_data(source: str | os.PathLike) -> Dataset:
    """Read a file, whose content tells its format.

    A prefix, as in "3j_hn_ha:couplings.dat", gives the kind of data where the file does not, and picks that kind out
    of a file that has several. It may also fill in columns, as in "pre,site=17:ratios.dat".
    """
    text, path = split_prefix(source)
    prefix, dataset = parse_prefix(text), Dataset(str(path))
    lines = list(read_lines(path, MOST_CHARACTERS))
    if any(line.startswith("ATOM  ") for line in lines):
        raise InputError(f"{path} is a structure, not a table of measurements. Did you mean --topology?")
    _read(dataset, lines, prefix)
    found = dataset.measurements
    if prefix.kind:
        dataset.measurements = [each for each in found if _is_of_kind(each, prefix.kind)]
        if others := dict.fromkeys(each.kind.name for each in found if not _is_of_kind(each, prefix.kind)):
            names = ("other RDCs" if name == "rdc" and prefix.kind in BONDS else name for name in others)
            dataset.notes.append(f"the prefix {prefix.kind} passes over its {', '.join(names)}.")
    if not dataset.measurements:
        raise InputError(f"{path} has no {prefix.kind or 'usable'} measurements. {_why_empty(found, dataset)}")
    if len(dataset.measurements) > MOST_MEASUREMENTS:
        raise InputError(f"{path} has {len(found):,} measurements. The limit is {MOST_MEASUREMENTS:,}.")
    return dataset


def _read(dataset: Dataset, lines: Sequence[str], prefix: Prefix) -> None:
    """Tell the format and read it. The formats with the surest marks are tried first."""
    if star.is_star(lines):
        star.read_star(dataset, lines)
        _fill_in(dataset, prefix)
    elif xplor.is_xplor(lines):
        xplor.read_xplor(dataset, lines)
        _fill_in(dataset, prefix)
    elif bare.is_bme(lines):
        bare.read_bme(dataset, lines, prefix)
    elif crosslinks.find_header(lines) is not None:
        crosslinks.read_crosslinks(dataset, lines, prefix)
        _fill_in(dataset, prefix, "upper")
    elif header := columns.find_header(lines, prefix.kind):
        columns.read_columns(dataset, lines, header, prefix)
    elif prefix.kind == "crosslink":
        crosslinks.read_crosslinks(dataset, lines, prefix)
        _fill_in(dataset, prefix, "upper")
    elif prefix.kind in curves.CURVES and curves.is_curve(lines):
        curves.read_curve(dataset, lines, prefix)
    elif cyana.has_atom_pairs(lines):
        cyana.read_atom_pairs(dataset, lines, prefix.kind)
        _fill_in(dataset, prefix)
    else:
        bare.read_values(dataset, lines, prefix)


def _fill_in(dataset: Dataset, prefix: Prefix, also: str = "medium") -> None:
    """For a restraint file, a prefix may give the error of entries that have none, and the column named `also`."""
    if other := next((column for column, _ in prefix.given if column.meaning not in ("error", also)), None):
        raise InputError(f"{dataset.file} is a restraint file, whose prefix cannot give its {other.title}.")
    if given := prefix.value_of("error"):
        try:
            dataset.measurements = [_with_error(each, given) for each in dataset.measurements]
        except InputError as fault:
            raise InputError(f"{dataset.file}, in its prefix: {fault}") from None
    if medium := prefix.value_of("medium").lower():
        dataset.measurements = [
            replace(each, medium=medium) if each.kind.name == "rdc" else each for each in dataset.measurements
        ]


def _with_error(measurement: Measurement, given: str) -> Measurement:
    """With an error such as 0.5, 0.05 nm or 10%, unless it has its own."""
    error, unit = number_and_unit(given)
    if not error or measurement.error:
        return measurement
    if error < 0:
        raise InputError(f"the error {given} is negative. Leave out its sign.")
    error *= abs(measurement.value) / 100 if unit == "%" else factor(unit, measurement.kind.unit)
    return replace(measurement, error=error or None)


def _is_of_kind(measurement: Measurement, kind: str) -> bool:
    if kind in BONDS:
        return measurement.kind.name == "rdc" and {site.atom for site in measurement.sites} == set(BONDS[kind][:2])
    return is_within(measurement.kind.name, kind)


def _why_empty(found: list[Measurement], dataset: Dataset) -> str:
    if found:
        return f"It has {', '.join(dict.fromkeys(each.kind.name for each in found))}."
    if dataset.skipped:
        return f"It has {dataset.left_out()}."
    return "A table needs a header such as 'kind, residue, value, error', or rows of a residue and a value."
