"""Explaining a page's terms where the reader meets them."""

import re
from collections.abc import Mapping

from markupsafe import Markup, escape

_LINK = Markup('<a class="term" href="#term-{}">{}</a>')


class Glossary:
    """Links terms to their meanings as a page is written, and remembers which of them the page used.

    A term matches as a whole word, also in the plural or with a capital, and is linked once in each section.

    >>> glossary = Glossary({"clash": "Two atoms that overlap.", "RMSD": "A mean distance."})
    >>> print(glossary.explain("Clashes & a clash"))
    <a class="term" href="#term-0">Clashes</a> &amp; a clash
    >>> glossary.used()
    [(0, 'clash', 'Two atoms that overlap.')]
    """

    def __init__(self, meanings: Mapping[str, str]) -> None:
        # Longest first, so that "Cα RMSD" is not taken for "Cα".
        self._entries = sorted(meanings.items(), key=lambda entry: -len(entry[0]))
        forms = [f"([{re.escape(term[0] + term[0].upper())}]{re.escape(term[1:])})" for term, _ in self._entries]
        self._pattern = re.compile(rf"(?<![\w./-])(?:{'|'.join(forms) or '(?!)'})(?:e?s)?(?!\w|[./]\w)")
        self._used: set[int] = set()
        self._linked: set[int] = set()

    def explain(self, text: object) -> Markup:
        """`text`, escaped, with links on its terms."""
        text, written, end = str(text), Markup(), 0
        for found in self._pattern.finditer(text):
            if (number := _number(found)) not in self._linked:
                self._linked.add(number)
                written += escape(text[end : found.start()]) + _LINK.format(number, found[0])
                end = found.end()
        self._used |= self._linked
        return written + escape(text[end:])

    def notice(self, text: str) -> None:
        """Count the terms of text that can hold no link, such as a figure's labels, as used."""
        self._used.update(map(_number, self._pattern.finditer(text)))

    def begin_section(self) -> None:
        self._linked.clear()

    def used(self) -> list[tuple[int, str, str]]:
        """The number, term and meaning of each that the page has used, in alphabetical order."""
        return sorted(((number, *self._entries[number]) for number in self._used), key=lambda each: each[1].lower())


def _number(found: re.Match[str]) -> int:
    return (found.lastindex or 1) - 1
