"""Every kind of measurement, by the names that tables and prefixes use."""

import re

from emenda.errors import InputError
from emenda.labels import deer, fret, pre
from emenda.nmr import dipolar, dispersion, order, relaxation, scalar
from emenda.observables import crosslinks, size, tabulated
from emenda.saxs import curves

_MODULES = (scalar, dipolar, relaxation, order, dispersion, curves, pre, deer, fret, size, crosslinks, tabulated)
KINDS = {kind.name: kind for module in _MODULES for kind in module.KINDS}

BONDS = {
    "1d_n_hn": ("N", "H", 0),
    "1d_ca_ha": ("CA", "HA", 0),
    "1d_ca_co": ("CA", "C", 0),
    "1d_ca_cb": ("CA", "CB", 0),
    "1d_co_n": ("C", "N", 1),
    "1d_cb_hb": ("CB", "HB", 0),
}
"""Names for RDCs of one type of bond: an atom of the residue, its partner, and how many residues on that lies."""

NAMES = [*KINDS, *BONDS, "j"]
"""A "j" is whichever scalar coupling its two atoms have."""

_SPELLING = str.maketrans({"α": "a", "β": "b", "γ": "g", "δ": "d", "σ": "sigma", "'": "o", "′": "o", "±": "error"})


def squashed(text: str) -> str:
    """A name less its case, spaces and punctuation.

    >>> squashed("3J(HN-Hα)"), squashed("3J(HN,C')")
    ('3jhnha', '3jhnco')
    """
    return re.sub(r"[\W_]", "", text.lower().translate(_SPELLING))


_SYNONYMS = {
    "1d_n_hn": "1dnh 1dhn dnh dhn rdcnh rdchn",
    "1d_ca_ha": "dcaha rdccaha",
    "3j_hn_ha": "3jhnh 3jhahn 3jnhha",
    "noe_upper": "upl",
    "noe_lower": "lol",
    "shift": "cs chemicalshift",
    "pre": "ratio iratio iparaidia ioxired",
    "pre_rate": "g2 gamma2",
    "s2": "orderparameter",
    "crosslink": "xlink",
}
_SPELT = {squashed(name).removeprefix("3"): name for name in scalar.COUPLINGS if name.startswith("3j")}
_SPELT |= {word: name for name in NAMES for word in [squashed(name), *_SYNONYMS.get(name, "").split()]}


def kind_named(text: str) -> str:
    """The kind that is spelt so, as in 3J(HN-HA), or else nothing."""
    return _SPELT.get(squashed(text), "")


def checked_kind(text: str) -> str:
    if not (kind := kind_named(text)):
        raise InputError(f"'{text[:40]}' is not a kind of data. The kinds are {', '.join(NAMES)}.")
    return kind


def unit_of(kind: str) -> str:
    """The names that are not in `KINDS`, such as j and 1d_n_hn, are all of couplings."""
    return KINDS[kind].unit if kind in KINDS else "Hz"


def is_within(kind: str, wider: str) -> bool:
    """Whether a kind is one of those that another name stands for, as 1d_n_hn is an rdc, and noe_upper a noe."""
    if kind == wider:
        return True
    if kind in BONDS:
        return wider == "rdc"
    return kind in KINDS and wider == KINDS[kind].family
