"""Whether a ligand's coordinates have the handedness that its SMILES states."""

import numpy as np
from rdkit import Chem

from emenda.arrays import Floats, Ints
from emenda.structure.bonds import Bonds
from emenda.structure.chemistry.graphs import Graph, symmetries_of

_ANTICLOCKWISE, _CLOCKWISE = Chem.ChiralType.CHI_TETRAHEDRAL_CCW, Chem.ChiralType.CHI_TETRAHEDRAL_CW
_HOLD_THEIR_HAND = ("C", "Si", "P", "S")  # an amine inverts freely

Centre = tuple[int, int, int, int]
"""A chiral atom and three of its neighbours, in an order in which the bonds to them span a positive volume."""


def stated_centres(molecule: Chem.Mol) -> tuple[Centre, ...]:
    """Those that a SMILES marks with @, by their places among its heavy atoms."""
    centres = []
    for atom in Chem.RemoveAllHs(molecule, sanitize=False).GetAtoms():
        neighbours = [bond.GetOtherAtom(atom) for bond in atom.GetBonds()]  # the order to which RDKit's tags refer
        ends = [each.GetSymbol() for each in neighbours if each.GetDegree() == 1]
        has_like_ends = len(set(ends)) < len(ends)  # as a phosphate has, which SMILES often mark all the same
        is_marked = atom.GetChiralTag() in (_ANTICLOCKWISE, _CLOCKWISE)
        if is_marked and atom.GetSymbol() in _HOLD_THEIR_HAND and len(neighbours) > 2 and not has_like_ends:
            a, b, c = (each.GetIdx() for each in neighbours[:3])
            centres.append(
                (atom.GetIdx(), a, b, c) if atom.GetChiralTag() == _ANTICLOCKWISE else (atom.GetIdx(), b, a, c)
            )
    return tuple(centres)


def contradicted(centres: tuple[Centre, ...], elements: list[str], bonds: Bonds, xyz: Floats) -> Ints:
    """The chiral atoms that have the other hand in (n, 3) `xyz`, in which a missing atom is NaN.

    Equivalent atoms take the naming that leaves fewest, so a meso compound agrees with its mirror image.
    """
    # Carbons that differ in their hydrogens are not equivalent.
    labels = [f"C{valence}" if each == "C" else each for each, valence in zip(elements, bonds.valences, strict=True)]
    namings = [np.arange(len(elements))]
    for atoms, *alternatives in symmetries_of(Graph.of(labels, bonds.pairs)):
        for others in alternatives:
            namings.append(np.arange(len(elements)))
            namings[-1][atoms] = others

    def inverted(naming: Ints) -> Ints:
        rows = naming[np.array(centres)]
        a, b, c = (xyz[rows[:, column]] - xyz[rows[:, 0]] for column in (1, 2, 3))
        return rows[np.vecdot(a, np.cross(b, c)) < 0, 0]

    return min(map(inverted, namings), key=len)
