"""Where hydrogens lie. Most follow from the heavy atoms; those that can turn are turned to suit their surroundings."""

import math
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from emenda.arrays import Floats, Ints
from emenda.structure.geometry.vectors import place, unit
from emenda.structure.hydrogens.surroundings import REACH, Surroundings
from emenda.structure.model import Structure

_LENGTHS = {"C": 1.09, "N": 1.01, "O": 0.96, "S": 1.34, "B": 1.19}  # Å, between nuclei
_OTHER_LENGTH = 1.45
_NUDGES = 1e-6 * np.array([[0.62, 0.34, 0.46], [-0.3, 0.8, 0.1]])  # give a direction where the heavy atoms give none
_ANY_TURN = tuple(range(0, 360, 15))
_ECLIPSING = 0.05  # as a share of a hydrogen bond
_SWEEPS = 2


class _Group(NamedTuple):
    """The hydrogens of one atom, in degrees about an axis that runs to it from the middle of its heavy neighbours."""

    bends: tuple[float, ...]
    twists: tuple[float, ...]
    """Dihedrals from a reference atom, in the order of the hydrogens' names."""
    turns: tuple[int, ...] = ()
    """What may be added to all the twists."""


_IN_LINE = _Group((180,), (0,))
_METHYLENE = _Group((126.5, 126.5), (-90, 90))
_METHYL = _Group((109.5, 109.5, 109.5), (180, -60, 60))
_AMIDE = _Group((120, 120), (0, 180))
_AMINE = _METHYL._replace(turns=_ANY_TURN)
_SECONDARY_AMINE = _METHYLENE._replace(turns=(0, 180))
_THIOL = _Group((96,), (180,), _ANY_TURN)
_IMINE_OR_PHENOL = _Group((110,), (180,), (0, 180))
_ALONE = _Group((180, 70.5, 70.5, 70.5), (0, 0, 120, 240))


