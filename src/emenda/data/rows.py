"""The measurements in one row of a table."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from emenda.data.entries import add, add_limits, site
from emenda.data.header import DISTANCES, Column
from emenda.data.kinds import BONDS, KINDS, checked_kind, is_within, unit_of
from emenda.data.quantities import factor, number_and_unit, value_and_error
from emenda.data.text import MISSING
from emenda.errors import InputError
from emenda.observables.crosslinks import USUAL_LIMIT
from emenda.observables.measurements import Dataset, Site, entry

_CONDITIONS = {"field": "Hz", "frequency": "MHz", "r2": "1/s", "delay": "ms", "r0": "Å"}
_TOTAL = re.compile(r"(?i)(grand |sub)?(totals?|sum|mean|average|avg|median|sd|stdev)[.:]?")
_BOUNDED = ("noe", "pre", "crosslink")
_SIDES = {"<": "upper", "≤": "upper", ">": "lower", "≥": "lower"}


class Row:
    """Cells under their columns. Those of the file's prefix come last, and fill in for any that are empty."""

    def __init__(self, columns: Sequence[Column], cells: Sequence[str], given: Sequence[tuple[Column, str]]) -> None:
        self.values = [each for each in columns if each.meaning == "value"]
        self._cells: dict[tuple[str, str], tuple[str, str]] = {}
        for column, cell in [*zip(columns, cells, strict=False), *given]:
            if cell.lower() not in MISSING:
                self._cells.setdefault((column.meaning, column.place), (cell, column.unit))

    def text(self, meaning: str, place: str = "1") -> str:
        """The cell under the `Column` with this meaning and place, or empty."""
        return self._cells.get((meaning, place), ("", ""))[0]

    def unit(self, meaning: str, place: str = "1") -> str:
        return self._cells.get((meaning, place), ("", ""))[1]

    def quantity(self, meaning: str, wanted: str, unit: str = "") -> float | None:
        """In the unit that is `wanted`. `unit` serves if neither the cell nor its column has one."""
        value, unit = number_and_unit(self.text(meaning), self.unit(meaning) or unit)
        return None if value is None else value * factor(unit, wanted)

    def sites(self) -> list[Site]:
        """Any labels' sites, and then the others."""
        found = []
        for place in "12":
            if label := self.text("site", place):
                found.append(site(label, atom=self.text("site_atom", place)))
                found[-1] = replace(found[-1], chain=found[-1].chain or self._chain(place))
        for place in "1234":
            own = place if self.text("residue", place) else "1"  # two atoms of one residue
            residue, name, atom = self.text("residue", own), self.text("resname", own), self.text("atom", place)
            if residue and (own == place or atom):
                found.append(site(residue, name, atom, self._chain(place)))
        return found

    def _chain(self, place: str) -> str:
        return self.text("chain", place) or self.text("chain")


def without_totals(dataset: Dataset, rows: list[tuple[int, list[str]]]) -> list[tuple[int, list[str]]]:
    """Lines and their cells, less any at the foot that sum up the others."""
    end = len(rows)
    while end > 1 and _TOTAL.fullmatch(rows[end - 1][1][0]):
        end -= 1
    for line, _ in rows[end:]:
        dataset.leave_out(line, "sum up other rows")
    return rows[:end]


def add_row(dataset: Dataset, line: int, row: Row, prefix: str, weight_power: int = 1) -> None:
    """`prefix` is the kind that the file's prefix names. A weight counts in χ² to the `weight_power`."""
    for column in row.values or [Column("", "value")]:
        with entry(dataset, line):
            _add_value(dataset, line, row, column._replace(kind=_kind(dataset, row, column, prefix)), weight_power)


def _kind(dataset: Dataset, row: Row, column: Column, prefix: str) -> str:
    kind = checked_kind(row.text("kind")) if row.text("kind") else column.kind
    if column.kind not in ("", "j") and not is_within(kind, column.kind):
        raise InputError(f"its kind is {kind}, but its value stands under '{column.title}'.")
    if not kind or (prefix and is_within(prefix, kind) and not row.text("kind")):
        kind = prefix
    if not kind:
        raise InputError(f"the kind of data is not given. Add a `kind` column, or write 3j_hn_ha:{dataset.file}")
    is_distance = column.place in DISTANCES or column.unit in ("Å", "nm") or row.text("lower") or row.text("upper")
    return f"{kind}_distance" if kind in ("pre", "deer") and is_distance and not row.text("point") else kind


