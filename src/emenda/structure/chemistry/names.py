"""The names that other programs give to residues and atoms, and ours for them."""

from collections import Counter
from collections.abc import Iterable
from functools import lru_cache

import gemmi

from emenda.structure.chemistry.amino_acids import AMINO_ACIDS
from emenda.structure.chemistry.templates import NUCLEOTIDES, TEMPLATES

WATERS = {"HOH", "WAT", "SOL", "H2O", "DOD", "TIP", "TIP3", "TIP4", "TP3", "T3P", "SPC", "SPCE", "T4P", "OPC"}

_ION_CHARGES = {1: "LI NA K RB CS", -1: "F CL BR IOD", 2: "MG CA SR BA MN FE2 CO NI CU ZN CD HG", 3: "FE"}
IONS = {
    name: ({"IOD": "I", "FE2": "Fe"}.get(name, name.capitalize()), charge)
    for charge, names in _ION_CHARGES.items()
    for name in names.split()
}
"""The element and charge of the common ions, by residue name."""

# Protonation states and ions as Amber, CHARMM and GROMACS write them. Selenomethionine only stands in for methionine.
_SYNONYMS = {
    "HIS": "HID HIE HIP HSD HSE HSP HISA HISB HISD HISE HISH HIS1",
    "CYS": "CYX CYM CYS2 CYSH CYSS",
    "ASP": "ASH ASPH ASPP",
    "GLU": "GLH GLUH GLUP",
    "LYS": "LYN LSN LYSH LYSN",
    "MET": "MSE",
    "NME": "NMA",
    "NH2": "NHE",
    "NA": "SOD NA+",
    "K": "POT K+",
    "CL": "CLA CL-",
    "CA": "CAL CA2+",
    "ZN": "ZN2 ZN2+",
    "MG": "MG2 MG2+",
} | {name: f"{name}5 {name}3" + (f" R{name} R{name}5 R{name}3" if len(name) == 1 else "") for name in NUCLEOTIDES}
_RESIDUES = {synonym: name for name, synonyms in _SYNONYMS.items() for synonym in synonyms.split()}
# The PDB's dictionary gives these synonyms to molecules much like their residues, which one atom tells apart.
_TELLING_ATOMS = {"HIP": "P", "HSE": "O3", "CYM": "CD", "DG3": "PA"}
_CHARMM_NUCLEOTIDES = ("ADE", "CYT", "GUA", "THY", "URA")
_PEPTIDE_ATOMS = {"OT1": "O", "OC1": "O", "O1": "O", "OT2": "OXT", "OC2": "OXT", "O2": "OXT", "OT": "OXT"}
_NUCLEOTIDE_ATOMS = {"O1P": "OP1", "O2P": "OP2", "O3P": "OP3", "C5M": "C7", "C5A": "C7", "O1'": "O4'"}
_ATOMS_BY_RESIDUE = {
    ("ILE", "CD"): "CD1",
    ("MET", "SE"): "SD",
    ("ACE", "CA"): "CH3",
    ("NME", "CH3"): "C",
    ("NME", "CA"): "C",
}


@lru_cache(maxsize=4096)
def standard_residue(written: str, atoms: tuple[str, ...] = ()) -> str:
    """Our name for a standard residue, an ion or water. Any other keeps the name that it has.

    Its `atoms` decide where programs use one name for two things, as CLA for chloride and for chlorophyll.

    >>> standard_residue("HSD"), standard_residue("nala"), standard_residue("SEP"), standard_residue("l01")
    ('HIS', 'ALA', 'SEP', 'l01')
    """
    name = _RESIDUES.get(written.upper(), written.upper())
    if name in IONS:
        return name if len(set(atoms)) <= 1 else written
    if name in _CHARMM_NUCLEOTIDES and {"C4'", "C4*"}.intersection(atoms):
        name = name[0] if {"O2'", "O2*"}.intersection(atoms) else f"D{name[0]}"
    if name in TEMPLATES and name != written.upper() and _is_another_molecule(written.upper(), name, atoms):
        return written
    if len(name) == 4:  # a terminal residue: NALA and CALA in Amber, ALAT in SMOG
        for stem, is_marked in ((name[1:], name[0] in "NC"), (name[:3], name[3] == "T")):
            if is_marked and _RESIDUES.get(stem, stem) in AMINO_ACIDS:
                return _RESIDUES.get(stem, stem)
    return name if name in TEMPLATES or name in WATERS else written


def _is_another_molecule(synonym: str, residue: str, atoms: tuple[str, ...]) -> bool:
    """As NHE is Amber's amide cap, but the PDB's CHES buffer. A few strange atoms may be a terminal patch."""
    heavy = [standard_atom(residue, atom) for atom in atoms if not is_hydrogen(atom)]
    strange = [atom for atom in heavy if atom not in TEMPLATES[residue].atoms]
    return len(strange) > len(heavy) / 2 or _TELLING_ATOMS.get(synonym) in strange


@lru_cache(maxsize=4096)
def parent_of(name: str) -> str:
    """The standard residue that a modified one is a form of, or else the name itself.

    >>> parent_of("SEP"), parent_of("PSU"), parent_of("ATP")
    ('SER', 'U', 'ATP')
    """
    known = gemmi.find_tabulated_residue(name) if name.isascii() and name not in TEMPLATES else None
    if known is None or not known.one_letter_code.islower():
        return name
    kind = gemmi.ResidueKind.AA if known.is_amino_acid() else known.kind
    return gemmi.expand_one_letter(known.one_letter_code.upper(), kind) or name


@lru_cache(maxsize=4096)
def standard_atom(residue: str, written: str) -> str:
    """Our name for an atom of the standard `residue`, whether or not that has such an atom.

    >>> standard_atom("ILE", "cd"), standard_atom("DT", "O1P"), standard_atom("U", "O2")
    ('CD1', 'OP1', 'O2')
    """
    name = written.upper().replace("*", "'")
    synonyms = _NUCLEOTIDE_ATOMS if residue in NUCLEOTIDES else _PEPTIDE_ATOMS
    return _ATOMS_BY_RESIDUE.get((residue, name), synonyms.get(name, name))


def is_hydrogen(atom: str) -> bool:
    """Whether an atom of a standard residue is hydrogen or deuterium."""
    return atom.lstrip("0123456789")[:1].upper() in "HD"


def numbered_by_element(elements: Iterable[str]) -> list[str]:
    """Names for atoms whose own will not do.

    >>> numbered_by_element(["C", "Cl", "C"])
    ['C1', 'CL1', 'C2']
    """
    counts: Counter[str] = Counter()
    names = []
    for element in elements:
        counts[element] += 1
        names.append(f"{element.upper()}{counts[element]}")
    return names


def counted(names: Iterable[str]) -> str:
    """Names as a message lists them.

    >>> counted(["MG", "ATP", "MG"])
    '2 × MG, ATP'
    """
    return ", ".join(name if count == 1 else f"{count} × {name}" for name, count in Counter(names).items())
