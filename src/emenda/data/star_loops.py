"""The loops of a STAR file.

Files from the BMRB, the wwPDB and CoNSEnsX break the STAR rules in loops that we do not need, and both pynmrstar and
gemmi refuse them. So this reads loops alone, and is strict only about those that are used.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from emenda.errors import InputError

_TOKEN = re.compile(r"""#.*|'(.*?)'(?!\S)|"(.*?)"(?!\S)|\S+""")
_NO_VALUE = ("", ".", "?")


@dataclass(frozen=True)
class LoopRow:
    line: int
    cells: dict[str, str]
    """By their tags in lower case, less the category. Those with a dot or a question mark are absent."""

    def first(self, *tags: str) -> str:
        return next((self.cells[tag] for tag in tags if tag in self.cells), "")


@dataclass
class Loop:
    frame: str
    items: LoopRow
    """The single values that its frame has given."""
    tags: list[str] = field(default_factory=list)
    values: list[tuple[int, str]] = field(default_factory=list)
    """Each with its line."""

    def rows(self, file: str) -> list[LoopRow]:
        names, width = [_name(tag) for tag in self.tags], len(self.tags)
        if len(self.values) % width:
            raise InputError(
                f"{file}, line {self.values[0][0]}: the values of the loop that starts here do not fill its "
                f"{width} columns. Write a dot for each missing value."
            )
        rows = []
        for start in range(0, len(self.values), width):
            cells = zip(names, self.values[start : start + width], strict=True)
            filled = {name: text for name, (_, text) in cells if text not in _NO_VALUE}
            rows.append(LoopRow(self.values[start][0], filled))
        return rows


def loops(lines: Sequence[str]) -> Iterator[Loop]:
    """Each loop in a file, with its save frame's name and single values."""
    frame, items, loop, previous = "", LoopRow(0, {}), None, ""
    for line, text, is_quoted in _tokens(lines):
        word = "" if is_quoted else text.lower()
        if loop and (word.startswith(("stop_", "loop_", "save_", "data_")) or (word.startswith("_") and loop.values)):
            yield loop
            loop = None
        if word.startswith("save_"):
            frame, items = text[5:], LoopRow(line, {})
        elif word == "loop_":
            loop = Loop(frame, items)
        elif loop and word.startswith("_"):
            loop.tags.append(word)
        elif loop:
            loop.values.append((line, text))
        elif previous.startswith("_") and text not in _NO_VALUE:
            items.cells[_name(previous)] = text
        previous = word
    if loop:
        yield loop


def _name(tag: str) -> str:
    return tag.rpartition(".")[2].lstrip("_")


def _tokens(lines: Sequence[str]) -> Iterator[tuple[int, str, bool]]:
    """Each one's line, its text and whether it was quoted. A block of text between semicolons counts as a dot."""
    in_text = False
    for line, text in enumerate(lines, 1):
        if text.startswith(";"):
            in_text = not in_text
            if in_text:
                yield line, ".", True
        elif not in_text:
            for token in _TOKEN.finditer(text):
                if not token[0].startswith("#"):
                    yield line, token[token.lastindex or 0], token.lastindex is not None
