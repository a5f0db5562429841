"""Facts about the elements."""

from functools import cache

import gemmi

SYMBOLS = frozenset(gemmi.Element(number).name for number in range(1, 104))
METALS = frozenset(symbol for symbol in SYMBOLS if gemmi.Element(symbol).is_metal)
HALOGENS = frozenset({"F", "Cl", "Br", "I"})
USUAL_METAL_CHARGE = 2
"""For a metal whose charge nothing states."""

# Atom names that begin so mean these elements. CA, CD, NA, HG and their like are far more often C, N and H.
_UNMISTAKABLE = ("Cl", "Br", "Fe", "Se", "Zn", "Mg", "Mn", "Cu", "Mo", "Si")


@cache
def covalent_radius(symbol: str) -> float:
    """In Å."""
    return gemmi.Element(symbol).covalent_r


def element_of(atom: str, stated: str = "") -> str:
    """The symbol that a file states for an atom of a ligand or, if it states none, that the atom's name implies.

    >>> element_of("CL1", "CL"), element_of("CL1", "C"), element_of("BR"), element_of("CAA"), element_of("1HB", "D")
    ('Cl', 'C', 'Br', 'C', 'H')
    """
    symbol = stated.capitalize()
    if symbol not in SYMBOLS and symbol != "D":
        letters = atom.lstrip("0123456789").capitalize()
        symbol = letters[:2] if letters.startswith(_UNMISTAKABLE) else letters[:1]
    return "H" if symbol == "D" else symbol