def _add_value(dataset: Dataset, line: int, row: Row, column: Column, weight_power: int) -> None:
    kind, sites = column.kind, row.sites()
    if kind == "shift" and column.atom:
        sites = [replace(each, atom=column.atom) for each in sites]
    text, error_text = value_and_error(row.text("value", column.place))
    side = _SIDES.get(text[:1]) if unit_of(kind) == "Å" and KINDS[kind].family in _BOUNDED else None
    value, error, unit = _numbers(row, column, text.lstrip("<>≤≥= ") if side else text, error_text)
    details = _details(row, column, unit, weight_power)
    if not sites and not details["label"]:
        details["label"] = row.text("point")
    limits = _limits(row, column, None if side else value, unit) | ({side: value} if side else {})
    if limits["upper"] is not None or (limits["lower"] is not None and (side or value is None)):
        add_limits(dataset, line, KINDS[kind].family, limits["lower"], limits["upper"], error, [sites], **details)
    else:
        if kind == "crosslink" and value is None:
            value = USUAL_LIMIT
        add(dataset, line, kind, value, error, [sites], **details)


def _numbers(row: Row, column: Column, text: str, error_text: str) -> tuple[float | None, float | None, str]:
    """The value and its error in their kind's unit, and the unit in which the value was given."""
    is_curve = column.kind in KINDS and KINDS[column.kind].axis  # whose `unit` is that of its axis
    value, unit = number_and_unit(text, column.unit or ("" if is_curve else row.text("unit")))
    error, error_unit = _error(row, column, error_text)
    if error_text and error_unit != "%":  # as in 0.55 ± 0.05 nm
        unit = unit or error_unit

    def size(given: str) -> float:
        return 1 if is_curve or column.kind == "table" else factor(given, unit_of(column.kind))

    value = None if value is None else value * size(unit)
    if error is not None:
        error *= abs(value or 0) / 100 if error_unit == "%" and unit != "%" else size(error_unit or unit)
    return value, error, unit


def _details(row: Row, column: Column, unit: str, weight_power: int) -> dict[str, Any]:
    """The keywords for `add`: a measurement's label, medium, weight, conditions and place on its curve."""
    details: dict[str, Any] = {
        name: row.quantity(name, wanted) for name, wanted in _CONDITIONS.items() if row.text(name)
    }
    details |= {"label": row.text("label"), "medium": _medium(row, column)}
    if (weight := row.quantity("weight", "")) is not None:
        details["weight"] = weight if weight < 0 else weight**weight_power  # `add` refuses a negative one
    if column.kind in KINDS and (axis := KINDS[column.kind].axis):
        details["point"] = row.quantity("point", axis, row.text("unit"))
        details["has_unit"] = bool(number_and_unit(row.text("point"), row.unit("point") or row.text("unit"))[1])
    elif row.text("point"):
        raise InputError(f"a {column.kind} has no q or time. Remove that column, or name another kind.")
    elif column.kind in ("rg", "rh", "deer_distance"):  # these are as often in nm as in Å
        details["has_unit"] = bool(unit)
    return details


def _error(row: Row, column: Column, with_value: str) -> tuple[float | None, str]:
    if with_value and row.text("error", column.place):
        raise InputError("it has one error after its value, and another in a column. Keep one.")
    place = column.place if row.text("error", column.place) else ""  # the prefix's has no series
    return number_and_unit(with_value or row.text("error", place).lstrip("± "), row.unit("error", place))


def _medium(row: Row, column: Column) -> str:
    """Several columns of one kind are several media, which only RDCs have."""
    is_one_of_many = sum(each.kind in ("", "j", column.kind, "rdc") for each in row.values) > 1
    if not is_one_of_many or column.atom:
        return row.text("medium").lower()
    if column.kind != "rdc" and column.kind not in BONDS:
        titles = ", ".join(f"'{each.title}'" for each in row.values)
        raise InputError(f"{titles} all hold values. Keep one, or put # before the names of the others.")
    return column.detail


def _limits(row: Row, column: Column, value: float | None, unit: str) -> dict[str, float | None]:
    if not (row.text("lower") or row.text("upper")):
        return {"lower": None, "upper": None}
    if unit_of(column.kind) != "Å" or KINDS[column.kind].family not in _BOUNDED:
        raise InputError(f"a {column.kind} takes an error, not limits.")
    lower, upper = (row.quantity(side, "Å", unit) for side in ("lower", "upper"))
    if value is not None and column.place == "distvalue":  # X-EISD's are widths about the value
        return {"lower": None if lower is None else value - lower, "upper": None if upper is None else value + upper}
    if value is not None and not (lower or 0) <= value <= (upper or value):
        raise InputError(f"{value:g} lies outside its `lower` and `upper` limits. Give limits, not widths.")
    return {"lower": lower, "upper": upper}
