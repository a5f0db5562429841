"""The step from an entry's cells to a measurement, which all formats share."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from emenda.data.kinds import BONDS, KINDS
from emenda.data.text import MISSING
from emenda.errors import InputError
from emenda.nmr.scalar import COUPLINGS
from emenda.observables.measurements import Dataset, Measurement, Site, UnusableError

RESIDUE = re.compile(
    r"(?:(?P<chain>[A-Za-z0-9]{1,4})[:/])?(?P<name>[A-Za-z]{3}|[A-Za-z])?[ -]??(?P<number>-?\d{1,7})(?:[.,]0+)?"
    r"(?(name)(?:[-_ ]?(?P<atom>[CNH][A-Z]?\d{0,2})(?:-H\w*)?)?)",
    re.ASCII,
)
"""14, K14, LYS14, A:14 or, with an atom, I3CG2 and K14N-H."""
_CONTACT = 2.0
"""In Å. A lower limit up to this says only that atoms do not overlap."""
_SHORTEST, _LONGEST = 1.0, 1000

Assignments = Sequence[Sequence[Site]]


def site(residue: str, name: str = "", atom: str = "", chain: str = "") -> Site:
    """From a file's cells. `residue` may hold the other three too, as A:LYS14 does."""
    found = RESIDUE.fullmatch(residue)
    if not found:
        remedy = "Insertion codes are not kept by trajectories: number the residues of the data and topology plainly."
        remedy = remedy if re.fullmatch(r"-?\d+[A-Za-z]", residue) else "Write it like 14 or LYS14."
        raise InputError(f"'{residue[:40]}' is not a residue number. {remedy}")
    name = "" if name.lower() in MISSING or name.upper() in ("XXX", "UNK") else name
    atom = "" if atom in (".", "?", "-") else atom or found["atom"] or ""
    # NEF's x and y are told from atom names by their case.
    stem, either = re.subn(r"(?<=[A-Z0-9'])[xy]%?$", "", atom)
    atom = {"HN": "H", "CO": "C", "C'": "C"}.get(stem.upper(), stem.upper()) + ("x" if either else "")
    chain = "" if chain in (".", "?") else chain
    return Site(int(found["number"]), (name or found["name"] or "").upper(), atom, chain or found["chain"] or "")


@contextmanager
def lenient_entry(dataset: Dataset, line: int) -> Iterator[None]:
    """As `entry`, for a file that a program wrote: even a faulty one is left out and named, and the rest are read."""
    try:
        yield
    except UnusableError as reason:
        dataset.leave_out(line, str(reason))
    except InputError as fault:
        dataset.leave_out(line, f"cannot be read, as {str(fault).split('. ')[0].rstrip('.')}")


def add(
    dataset: Dataset,
    line: int,
    kind: str,
    value: float | None,
    error: float | None,
    assignments: Assignments,
    weight: float | None = None,
    **details: Any,
) -> None:
    """Check one entry and add it to the data set. `details` are more of a `Measurement`'s fields."""
    if value is None:
        raise UnusableError("have no value")
    if weight == 0:
        raise UnusableError("have a weight of zero")
    if min(error or 0, weight or 0) < 0:
        what = f"error {error:g}" if (error or 0) < 0 else f"weight {weight:g}"
        raise InputError(f"the {what} is negative. Are the columns in the right order?")
    sites = [tuple(each) for each in assignments if each]
    if any(each.is_either_of_two for pair in sites for each in pair):
        kind = _without_stereospecificity(kind)
    if sites and kind in BONDS:
        kind, sites = "rdc", [_bond(kind, sites[0])]
    elif sites and kind == "j":
        kind, sites = coupling_of(sites[0])
    elif sites and kind in COUPLINGS:
        sites = [_coupled_residue(kind, sites[0])]
    elif kind not in KINDS:
        raise InputError(f"this {kind} needs residues.")
    details |= {"file": dataset.file, "line": line, "weight": weight or 1}
    measurement = Measurement(KINDS[kind], value, error or None, tuple(sites), **details)
    _check(measurement)
    dataset.measurements.append(measurement)


