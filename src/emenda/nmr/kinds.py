"""The kinds of measurement, by the names that tables and prefixes use."""

import re

from emenda.errors import InputError

COUPLINGS = {
    "3j_hn_ha": ("H", "HA", 0),
    "3j_hn_cb": ("H", "CB", 0),
    "3j_hn_co": ("H", "C", 0),
    "3j_ha_co": ("HA", "C", -1),
    "3j_co_co": ("C", "C", -1),
    "3j_co_cb": ("CB", "C", -1),
    "3j_hn_ca": ("H", "CA", -1),
    "1j_n_ca": ("N", "CA", 0),
    "2j_n_ca": ("N", "CA", -1),
}
"""An atom of the residue, its partner, and the partner's place in the sequence relative to it."""

BONDS = {
    "1d_n_hn": ("N", "H", 0),
    "1d_ca_ha": ("CA", "HA", 0),
    "1d_ca_co": ("CA", "C", 0),
    "1d_ca_cb": ("CA", "CB", 0),
    "1d_co_n": ("C", "N", 1),
    "1d_cb_hb": ("CB", "HB", 0),
}
"""Names for RDCs of one type of bond, given as `COUPLINGS` are."""

NOES = {"noe": 0, "noe_upper": 1, "noe_lower": -1}
"""Whether the distance is a value, or a bound."""

DISPERSIONS = ("r1rho", "cpmg")
TABULATED = ("shift", "saxs", "fret", "table")

UNITS = {
    **dict.fromkeys([*COUPLINGS, "rdc"], "Hz"),
    **dict.fromkeys(NOES, "Å"),
    **dict.fromkeys(["ccr", *DISPERSIONS], "1/s"),
    **dict.fromkeys(TABULATED, ""),
    "shift": "ppm",
}

KINDS = [*UNITS, *BONDS, "j"]
"""A "j" is whichever scalar coupling its two atoms have."""

SIDE_CHAIN_COUPLING = re.compile(r"3j_(ha_hb|n_cg|co_cg)\d?")


def checked_kind(name: str) -> str:
    kind = name.lower()
    if kind not in KINDS and not SIDE_CHAIN_COUPLING.fullmatch(kind):
        raise InputError(f"'{name}' is not a kind of data. The kinds are {', '.join(KINDS)}.")
    return kind
