"""Which of a residue's atoms in a file are kept, in what order, and as which elements."""

import re
from functools import lru_cache
from typing import NamedTuple

from emenda.structure.chemistry.amino_acids import AMINO_ACIDS
from emenda.structure.chemistry.elements import SYMBOLS, element_of
from emenda.structure.chemistry.names import IONS, is_hydrogen, numbered_by_element, standard_atom, standard_residue
from emenda.structure.chemistry.templates import TEMPLATES

_CHARGE = re.compile(r"(\d)([-+])")


class AtomLabel(NamedTuple):
    """As the file has them."""

    name: bytes
    element: bytes
    charge: bytes


class KeptAtom(NamedTuple):
    row: int
    """Its place among the residue's records."""
    name: str
    element: str
    charge: int = 0


class Content(NamedTuple):
    name: str
    atoms: tuple[KeptAtom, ...]
    ignored: tuple[str, ...] = ()
    """The names of heavy atoms that have no place in a standard residue, or are of no known element."""
    has_two_ca: bool = False


@lru_cache(maxsize=4096)
def content_of(written: str, labels: tuple[AtomLabel, ...]) -> Content:
    """The heavy atoms of a residue that a file calls `written`."""
    names = [decoded(label[0]) for label in labels]
    name = standard_residue(written, tuple(names))
    if name in IONS and len({atom for atom in names if not is_hydrogen(atom)}) <= 1:  # CO may be carbon monoxide
        return Content(name, (KeptAtom(0, name, *IONS[name]),))
    if name in TEMPLATES:
        return _standard(name, names)
    return _other(name, names, labels)


@lru_cache(maxsize=4096)
def decoded(label: bytes) -> str:
    return label.decode("latin-1").strip()


def _standard(name: str, written: list[str]) -> Content:
    heavy = {row: standard_atom(name, atom) for row, atom in enumerate(written) if not is_hydrogen(atom)}
    first_row = {atom: row for row, atom in reversed(heavy.items())}
    known = TEMPLATES[name].atoms
    if name in AMINO_ACIDS and "CA" not in first_row:  # it has no position to speak of
        known = ()
    atoms = tuple(KeptAtom(first_row[atom], atom, atom[0]) for atom in known if atom in first_row)
    ignored = tuple(atom for atom in heavy.values() if atom not in known)
    return Content(name, atoms, ignored, name in AMINO_ACIDS and list(heavy.values()).count("CA") > 1)


def _other(name: str, written: list[str], labels: tuple[AtomLabel, ...]) -> Content:
    atoms, ignored = [], []
    for row, (atom, (_, stated, charge)) in enumerate(zip(written, labels, strict=True)):
        is_ion = len(labels) == 1 and atom == name
        element = element_of(atom, decoded(stated) or (atom if is_ion else ""))
        if element not in SYMBOLS:
            ignored.append(atom)
        elif element != "H":
            found = _CHARGE.fullmatch(decoded(charge))
            atoms.append(KeptAtom(row, atom.replace("*", "'"), element, int(found[2] + found[1]) if found else 0))
    return Content(name, tuple(_uniquely_named(atoms)), tuple(ignored))


def _uniquely_named(atoms: list[KeptAtom]) -> list[KeptAtom]:
    """Programs that convert a drawing of a ligand often name every carbon C."""
    if len({atom.name for atom in atoms}) == len(atoms):
        return atoms
    names = numbered_by_element(atom.element for atom in atoms)
    return [atom._replace(name=name) for atom, name in zip(atoms, names, strict=True)]
