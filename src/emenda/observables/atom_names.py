"""The atoms that a name in a table stands for."""

import re
from collections.abc import Collection

_OLD_SUGAR_NAMES = {"H5'1": "H5'", "H5'2": "H5''", "H2'1": "H2'", "H2'2": "H2''", 'H5"': "H5''", 'H2"': "H2''"}


def matching_atoms(pattern: str, names: Collection[str]) -> list[str]:
    """Those of a residue's atoms that an IUPAC, XPLOR, NEF or CYANA name stands for: HB1, HB#, HBx, QB, QQG, MD1.

    >>> matching_atoms("QB", ["HA", "HB2", "HB3"]), matching_atoms("HB1", ["HA", "HB2", "HB3"])
    (['HB2', 'HB3'], ['HB3'])
    """
    pattern = re.sub(r"^(\d)([\w']+)", r"\2\1", pattern)  # the PDB once wrote 1HB for HB1
    pattern = _OLD_SUGAR_NAMES.get(pattern, pattern)
    if pattern in names:
        return [pattern]
    if pattern.endswith("1") and pattern[:-1] + "3" in names:  # XPLOR numbers a methylene 1 and 2
        return [pattern[:-1] + "3"]
    if pattern == "QR":
        return [name for name in names if re.fullmatch(r"H[DEZ]\d?", name)]
    if pattern.startswith("M"):  # methyl groups alone: isoleucine's MG leaves out HG12 and HG13
        protons = matching_atoms("Q" + pattern[1:], names)
        return [name for name in protons if all(name[:-1] + digit in protons for digit in "123")]
    pattern = re.sub(r"^QQ?([\w']+)", r"H\1*", pattern)
    stem = pattern.rstrip("#*%+x")
    if stem == pattern and not stem.startswith("H"):
        return []
    return [name for name in names if re.fullmatch(re.escape(stem) + (r"'?" if "'" in stem else r"\d*"), name)]
