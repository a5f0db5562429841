"""XPLOR and CNS restraint tables, also as the wwPDB joins them in one .mr file."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import product

from emenda.data.entries import add, add_limits, coupling_of, lenient_entry, site
from emenda.data.text import is_number, number
from emenda.errors import InputError
from emenda.nmr.karplus import PHASES
from emenda.observables.measurements import Dataset, Site, UnusableError

_ASSIGN = re.compile(r"\s*(\{[^{}]*\}\s*)?assi(gn?)?\s*(\(|\{|!|$)", re.IGNORECASE)
_ASSIGN_WORDS = ("assi", "assig", "assign")
_KEYWORDS = {"resi": "residue", "resn": "name", "name": "atom", "segi": "chain"}
_PHASE_TOLERANCE = 20  # degrees
_MOST_ALTERNATIVES, _DEEPEST = 1000, 20

Terms = list[dict[str, str]]
"""A selection, as the alternatives that it allows."""


@dataclass
class _Statement:
    line: int
    karplus: list[float]
    """The A, B, C and phase in force, if any."""
    tokens: list[str] = field(default_factory=list)


def is_xplor(lines: Sequence[str]) -> bool:
    return any(_ASSIGN.match(line) for line in lines)


def read_xplor(dataset: Dataset, lines: Sequence[str]) -> None:
    """The number of selections tells the kind: 2 for an NOE, 4 for a coupling or a dihedral, 6 for an RDC."""
    try:
        statements = list(_statements(lines))
    except InputError as fault:
        raise InputError(f"{dataset.file}: {fault}") from None
    for statement in statements:
        with lenient_entry(dataset, statement.line):
            selections, numbers, others = _parse(statement.tokens)
            if len(selections) == 2 and len(numbers) == 3:
                _add_noe(dataset, statement.line, selections + others, numbers)
            elif len(selections) == 6 and numbers:
                _add_rdc(dataset, statement.line, selections, numbers)
            elif len(selections) == 4 and len(numbers) >= 4:
                raise UnusableError("are dihedral restraints, not measurements")
            elif len(selections) == 4 and numbers:
                _add_coupling(dataset, statement, selections, numbers)
            elif len(selections) in (2, 4, 6) and not numbers:
                raise InputError("its numbers are missing.")
            else:
                raise UnusableError("are restraints of another kind")


def _add_noe(dataset: Dataset, line: int, selections: list[Terms], numbers: list[float]) -> None:
    ends = zip(selections[::2], selections[1::2], strict=False)
    pairs = [pair for first, second in ends for pair in product(_sites(first), _sites(second))]
    distance, below, above = numbers
    add_limits(dataset, line, "noe", round(distance - below, 6), round(distance + above, 6), None, pairs)


def _add_rdc(dataset: Dataset, line: int, selections: list[Terms], numbers: list[float]) -> None:
    if len(numbers) > 2 and abs(numbers[1] - numbers[2]) > 1:
        raise UnusableError("are one-sided RDCs")
    pairs = list(product(_sites(selections[4]), _sites(selections[5])))
    if len(pairs) > 1:
        raise UnusableError("are RDCs of several bonds")
    axes = "".join(term.get("residue", "") for term in selections[0])
    add(dataset, line, "rdc", numbers[0], numbers[1] if len(numbers) > 1 else None, pairs, medium=axes)


def _add_coupling(dataset: Dataset, statement: _Statement, selections: list[Terms], numbers: list[float]) -> None:
    """The coefficients in force are for the dihedral of the statement's four atoms, plus their phase."""
    if any(len(selection) > 1 for selection in selections):
        raise UnusableError("are couplings of several atoms")
    atoms, karplus = [_sites(selection)[0] for selection in selections], statement.karplus
    if [atom.atom for atom in atoms] == ["C", "N", "CA", "C"]:
        offsets = {kind: (karplus[3] - phase + 180) % 360 - 180 for kind, phase in PHASES.items()} if karplus else {}
        kind = next((kind for kind, offset in offsets.items() if abs(offset) < _PHASE_TOLERANCE), "")
        if not kind:
            raise UnusableError("are couplings on φ whose kind no `coefficients` line tells")
        sites: list[tuple[Site, ...]] = [(atoms[2],)]
        karplus = [*karplus[:3], offsets[kind]]
    else:
        kind, sites = coupling_of([atoms[0], atoms[3]])
    error = numbers[1] if len(numbers) > 1 else None
    add(dataset, statement.line, kind, numbers[0], error, sites, karplus=tuple(karplus) or None)


