"""Small structures for tests, made from the villin headpiece that OpenMM installs."""

from dataclasses import replace
from functools import cache

import numpy as np
from scipy.spatial.transform import Rotation

from emenda.examples import refine as example
from emenda.structure.building import complete
from emenda.structure.reading import parse_structures
from emenda.structure.writing import pdb_text


@cache
def villin():
    return example.villin()


def part(structure, residues):
    return structure.subset(np.isin(structure.residue_of, residues))


def peptide(first=14, count=6):
    return complete(part(villin(), range(first, first + count)))


def bent(structure, size, seed):
    return example.bent(structure, size, np.random.default_rng(seed))


def tumbled(structure, seed=0):
    return structure.moved(Rotation.random(random_state=seed).apply(structure.xyz) + np.array([5.0, -20.0, 11.0]))


def relabelled(structure, chain="A", offset=0):
    residues = tuple(residue._replace(chain=chain, number=residue.number + offset) for residue in structure.residues)
    return replace(structure, residues=residues)


def atom_lines(structure):
    return "".join(line + "\n" for line in pdb_text(structure).splitlines() if line.startswith(("ATOM", "HETATM")))


def parsed(text, name="test.pdb"):
    return next(parse_structures(text.encode(), name))


def joined(*chains):
    return parsed("TER\n".join(map(atom_lines, chains)))


def dimer(monomer, gap=3.5):
    """Two copies side by side, as chains A and B, with `gap` Å between their nearest atoms."""
    for shift in np.arange(5, 60, 0.25):
        other = monomer.xyz + np.array([0, shift, 0])
        if np.linalg.norm(monomer.xyz[:, None] - other, axis=-1).min() > gap:
            return joined(relabelled(monomer, "A"), relabelled(monomer.moved(other), "B", 100))
    raise AssertionError("the copies never part")


def written(structure, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(pdb_text(structure))
    return path
