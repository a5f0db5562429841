"""Edits to lines of PDB text, and molecules other than proteins."""

import numpy as np
from biotite.structure import info
from molecules import atom_lines, relabelled, villin
from scipy.spatial.transform import Rotation


def villin_lines():
    return atom_lines(relabelled(villin())).splitlines()


def text(lines):
    return "\n".join(lines) + "\n"


def put(line, column, value):
    """`column` counts from 1, as the format does."""
    return line[: column - 1].ljust(column - 1) + value + line[column - 1 + len(value) :]


def number(line):
    return int(line[22:26])


def name(line):
    return line[12:16].strip()


def position(line):
    return np.array([float(line[at : at + 8]) for at in (30, 38, 46)])


def placed(line, xyz):
    return put(line, 31, "{:8.3f}{:8.3f}{:8.3f}".format(*xyz))


def hetatm(atom, residue, place, xyz, chain="A"):
    return placed(f"HETATM    1 {atom:^4} {residue:<4}{chain}{place:4}", xyz) + "  1.00  0.00"


def strand(names, origin, chain="N"):
    """Nucleotides in the dictionary's ideal shapes, each turned about its bond to the last until it has most room."""
    lines, taken, link = [], np.empty((0, 3)), None
    for place, residue in enumerate(names, 1):
        atoms = info.residue(residue)
        at = dict(zip(atoms.atom_name, atoms.coord.astype(float), strict=True))
        kept = [atom for atom in atoms.atom_name[atoms.element != "H"] if atom != "OP3" or link is None]
        if link is None:
            at = {atom: xyz + origin for atom, xyz in at.items()}
        else:
            oxygen, way = link
            aim = Rotation.align_vectors([way], [at["P"] - at["OP3"]])[0]
            turns = [Rotation.from_rotvec(way * angle) * aim for angle in np.arange(0, 6.2, 0.2)]
            options = [{atom: turn.apply(xyz - at["OP3"]) + oxygen for atom, xyz in at.items()} for turn in turns]
            at = max(options, key=lambda o: min(np.linalg.norm(taken - o[atom], axis=1).min() for atom in kept[3:]))
        link = at["O3'"], (at["HO3'"] - at["O3'"]) / np.linalg.norm(at["HO3'"] - at["O3'"])
        taken = np.vstack([taken, *(at[atom] for atom in kept)])
        lines += [hetatm(atom, residue, place, at[atom], chain) for atom in kept]
    return lines