class HydrogenPlacer:
    """Places the hydrogens of a structure that has them, on any conformation of its heavy atoms."""

    def __init__(self, structure: Structure) -> None:
        self._is_heavy = structure.is_heavy
        self._neighbours = structure.bonds.neighbours
        self._elements: list[str] = structure.elements.tolist()
        self._heavy = [[other for other in around if self._elements[other] != "H"] for around in self._neighbours]
        self._extra_bonds = (structure.bonds.valences - [len(around) for around in self._neighbours]).tolist()
        self._rotors: list[tuple[slice, Floats]] = []
        atoms: list[list[int]] = []
        backwards, shapes = _named_backwards(structure), []
        for parent in np.flatnonzero(structure.is_heavy).tolist():
            heavy = self._heavy[parent]
            if hydrogens := [atom for atom in self._neighbours[parent] if atom not in heavy]:
                group = self._group(parent, len(hydrogens))
                if group.turns:
                    self._rotors.append((slice(len(atoms), len(atoms) + len(hydrogens)), np.radians(group.turns)))
                reference = heavy[-1] if parent in backwards else self._reference(parent)
                length = _LENGTHS.get(self._elements[parent], _OTHER_LENGTH)
                spokes = [*heavy, parent, parent, parent][:3]  # the parent fills the places of absent neighbours
                for hydrogen, bend, twist in zip(hydrogens, group.bends, group.twists, strict=False):
                    atoms.append([hydrogen, parent, reference, *spokes])
                    shapes.append([length, math.radians(bend), math.radians(twist)])
        table = np.array(atoms, int).reshape(-1, 6)
        self._hydrogens, self._parents, self._references = table.T[:3]
        self._spokes = table[:, 3:]
        self._lengths, self._bends, self._twists = np.array(shapes).reshape(-1, 3).T
        self._surroundings = Surroundings.of(structure, np.isin(np.arange(len(self._elements)), self._parents))

    @property
    def anchors(self) -> Ints:
        """(H, 4) Each hydrogen, its parent, and two more heavy atoms that give it a frame."""
        first, second = self._spokes.T[:2]
        return np.column_stack(
            [self._hydrogens, self._parents, first, np.where(second == self._parents, self._references, second)]
        )

    def __call__(self, heavy_xyz: Floats) -> Floats:
        """(N, 3) coordinates of all atoms, from those of the heavy ones."""
        xyz = np.zeros((len(self._is_heavy), 3))
        xyz[self._is_heavy] = heavy_xyz
        xyz[self._hydrogens] = self._places(xyz, slice(None), np.zeros(1))[0]
        if self._rotors:
            self._turn(xyz)
        return xyz

    def _places(self, xyz: Floats, rows: slice, turns: Floats) -> Floats:
        """(T, H, 3) for T `turns`."""
        parents = xyz[self._parents[rows]]
        behind = parents + unit(xyz[self._spokes[rows]] - parents[:, None]).sum(axis=1) + _NUDGES[0]
        reference, twists = xyz[self._references[rows]] + _NUDGES[1], self._twists[rows] + turns[:, None]
        directions = place(reference, behind, parents, 1, self._bends[rows], twists) - parents
        return parents + self._lengths[rows, None] * directions

    def _turn(self, xyz: Floats) -> None:
        """Give each group that can turn its best place, one after another. The first sweep ignores those to come."""
        parents = [self._parents[rows.start] for rows, _ in self._rotors]
        choices = []
        for (rows, turns), parent, near in zip(
            self._rotors, parents, KDTree(xyz).query_ball_point(xyz[parents], REACH), strict=True
        ):
            others = np.array(sorted(set(near) - {parent, *self._neighbours[parent]}), int)
            eclipsing = _ECLIPSING * (1 - np.cos(3 * turns)) if len(turns) > 2 else 0
            choices.append((self._hydrogens[rows], self._places(xyz, rows, turns), others, eclipsing))
        for hydrogens, *_ in choices:
            xyz[hydrogens] += 10 * REACH  # out of the way until their turn
        for hydrogens, places, others, eclipsing in choices * _SWEEPS:
            costs = self._surroundings.cost(places, xyz, others).sum(axis=1) + eclipsing
            xyz[hydrogens] = places[np.argmin(costs.round(6))]

    def _group(self, parent: int, count: int) -> _Group:
        element, heavy = self._elements[parent], self._heavy[parent]
        is_conjugated = any(self._extra_bonds[atom] and self._elements[atom] in ("C", "N") for atom in heavy)
        is_flat = self._extra_bonds[parent] or (element in ("N", "O") and is_conjugated) or element == "B"
        is_flat = is_flat and len(heavy) + count < 4
        if not heavy:
            return _ALONE
        if len(heavy) > 2 or self._extra_bonds[parent] > 1 or (len(heavy) == 2 and is_flat):
            return _IN_LINE
        if len(heavy) == 2:
            return _METHYLENE if count == 2 else _SECONDARY_AMINE
        if is_flat:
            return _AMIDE if count == 2 else _IMINE_OR_PHENOL
        return {"C": _METHYL, "S": _THIOL}.get(element, _AMINE)

    def _reference(self, parent: int) -> int:
        """The atom from which dihedrals are counted: IUPAC's, in standard residues."""
        heavy = self._heavy[parent]
        if len(heavy) != 1:
            return heavy[0] if heavy else parent
        beyond = [atom for atom in self._heavy[heavy[0]] if atom != parent]
        return min(beyond, key=lambda atom: (self._elements[atom] != "N", atom), default=heavy[0])


def _named_backwards(structure: Structure) -> set[int]:
    """The CH₂ groups whose hydrogens IUPAC names as seen from their later neighbour, not from their earlier one."""
    prolines = structure.atoms_named("CD")[structure.parent_names == "PRO"]
    return {*prolines.tolist(), *structure.atoms_named("C5'").tolist()}