def _sites(terms: Terms) -> list[Site]:
    if not terms or not all("residue" in term for term in terms):
        raise InputError("a selection names no residue.")
    return [site(**term) for term in terms]


def _statements(lines: Sequence[str]) -> Iterator[_Statement]:
    statement, karplus = None, list[float]()
    for line, content in enumerate(_uncommented(lines), 1):
        tokens = re.findall(r'[()]|"[^"]*"|[^\s()]+', content)
        if tokens and tokens[0].lower().startswith("coef"):  # an RDC's has three numbers
            karplus = [number(each) or 0 for each in tokens[1:5]] if sum(map(is_number, tokens[1:5])) == 4 else []
            continue
        if _begins_oddly(tokens):
            tokens = ["assign", "(", tokens[0], ")"]  # so that it is named, and the statement before is not lost
        for token in tokens:
            if token.lower() in _ASSIGN_WORDS:
                if statement:
                    yield statement
                statement = _Statement(line, karplus)
            elif statement:
                statement.tokens.append(token)
    if statement:
        yield statement


def _begins_oddly(tokens: list[str]) -> bool:
    """Whether a line is like a statement whose first word is mistyped."""
    is_selection = tokens[1:2] == ["("] and "".join(tokens[2:3]).lower()[:4] in (*_KEYWORDS, "(")
    return is_selection and tokens[0].lower() not in (*_ASSIGN_WORDS, "(", ")", "or", "and", "not")


def _uncommented(lines: Sequence[str]) -> Iterator[str]:
    """A comment runs from ! or `remarks` to the end of its line, or lies between braces, which nest."""
    depth = 0
    for line in lines:
        kept = []
        for part in re.split(r"([{}!])", "" if re.match(r"(?i)\s*(rema|#|\*)", line) and not depth else line):
            if part == "!" and not depth:
                break
            if part in ("{", "}"):
                depth = depth + 1 if part == "{" else max(depth - 1, 0)
            elif not depth:
                kept.append(part)
        yield " ".join(kept)
    if depth:
        raise InputError("a comment's { is never closed.")


def _parse(tokens: list[str]) -> tuple[list[Terms], list[float], list[Terms]]:
    """A statement's selections, its numbers, and the selections of any further assignments after `or`."""
    selections: list[Terms] = []
    others: list[Terms] = []
    numbers: list[float] = []
    stream, expected, closed = iter(tokens), 0, False
    for token in stream:
        if token == "(" and not numbers:
            selections.append(_selection(stream))
        elif token == "(" and expected:
            others.append(_selection(stream))
            expected -= 1
        elif token.lower() in ("resi", "resid", "segi", "segid"):
            raise InputError("a selection follows its numbers, with no `assign` or `or`.")
        elif token.lower() == "or":
            expected = 2
        elif is_number(token) and not closed:
            numbers.append(number(token) or 0)
        elif numbers:  # what follows, such as "peak 12" or a title, has numbers of its own
            closed = True
    return selections, numbers, others


def _selection(stream: Iterator[str], depth: int = 0) -> Terms:
    """Up to the closing bracket. `and` binds more tightly than `or`."""
    finished: Terms = []
    current: Terms = [{}]
    for token in stream:
        word = token.lower()
        if token == ")":
            return finished + current
        if word == "or":
            finished, current = finished + current, [{}]
        elif token == "(" and depth < _DEEPEST:
            current = [outer | inner for inner in _selection(stream, depth + 1) for outer in current]
        elif word[:4] in _KEYWORDS:
            values = _listed(next(stream, "").strip('" ')) if word[:4] == "resi" else [next(stream, "").strip('" ')]
            current = [term | {_KEYWORDS[word[:4]]: value} for value in values for term in current]
        elif word == "atom":
            named = {key: next(stream, "").strip('" ') for key in ("chain", "residue", "atom")}
            current = [term | named for term in current]
        elif word != "and":
            raise InputError(f"'{token[:40]}' is not known in a selection.")
        if len(finished) + len(current) > _MOST_ALTERNATIVES:
            raise InputError(f"a selection has more than {_MOST_ALTERNATIVES} alternatives.")
    raise InputError("a bracket is not closed.")


def _listed(residues: str) -> list[str]:
    """A range such as 3:5, or one number."""
    found = re.fullmatch(r"(\d{1,5}):(\d{1,5})", residues)
    return [str(each) for each in range(int(found[1]), int(found[2]) + 1)] if found else [residues]
