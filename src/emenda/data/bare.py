"""Tables with no header: residues or labels with values, and BME's files."""

import re
from collections.abc import Sequence
from dataclasses import replace

from emenda.data.entries import RESIDUE
from emenda.data.header import Column
from emenda.data.kinds import BONDS, KINDS
from emenda.data.prefix import Prefix
from emenda.data.quantities import is_unit, value_and_error, with_errors_joined
from emenda.data.rows import Row, add_row, without_totals
from emenda.data.text import MISSING, delimiter_of, is_number, split_unheaded, uncommented
from emenda.errors import InputError
from emenda.nmr.scalar import COUPLINGS
from emenda.observables.measurements import Dataset, entry

_BME_HEADER = re.compile(r"#\s*DATA\s*=\s*(\w+)", re.IGNORECASE)
_BME_KINDS = {"NOE": "noe", "CS": "shift", "SAXS": "saxs", "RDC": "rdc"}
_BY_RESIDUE = (*COUPLINGS, *BONDS, "s2", "pre", "pre_rate", "pre_distance", "pre_upper", "pre_lower")
_VALUE, _ERROR = Column("", "value"), Column("", "error")
_AMBIGUOUS = "its columns are ambiguous. Add a header, such as: residue, value, error"


def is_bme(lines: Sequence[str]) -> bool:
    return any(_BME_HEADER.match(line) for line in lines[:20])


def read_bme(dataset: Dataset, lines: Sequence[str], prefix: Prefix) -> None:
    """Its labels name the columns of a per-frame table."""
    header = next(line.upper() for line in lines if _BME_HEADER.match(line))
    settings = dict(re.findall(r"(\w+)\s*=\s*([\w.-]+)", header))
    kind, bound = _BME_KINDS.get(settings["DATA"], "table"), settings.get("BOUND", "").lower()
    power = "6" if kind == "noe" else "1"
    if settings.get("POWER", power).removesuffix(".0") != power or (bound and f"{kind}_{bound}" not in KINDS):
        raise InputError(f"{dataset.file}: only NOEs may have a BOUND (UPPER or LOWER) or a POWER, which must be 6.")
    if settings.get("PRIOR", "GAUSS") != "GAUSS":
        raise InputError(f"{dataset.file}: errors are Gaussian here. Write PRIOR=GAUSS.")
    read_values(dataset, lines, replace(prefix, kind=f"{kind}_{bound}" if bound else kind))


def read_values(dataset: Dataset, lines: Sequence[str], prefix: Prefix) -> None:
    """Rows of a residue (and perhaps its name) or a label, a value, and perhaps an error."""
    kind, rows = prefix.kind, without_totals(dataset, _rows(dataset, lines, prefix.kind))
    if rows and not kind:
        where = f"{dataset.file}, line {rows[0][0]}"
        raise InputError(f"{where}: the kind of data is not given. Put it before the name: 3j_hn_ha:{dataset.file}")
    seconds = [cells[1] for _, cells in rows if len(cells) > 2 and kind in _BY_RESIDUE]
    if len(seconds) > 1 and all(map(str.isdigit, seconds)) and sorted(set(seconds), key=int) == seconds:
        raise InputError(
            f"{dataset.file}: its second column looks like residue numbers. Add a header, like: index, residue, value"
        )
    for line, cells in rows:
        columns = [Column("", meaning) for meaning in _before_the_value(cells, prefix)]
        with entry(dataset, line):
            if len(cells) > len(columns) + 2:
                raise InputError(_AMBIGUOUS)
        add_row(dataset, line, Row([*columns, _VALUE, _ERROR], cells, prefix.given), kind)


def _before_the_value(cells: list[str], prefix: Prefix) -> list[str]:
    """The meanings of the cells with which a row begins."""
    if _stands_alone(cells, prefix):
        return []
    if prefix.kind in _BY_RESIDUE:
        return ["residue", "resname"] if _has_residue_name(cells) else ["residue"]
    return ["point" if prefix.kind == "saxs" else "label"]


def _has_residue_name(cells: list[str]) -> bool:
    return (
        len(cells) > 2 and bool(re.fullmatch(r"[A-Za-z]{1,4}", cells[1])) and cells[1].lower() not in {*MISSING, "inf"}
    )


def _stands_alone(cells: list[str], prefix: Prefix) -> bool:
    """Whether a row is a value and its error, and no more."""
    has_sites = prefix.kind in ("fret", "deer_distance") and bool(prefix.value_of("site"))
    has_label = cells[0].lower() not in {*MISSING, "inf"} and re.fullmatch(r"[A-Za-z]\w*", cells[0])
    return (prefix.kind in ("rg", "rh") or has_sites) and not has_label


def _rows(dataset: Dataset, lines: Sequence[str], kind: str) -> list[tuple[int, list[str]]]:
    """The cells of each line from the first row on. Titles stand above it."""
    rows: list[tuple[int, list[str]]] = []
    above: list[str] = []
    has_titles = not is_bme(lines)
    for line, text in enumerate(lines, 1):
        with entry(dataset, line):
            text = with_errors_joined(uncommented(text))
            cells = split_unheaded(text)
            if not cells or (has_titles and not rows and not _is_row(cells, kind)):
                above = cells or above
                continue
            if not rows and _could_be_header(above, cells):
                raise InputError(
                    f"the names above it, {', '.join(above)[:80]}, are not known. Write a header such as: residue, "
                    "value, error. If that line is a title, put # before it."
                )
            # 14,5,3 may be a residue with 5 ± 3, or with 5.3.
            has_only_commas = delimiter_of(text) == "," and "." not in text and '"' not in text
            if has_only_commas and len(cells) == 3 and is_number(cells[1]):
                raise InputError(_AMBIGUOUS)
            rows.append((line, cells))
    return rows


def _could_be_header(above: list[str], row: list[str]) -> bool:
    """With only two columns there is nothing to confuse, but for a unit."""
    units = re.findall(r"[(\[]([^()\[\]]{1,20})[)\]]", " ".join(above))
    return len(above) == len(row) > 2 or any(is_unit(each) and each not in ("Hz", "1") for each in units)


def _is_row(cells: list[str], kind: str) -> bool:
    values = [value_and_error(cell)[0] for cell in cells]
    if kind in ("rg", "rh", "fret", "deer_distance") and is_number(values[0]):
        return True
    if _has_residue_name(cells):
        del values[1]
    has_value = len(values) > 1 and (is_number(values[1]) or values[1].lower() in MISSING)
    # A first row with a typing error must not pass for a title.
    is_damaged = len(values) < 4 and values[0].isdigit() and not "".join(values[1:]).replace("inf", "0").isalpha()
    return is_damaged or (has_value and (kind not in _BY_RESIDUE or bool(RESIDUE.fullmatch(cells[0]))))
