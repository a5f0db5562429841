"""Constants, and times as people write them."""

import re

from emenda.errors import InputError

BOLTZMANN = 0.00831446261815324  # kJ/(mol K)
ANGSTROM_PER_NM = 10.0

_PS_PER_UNIT = {"fs": 1e-3, "ps": 1.0, "ns": 1e3, "µs": 1e6, "ms": 1e9, "s": 1e12}
_TIME = re.compile(r"\s*(\d+\.?\d*(?:e[-+]?\d{1,2})?|\.\d+)\s*([fpnuµμm]?s)\s*")


def parse_time(text: str) -> float:
    """A positive time with its unit, in ps.

    >>> parse_time("1.5 ns")
    1500.0
    """
    found = _TIME.fullmatch(str(text).lower())
    if not found or float(found[1]) == 0:
        raise InputError(f"'{text}' is not a positive time with a unit. Write it like 200ps, 5ns or 1us.")
    return float(found[1]) * _PS_PER_UNIT[re.sub("[uμ]", "µ", found[2])]


def format_time(ps: float) -> str:
    """A time in the largest unit that keeps it at 1 or more.

    >>> format_time(40_000)
    '40 ns'
    """
    unit = next((unit for unit in reversed(_PS_PER_UNIT) if abs(ps) >= _PS_PER_UNIT[unit]), "ps")
    return f"{ps / _PS_PER_UNIT[unit]:.4g} {unit}"
