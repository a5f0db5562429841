"""Constants, and times as people write them."""

import re

from emenda.errors import InputError

BOLTZMANN = 0.00831446261815324  # kJ/(mol K)
ANGSTROM_PER_NM = 10.0

_PS_PER_UNIT = {"fs": 1e-3, "ps": 1.0, "ns": 1e3, "µs": 1e6, "ms": 1e9, "s": 1e12}
_TIME = re.compile(r"\s*(\d+\.?\d*(?:e[-+]?\d{1,2})?|\.\d+)\s*([fpnuµμm]?s)\s*")
_SECONDS_PER_UNIT = {"seconds": 1, "secs": 1, "minutes": 60, "mins": 60, "hours": 3600, "hrs": 3600, "days": 86400}
_DURATION = re.compile(r"\s*(\d{1,9}\.?\d*|\.\d+)\s*([a-z]+)\s*")


def parse_duration(text: str) -> float:
    """A positive time on the clock with its unit, in seconds.

    >>> parse_duration("30min"), parse_duration("1.5 h")
    (1800.0, 5400.0)
    """
    found = _DURATION.fullmatch(str(text).lower())
    units = [seconds for name, seconds in _SECONDS_PER_UNIT.items() if found and name.startswith(found[2])]
    if not found or not units or float(found[1]) == 0:
        raise InputError(f"'{text}' is not a positive time on the clock. Write it like 90s, 30min, 2h or 1d.")
    return float(found[1]) * units[0]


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