def add_limits(
    dataset: Dataset,
    line: int,
    family: str,
    lower: float | None,
    upper: float | None,
    error: float | None,
    assignments: Assignments,
    **details: Any,
) -> None:
    """As `add`, for a distance's limits. Each becomes a bound."""
    if lower is not None and upper is not None and lower > upper:
        raise InputError(f"its lower limit, {lower:g}, is above its upper one.")
    has_lower = lower is not None and lower > _CONTACT and f"{family}_lower" in KINDS
    if upper is not None or not has_lower:
        kind = f"{family}_upper" if f"{family}_upper" in KINDS else family  # a cross-link is a bound already
        add(dataset, line, kind, upper, error, assignments, **details)
    if has_lower:
        add(dataset, line, f"{family}_lower", lower, error, assignments, **details)


def coupling_of(sites: Sequence[Site]) -> tuple[str, list[tuple[Site, ...]]]:
    """The kind of J coupling between two atoms, and the residue that it belongs to."""
    if len(sites) != 2:
        raise InputError("a coupling of kind j needs two atoms. Give them, or name its kind, such as 3j_hn_ha.")
    for own, partner in (sites, sites[::-1]):
        for kind, pattern in COUPLINGS.items():
            if pattern == (own.atom, partner.atom.replace("HB1", "HB3"), partner.number - own.number):
                return kind, [(replace(own, atom=""),)]
    raise UnusableError("are couplings between atoms that have no forward model")


def _coupled_residue(kind: str, sites: tuple[Site, ...]) -> tuple[Site, ...]:
    """Of two residues, that which the kind counts from."""
    pick = min if COUPLINGS[kind][2] > 0 else max
    return (replace(pick(sites, key=lambda each: each.number), atom=""),)


def _without_stereospecificity(kind: str) -> str:
    """With both of two protons counted, a distance is known only to be no longer than stated."""
    if kind not in ("noe", "noe_upper"):
        raise UnusableError("need a stereospecific assignment")
    return "noe_upper"


def _bond(kind: str, sites: tuple[Site, ...]) -> tuple[Site, ...]:
    """The two atoms of an RDC whose kind names its bond, as 1d_n_hn does."""
    if len(sites) == 2 and all(each.atom for each in sites):
        return sites
    (first, second, step), given = BONDS[kind], min(sites, key=lambda each: each.number)
    return Site(given.number, given.residue, first, given.chain), Site(given.number + step, "", second, given.chain)


def _check(measurement: Measurement) -> None:
    kind, value = measurement.kind, measurement.value
    if kind.unit == "Å" and not (_SHORTEST if measurement.has_unit else 0) < value < _LONGEST:
        raise InputError(f"{value:g} is not a distance in Å. Name its unit in the header, as in: distance (nm)")
    if kind.name in ("s2", "fret", "pre") and measurement.sites and not -0.5 < value < 2:
        raise InputError(f"{value:g} is not a {kind} between 0 and 1. Is it of another kind, or in %?")
    if kind.is_kinetic and not ((measurement.field or 0) > 0 and measurement.frequency):
        raise InputError("a dispersion point needs a positive `field` (Hz) and the nucleus's `frequency` (MHz).")
    if measurement.frequency is not None and not 5 < measurement.frequency < 2000:
        raise InputError(f"{measurement.frequency:g} is not a Larmor frequency in MHz.")
    if kind.axis and measurement.point is None and (measurement.sites or not measurement.label):
        raise UnusableError(f"have no place on their curve, in {kind.axis}")
    if kind.predictor is None and measurement.label:
        return
    if not measurement.sites and not measurement.label and (kind.sites or kind.predictor is None):
        needs = "residues, or " if kind.sites else ""
        raise InputError(f"this {kind} needs {needs}a `label` that names its column in a --per-frame table.")
    for sites in measurement.assignments:
        if len(sites) != kind.sites or (kind.needs_atoms and not all(each.atom for each in sites)):
            raise InputError(f"this {kind} needs {_needs(measurement)}")


def _needs(measurement: Measurement) -> str:
    kind = measurement.kind
    if kind.family == "pre":
        return f"the labelled residue. Add a `site` column, or write {kind},site=17:FILE"
    if kind.family in ("deer", "fret"):
        return f"two labelled residues. Add `site` and `site2` columns, or write {kind},site=17,site2=58:FILE"
    if not kind.sites:
        return "no residues, but a `label`." if kind.predictor is None else "no residues."
    if not kind.needs_atoms:
        return "one residue." if kind.sites == 1 else f"{kind.sites} residues."
    hint = " For one type of bond, name that instead, such as 1d_n_hn." if kind.name == "rdc" else ""
    return "an atom and its residue." if kind.sites == 1 else f"{kind.sites} atoms, each with its residue.{hint}"
