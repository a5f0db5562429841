"""Cross-links: the tables of xiVIEW, xiNET and other search programs, and the lists of DisVis and AlphaLink."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import product

from emenda.data.entries import add, lenient_entry, site
from emenda.data.kinds import squashed
from emenda.data.prefix import Prefix
from emenda.data.rows import Row
from emenda.data.text import MISSING, delimiter_of, is_number, number, split, uncommented
from emenda.errors import InputError
from emenda.observables.crosslinks import USUAL_LIMIT
from emenda.observables.measurements import Dataset, Site, UnusableError, entry

_PROTEINS = ("protein{}", "pep{}accession", "accession{}")
_POSITIONS = ("abspos{}", "seqpos{}", "pep{}xlinkedaa", "residue{}")
_DECOYS = ("decoy1", "decoy2", "isdecoy", "decoy")
_DISVIS = re.compile(r"\w+ -?\d+ [A-Z]\w* \w+ -?\d+ [A-Z]\w* [\d.,]+ [\d.,]+")
_ALPHALINK = re.compile(r"\d+ [A-Za-z]\w* \d+ [A-Za-z]\w*( [\d.,]+)?")

Link = tuple[list[tuple[Site, Site]], float | None]
"""Its assignments, and its own limit if it has one."""


def find_header(lines: Sequence[str]) -> int | None:
    """The index of the line that names both ends' proteins."""
    for index, line in enumerate(lines[:50]):
        words = {squashed(cell) for cell in re.split(r"[,;\t]" if delimiter_of(line) else r"\s", line[:20_000])}
        if any({name.format(1), name.format(2)} <= words for name in _PROTEINS):
            return index
    return None


def read_crosslinks(dataset: Dataset, lines: Sequence[str], prefix: Prefix) -> None:
    """A pair counts once, however many spectra show it. A site's chain may be the name of a protein."""
    header, seen = find_header(lines), set()
    limit = Row([], [], prefix.given).quantity("upper", "Å")
    links = _listed(dataset, lines) if header is None else _tabled(dataset, lines, header)
    for line, (pairs, own_limit) in links:
        assignments = [tuple(_in_chain(each, dict(prefix.chains)) for each in pair) for pair in pairs]
        with lenient_entry(dataset, line):
            if (key := frozenset(map(frozenset, assignments))) in seen:
                raise UnusableError("repeat a pair")
            seen.add(key)
            add(dataset, line, "crosslink", limit or own_limit or USUAL_LIMIT, None, assignments)


def _in_chain(end: Site, chains: Mapping[str, str]) -> Site:
    """A protein may be given by any part of a name such as sp|P08518|Rpb2."""
    chain = next((chains[name] for name in (end.chain, *end.chain.split("|")) if name in chains), end.chain)
    return Site(end.number, end.residue, end.atom, chain)


def _listed(dataset: Dataset, lines: Sequence[str]) -> Iterator[tuple[int, Link]]:
    started = False
    for line, text in enumerate(lines, 1):
        with entry(dataset, line):
            cells = split(text := uncommented(text), delimiter_of(text))
        joined = " ".join(cells)
        words = joined.split()  # a line may have both tabs and spaces
        with lenient_entry(dataset, line):
            if _DISVIS.fullmatch(joined):
                if (number(words[6]) or 0) > 0:
                    dataset.notes.append("the least distances of its cross-links are not used.")
                ends = site(words[1], "", words[2], words[0]), site(words[4], "", words[5], words[3])
                yield line, ([ends], number(words[7]))
            elif _ALPHALINK.fullmatch(joined):  # a fifth number is the false discovery rate
                yield line, ([(site(words[0], chain=words[1]), site(words[2], chain=words[3]))], None)
            elif len(cells) == 2 and all(map(str.isdigit, cells)):
                yield line, ([(site(cells[0]), site(cells[1]))], None)
            elif cells and (started or any(map(is_number, cells[:2]))):
                raise InputError("it is not like 'A 12 CB B 40 CB 0 30' or '12 A 40 B'.")
            else:
                continue
            started = True


def _tabled(dataset: Dataset, lines: Sequence[str], header: int) -> Iterator[tuple[int, Link]]:
    delimiter = delimiter_of(lines[header])
    names = [squashed(title) for title in split(lines[header], delimiter)]
    with entry(dataset, header + 1):
        if not any(name.format(1) in names for name in (*_POSITIONS, "linkpos{}")):
            raise InputError("no column gives the linked residues. Name them AbsPos1 and AbsPos2.")
    dataset.notes.append("every link counts alike, whatever its score.")
    for line, text in enumerate(lines[header + 1 :], header + 2):
        with lenient_entry(dataset, line):
            cells = split(uncommented(text), delimiter)
            if len(cells) > len(names) or (delimiter is None and 0 < len(cells) < len(names)):
                raise InputError("its cells do not match the header.")
            row = {name: cell for name, cell in zip(names, cells, strict=False) if cell.lower() not in MISSING}
            if not row or text == lines[header]:
                continue
            if any(row.get(name, "").lower() in ("true", "1", "yes") for name in _DECOYS):
                raise UnusableError("are decoys")
            yield line, (list(product(_ends(row, 1), _ends(row, 2))), None)


def _ends(row: Mapping[str, str], end: int) -> list[Site]:
    """A peptide that several proteins have is listed for each, with semicolons between."""

    def listed(names: Sequence[str]) -> list[str]:
        found = next((row[name.format(end)] for name in names if name.format(end) in row), "")
        return [each.strip() for each in found.split(";") if each.strip()]

    proteins, positions, starts, link = map(listed, (_PROTEINS, _POSITIONS, ["peppos{}"], ["linkpos{}"]))
    if any(re.match(r"(?i)rev_|decoy|reverse_", name) for name in proteins):
        raise UnusableError("are decoys")
    numbers = [site(each).number for each in positions or link]
    if starts and link and not positions:  # LinkPos then counts within the peptide
        numbers = [site(start).number + numbers[0] - 1 for start in starts]
    if not proteins or not numbers:
        raise UnusableError("join no two residues")
    if len(proteins) not in (1, len(numbers)):
        raise InputError("its proteins and positions do not pair up.")
    return [Site(each, chain=proteins[index % len(proteins)]) for index, each in enumerate(numbers)]
