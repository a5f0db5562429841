"""Names that fit the columns of a PDB file, in place of those that do not."""

import itertools
from dataclasses import replace

import numpy as np

from emenda.arrays import Names
from emenda.structure.chemistry.names import numbered_by_element
from emenda.structure.files.conversion import unused_chain_names
from emenda.structure.model import Structure

_CHAIN_WIDTH, _RESIDUE_WIDTH, _ATOM_WIDTH = 1, 3, 4
# The first letters of a long name would often be the dictionary's name for another molecule.
_LIGAND_NAMES = ["LIG", *(f"LG{number}" for number in range(1, 10)), *(f"L{number}" for number in range(10, 100))]


def with_short_names(structure: Structure) -> Structure:
    """Chain A0 becomes A, residue LIG_B becomes LIG and atom C10_1 becomes C10, unless those are taken."""
    chains = _chain_names([residue.chain for residue in structure.residues])
    names = _residue_names([residue.name for residue in structure.residues])
    return replace(
        structure,
        residues=tuple(each._replace(chain=chains[each.chain], name=names[each.name]) for each in structure.residues),
        atom_names=_atom_names(structure),
        sequences={
            chains[chain]: tuple(names.get(name, name if _fits(name, _RESIDUE_WIDTH) else "UNK") for name in sequence)
            for chain, sequence in structure.sequences.items()
            if chain in chains
        },
    )


def _fits(name: str, width: int) -> bool:
    return len(name) <= width and name.isascii()


def _chain_names(names: list[str]) -> dict[str, str]:
    short = {name: name for name in names if _fits(name, _CHAIN_WIDTH)}
    for name in names:
        if name not in short and name.isascii() and name[0].isalnum() and name[0] not in short.values():
            short[name] = name[0]
    unused = unused_chain_names(set(short.values()))
    # Past 62 chains the letters repeat, and only TER lines part them.
    return short | {name: next(unused)[-1] for name in dict.fromkeys(names) if name not in short}


def _residue_names(names: list[str]) -> dict[str, str]:
    short = {name: name for name in names if _fits(name, _RESIDUE_WIDTH)}
    unused = itertools.chain([name for name in _LIGAND_NAMES if name not in short], itertools.repeat("UNL"))
    return short | {name: next(unused) for name in dict.fromkeys(names) if name not in short}


def _atom_names(structure: Structure) -> Names:
    names = structure.atom_names.astype(object)
    too_long = np.array([not _fits(name, _ATOM_WIDTH) for name in names])
    for residue in np.unique(structure.residue_of[too_long]):
        atoms = structure.atoms_of(residue)
        stems = [name.partition("_")[0] for name in names[atoms]]
        if len(set(stems)) < len(stems) or not all(stem and _fits(stem, _ATOM_WIDTH) for stem in stems):
            stems = numbered_by_element(structure.elements[atoms].tolist())
        names[atoms] = stems
    return names.astype(str)
