"""What a table's columns mean, by their names."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from emenda.data.kinds import kind_named, squashed
from emenda.data.quantities import is_unit
from emenda.errors import InputError

_SYNONYMS = {
    "kind": "observable type",
    "label": "name",
    "medium": "media alignment alignmentmedium tensor",
    "unit": "units",
    "weight": "w",
    "lower": "lowerlimit lowerbound min",
    "upper": "upperlimit upperbound max",
    "point": "q s time t",
    "field": "spinlock",
    "frequency": "freq spectrometer",
    "r2": "r2dia",
    "delay": "",
    "r0": "forsterradius",
    "chain": "segname segid chainname chainid",
    "residue": "resid res resnum resnr resno resi resseq residuenumber residueno residueid residx seqid num assignment",
    "resname": "residuename aa restype residuetype aminoacid",
    "atom": "atomname nucleus",
    "site": "labelsite",
    "site_atom": "",
    "note": "notes comment comments remark remarks reference ref source doi id no nr number index row fc di ddiff",
}
_MEANING = {word: name for name, words in _SYNONYMS.items() for word in [squashed(name), *words.split()]}
_OF_A_SITE = ("residue", "resname", "atom", "chain", "site", "site_atom")
DISTANCES = ("distance", "dist", "distvalue", "r")
_MEASURED = {"experiment", "exp", "expt", "experimental", "measured", "obs", "observed"}
_VALUES = {"value", "val", "coupling", "d", "dobs", "i", "iq", "intensity", "e", "efficiency", "signal", "v", "vt"}
_VALUES |= {"p", "pr", "rate", "3j", *DISTANCES, *_MEASURED}
_ERRORS = {"error", "errors", "err", "uncertainty", "unc", "sigma", "sig", "sd", "std", "stdev", "stddev", "esd"}
_ERRORS |= {"sem", "stderr", "dd", "standarddeviation", "standarderror", "stdeviation", "tolerance"}
_CALCULATED = {"calc", "calculated", "pred", "predicted", "model", "fit", "fitted", "sim", "md", "theory", "diff"}
_BACKBONE = {"h": "H", "hn": "H", "n": "N", "ca": "CA", "cb": "CB", "c": "C", "co": "C", "ha": "HA"}
_LONGEST_TITLE = 100
_IN_BRACKETS = re.compile(r"(.+?) ?[(\[]([^()\[\]]{1,20})[)\]]")
_ENDING = re.compile(r"(.+?)(?:[ _]in[ _]|[ _/]+)((?:1/)?[^ _/]{2,}|[%Å])")


class Column(NamedTuple):
    title: str
    meaning: str = ""
    """Empty if it is not known. A "note" is known to hold no data."""
    place: str = "1"
    """The site that it belongs to or, for values and errors, the name of their series."""
    unit: str = ""
    kind: str = ""
    """Of values whose title tells it."""
    detail: str = ""
    """What else the title of values says: a medium or, for shifts, an atom."""

    @property
    def atom(self) -> str:
        """That whose shifts it holds, or empty. Atoms are in capitals, and media are not."""
        return self.detail if self.detail.isupper() else ""


def column_named(title: str, kind: str = "") -> Column:
    """`kind` is that of the file's prefix.

    >>> column_named("3J(HN-HA) err [Hz]")[1:4], column_named("Resid_j")[1:3]
    (('error', '3jhnha', 'Hz'), ('residue', '2'))
    """
    if title.startswith("#") or title.lower().endswith("_multiple_assignments"):  # X-EISD's names say so themselves
        return Column(title, "note")
    name, unit = _name_and_unit(title[:_LONGEST_TITLE])
    word = squashed(name)
    if kind == "shift" and word in _BACKBONE:
        return Column(title, "value", word, unit, kind, _BACKBONE[word])
    if kind == "deer_distribution" and word in DISTANCES:
        return Column(title, "point", unit=unit)
    if word in _MEANING:
        return Column(title, _MEANING[word], unit=unit)
    numbered = re.fullmatch(r"([a-z]{3,}|aa)([ijkl1-4])", word)
    if numbered and _MEANING.get(numbered[1]) in _OF_A_SITE:
        return Column(title, _MEANING[numbered[1]], numbered[2].translate(str.maketrans("ijkl", "1234")))
    return _of_numbers(title, name, unit)


def paired(columns: Sequence[Column]) -> list[Column]:
    """The columns, with each of errors in the series of its values. Two that mean the same are refused."""
    values, result = [each for each in columns if each.meaning == "value"], list(columns)
    for index, column in enumerate(columns):
        if column.meaning == "error" and values:
            owners = [each for each in values if column.place and column.place in (each.place, each.detail)]
            is_one_of_many = sum(each.meaning == "error" for each in columns) > 1
            before = [each for each in columns[:index] if each.meaning == "value"]
            owners = owners or (before[-1:] if is_one_of_many and not column.place else values)
            if len(owners) != 1:
                example = f"{values[0].title} error"
                raise InputError(f"it is not clear whose error '{column.title}' is. Name it like '{example}'.")
            result[index] = column._replace(place=owners[0].place)
    seen: dict[tuple, Column] = {}
    for column in result:
        is_value = column.meaning == "value"
        key = ("value", column.kind.removeprefix("j"), column.detail) if is_value else (column.meaning, column.place)
        if column.meaning not in ("", "note") and (other := seen.setdefault(key, column)) is not column:
            raise InputError(f"'{other.title}' and '{column.title}' mean the same. Rename one of them.")
    return result


def _name_and_unit(title: str) -> tuple[str, str]:
    if squashed(title) in ("iq", "pr", "vt") or kind_named(title):
        return title, ""
    # Brackets hold a unit, known or not, unless the title names a kind of data, as "RDC (gel)" does.
    found = _IN_BRACKETS.fullmatch(title)
    if found and (is_unit(found[2]) or _of_numbers(title, title, "").kind in ("", "j")):
        return found[1], found[2]
    if (found := _ENDING.fullmatch(title)) and is_unit(found[2]):
        return found[1], found[2]
    return title, ""


def _of_numbers(title: str, name: str, unit: str) -> Column:
    """A column of values or errors, whose name may also tell their kind or medium: J_err, RDC pf1, Uncertainty_2."""
    words = [squashed(each) for each in re.split(r"[\s_.(),\[\]-]+|(?<=[a-z]{3})(?=\d)", name) if squashed(each)]
    whole = "".join(words)
    if _CALCULATED.intersection(words):
        return Column(title, "note")
    if whole in _ERRORS or _ERRORS.intersection(words):
        rest = "" if whole in _ERRORS else "".join(each for each in words if each not in _ERRORS)
        return Column(title, "error", rest, unit)
    if len(words) > 1 and words[0] in _MEASURED and _names_values(words[1]):
        words = words[1:]
    for count in range(len(words), 0, -1):
        if _names_values(start := "".join(words[:count])):
            detail = "".join(each for each in words[count:] if each not in _MEASURED and each not in ("value", "val"))
            return Column(title, "value", whole, unit, kind_named(start), detail)
    for affix in ("d", "delta", "err", "error"):  # as in dJ and Jerr
        for rest in (whole.removeprefix(affix), whole.removesuffix(affix) if "err" in affix else whole):
            if rest != whole and _names_values(rest):
                return Column(title, "error", rest, unit)
    return Column(title, unit=unit)


def _names_values(word: str) -> bool:
    return word in _VALUES or bool(kind_named(word))
