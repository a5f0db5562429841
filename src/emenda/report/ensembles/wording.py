"""Names and numbers, as the reports write them."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from emenda.results.fit import DataSetFit, Interval, Observable

Names = tuple[str, str]
"""What a report calls the ensemble before and after."""

_KINDS = {
    "rdc": "RDC",
    "noe": "NOE distance",
    "noe_upper": "NOE upper bound",
    "noe_lower": "NOE lower bound",
    "ccr": "cross-correlated relaxation",
    "s2": "S²",
    "r1rho": "R1ρ",
    "cpmg": "CPMG",
    "saxs": "SAXS",
    "pre": "PRE ratio",
    "pre_rate": "PRE rate",
    "pre_distance": "PRE distance",
    "pre_upper": "PRE upper bound",
    "pre_lower": "PRE lower bound",
    "deer": "DEER trace",
    "deer_distribution": "DEER distribution",
    "deer_distance": "DEER distance",
    "fret": "FRET efficiency",
    "rg": "Rg",
    "rh": "Rh",
    "crosslink": "cross-link",
    "shift": "chemical shift",
}
_ATOMS = {"co": "C′", "pnext": "P+1", "h51": "H5′", "h52": "H5″"}
_GREEK = str.maketrans("abg", "αβγ")


def kind_name(kind: str) -> str:
    """
    >>> kind_name("3j_hn_ha"), kind_name("3j_co_cg1"), kind_name("3j_h1_h2"), kind_name("pre")
    ('³J(HN,Hα)', '³J(C′,Cγ1)', '³J(H1′,H2′)', 'PRE ratio')
    """
    if coupling := re.fullmatch(r"([123])j_(\w+)_(\w+)", kind):
        return f"{'¹²³'[int(coupling[1]) - 1]}J({_atom_name(coupling[2])},{_atom_name(coupling[3])})"
    return _KINDS.get(kind, kind)


def _atom_name(atom: str) -> str:
    if atom in _ATOMS:
        return _ATOMS[atom]
    is_of_sugar = atom[1:].isdigit()
    return atom[0].upper() + atom[1:].translate(_GREEK).replace("n", "N") + ("′" if is_of_sugar else "")


def data_set_name(fit: DataSetFit) -> str:
    medium = f" in {fit.medium}" if fit.medium else ""
    return f"{kind_name(fit.kind)}{medium} ({Path(fit.file).name})"


def measurement_name(row: Observable) -> str:
    """It holds the label that observables.csv has, if that says more than the kind."""
    if row.point is not None and not row.curve:
        return f"{kind_name(row.kind)} at {row.point:.3g} {row.axis}"
    if row.label == row.kind:
        return kind_name(row.kind)
    return row.label if row.kind == "table" else f"{kind_name(row.kind)} of {row.label}"


def short_label(row: Observable) -> str:
    """For a figure: its residues without their atoms. A curve's point has none, since the axis tells it."""
    if row.curve is not None or row.label == row.kind:
        return ""
    if row.residue is None:
        return row.label
    residues = list(dict.fromkeys(site.split(" ")[0] for site in row.label.split(" - ")))
    return residues[-1] if row.kind in ("pre", "pre_rate") else "–".join(residues[:2])


def sigmas(deviation: float) -> str:
    return f"{short(abs(deviation), '.1f')}σ"


def change_text(before: float, after: float, style: str = ".2f") -> str:
    return f"{short(before, style)} → {short(after, style)}"


def short(value: float, style: str) -> str:
    return format(value, ".0f" if value >= 100 else style)


def percent(share: float) -> str:
    return f"{share:.0%}" if share >= 0.095 else f"{100 * share:.2g}%"


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {plural or noun + 's'}"


def some(items: Sequence[object], most: int = 12) -> str:
    return ", ".join(map(str, items[:most])) + (" and others" if len(items) > most else "")


def range_text(quantity: Interval, style: Callable[[float], str], *index: int) -> str:
    """The ends of an interval, or nothing if there were no draws."""
    low, high = float(quantity.low[index]), float(quantity.high[index])
    return "" if np.isnan(low + high) else f"{style(low)} to {style(high)}"


def interval_text(quantity: Interval, style: Callable[[float], str], *index: int) -> str:
    if np.isnan(value := float(quantity.value[index])):
        return "not visited"
    ends = range_text(quantity, style, *index)
    return f"{style(value)} ({ends})" if ends else style(value)
