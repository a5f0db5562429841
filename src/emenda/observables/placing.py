"""Atoms that a structure lacks, placed in every frame from those that it has."""

from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numba import njit

from emenda.arrays import Floats, Ints
from emenda.structure.building import complete
from emenda.structure.geometry.triples import Vector, add, between, combined, cross, dot, normalised, row
from emenda.structure.geometry.vectors import axes
from emenda.structure.hydrogens.adding import add_hydrogens
from emenda.structure.model import Structure

_ON_ALPHA_CARBON = {"HA": (1.09, -54.0), "HA2": (1.09, -54.0), "HA3": (1.09, 54.0), "CB": (1.53, 52.0)}
"""Bond length in Å, and the angle in degrees out of the N-CA-C plane, for L residues."""
_AMIDE_BOND = 1.02


class Placement(NamedTuple):
    """An atom that moves with three others."""

    centre: int
    first: int
    second: int
    offset: tuple[float, ...]
    """From `centre`, in Å: along the axis, across it towards `second`, and out of their plane."""
    on_bisector: bool
    """Whether the axis runs between `first` and `second`, or to `first`."""


class Placements(NamedTuple):
    """P of them, as arrays."""

    anchors: Ints
    """(P, 3) Each one's centre, first and second."""
    offsets: Floats
    """(P, 3)"""
    on_bisector: Floats
    """(P,) 1 or 0."""

    @classmethod
    def of(cls, placements: Iterable[Placement]) -> Self:
        table = np.array([(*each[:3], *each.offset, each.on_bisector) for each in placements], float).reshape(-1, 7)
        return cls(table[:, :3].astype(int), table[:, 3:6].copy(), table[:, 6].copy())

    def placed(self, xyz: Floats) -> Floats:
        """(frames, P, 3) for frames (frames, atoms, 3)."""
        return _placed(np.ascontiguousarray(xyz), *self)

    def add_gradient(self, xyz: Floats, slopes: Floats, gradient: Floats) -> None:
        """Pass the (P, 3) `slopes` by the placed atoms on to the `gradient` by one frame's own, (atoms, 3)."""
        _pass_on(xyz, *self, slopes, gradient)


@njit(cache=True, error_model="numpy")
def _placed(xyz: Floats, anchors: Ints, offsets: Floats, on_bisector: Floats) -> Floats:
    result = np.empty((len(xyz), len(anchors), 3), xyz.dtype)
    for f in range(len(xyz)):
        frame = xyz[f]
        for p in range(len(anchors)):
            to_first, _ = normalised(between(frame, anchors[p, 0], anchors[p, 1]))
            to_second, _ = normalised(between(frame, anchors[p, 0], anchors[p, 2]))
            along, _ = normalised(combined(1.0, to_first, on_bisector[p], to_second))
            upward, _ = normalised(cross(to_first, to_second))
            across, (x, y, z) = cross(upward, along), row(offsets, p)
            for axis in range(3):
                result[f, p, axis] = frame[anchors[p, 0], axis] + x * along[axis] + y * across[axis] + z * upward[axis]
    return result


@njit(cache=True, error_model="numpy")
def _pass_on(
    xyz: Floats, anchors: Ints, offsets: Floats, on_bisector: Floats, slopes: Floats, gradient: Floats
) -> None:
    """The steps of `_placed`, and then the chain rule back through them."""
    for p in range(len(anchors)):
        centre, first, second = anchors[p, 0], anchors[p, 1], anchors[p, 2]
        to_first, first_length = normalised(between(xyz, centre, first))
        to_second, second_length = normalised(between(xyz, centre, second))
        along, along_length = normalised(combined(1.0, to_first, on_bisector[p], to_second))
        upward, upward_length = normalised(cross(to_first, to_second))
        own, (x, y, z) = row(slopes, p), row(offsets, p)
        on_sum = _before_normalising(along, along_length, combined(x, own, y, cross(own, upward)))
        on_normal = _before_normalising(upward, upward_length, combined(z, own, y, cross(along, own)))
        on_first = _before_normalising(to_first, first_length, combined(1.0, on_sum, 1.0, cross(to_second, on_normal)))
        on_second = combined(on_bisector[p], on_sum, 1.0, cross(on_normal, to_first))
        on_second = _before_normalising(to_second, second_length, on_second)
        add(gradient, first, on_first, 1.0)
        add(gradient, second, on_second, 1.0)
        add(gradient, centre, combined(1.0, own, -1.0, combined(1.0, on_first, 1.0, on_second)), 1.0)


@njit(error_model="numpy")
def _before_normalising(unit: Vector, length: float, slope: Vector) -> Vector:
    """The slope by a vector of this `length`, from that by its `unit` vector."""
    return combined(1 / length, slope, -dot(unit, slope) / length, unit)


def backbone_placements(structure: Structure, atoms_of: list[dict[str, int]], residue: int) -> dict[str, Placement]:
    """For H, HA and CB, which a trajectory of the backbone alone fixes."""
    atoms, name = atoms_of[residue], structure.parent_names[residue]
    if not {"N", "CA", "C"} <= atoms.keys():
        return {}
    names = ("HA2", "HA3") if name == "GLY" else ("HA", "CB")
    found = {each: _outward(atoms["CA"], atoms["N"], atoms["C"], *_ON_ALPHA_CARBON[each]) for each in names}
    before = atoms_of[residue - 1] if residue and structure.linked[residue - 1] else {}
    if "C" in before and name != "PRO":
        found["H"] = _outward(atoms["N"], before["C"], atoms["CA"], _AMIDE_BOND, 0.0)
    return found


def _outward(centre: int, first: int, second: int, length: float, tilt: float) -> Placement:
    offset = (-length * np.cos(np.radians(tilt)), 0, length * np.sin(np.radians(tilt)))
    return Placement(centre, first, second, offset, on_bisector=True)


class WholeMolecule:
    """A structure with every side chain and hydrogen, and where each of its atoms is in the original.

    Attributes
    ----------
    structure
        The whole one. Its residues are the original's.
    originals
        For each of its atoms, the original's atom, or -1. Hydrogens all have -1.
    """

    def __init__(self, original: Structure, atoms_of: list[dict[str, int]]) -> None:
        self.structure = whole = add_hydrogens(complete(original.subset(original.is_heavy)))
        names = zip(whole.residue_of.tolist(), whole.atom_names.tolist(), strict=True)
        self.originals = np.where(whole.is_heavy, [atoms_of[residue].get(name, -1) for residue, name in names], -1)
        self._original = original

    def hydrogens(self, residue: int) -> dict[str, Placement]:
        """Those on the residue's heavy atoms that the original has, and has given no hydrogen."""
        whole, found = self.structure, {}
        for atom in whole.atoms_of(residue)[~whole.is_heavy[whole.atoms_of(residue)]]:
            [parent] = whole.bonds.neighbours[atom]
            around = [each for each in whole.bonds.neighbours[parent] if whole.is_heavy[each]]
            is_fixed = self.originals[[parent, *around]].min() >= 0 and not self._has_hydrogens[self.originals[parent]]
            if is_fixed and (placement := self.placement(atom)):
                found[str(whole.atom_names[atom])] = placement
        return found

    def renamed(self, residue: int, atoms: dict[str, int]) -> dict[str, int]:
        """The original's `atoms` of a residue, with IUPAC's names for the protons of each CH₂, NH₂ and CH₃.

        Programs disagree on which of two is which, so they go by where they lie.
        """
        whole, original, result = self.structure, self._original, dict(atoms)
        for parent in whole.atoms_of(residue)[self.originals[whole.atoms_of(residue)] >= 0]:
            ideal = [each for each in whole.bonds.neighbours[parent] if not whole.is_heavy[each]]
            own = [each for each in original.bonds.neighbours[self.originals[parent]] if not original.is_heavy[each]]
            if len(ideal) == len(own) > 1 and whole.atom_names[parent] != "N":
                if len(own) == 2 and np.dot(np.subtract(*whole.xyz[ideal]), np.subtract(*original.xyz[own])) < 0:
                    own.reverse()
                result = {name: atom for name, atom in result.items() if atom not in own}
                result |= dict(zip(whole.atom_names[ideal].tolist(), own, strict=True))
        return result

    def placement(self, atom: int) -> Placement | None:
        """By the three of the original's heavy atoms that are fewest bonds away. None if there are no three."""
        reached, anchors = [atom], []
        for each in reached:
            if self.originals[each] >= 0:
                anchors.append(each)
            if len(anchors) == 3:
                centre, first, second = self.structure.xyz[anchors]
                offset = axes(centre, first, second) @ (self.structure.xyz[atom] - centre)
                a, b, c = self.originals[anchors].tolist()
                return Placement(a, b, c, tuple(offset), on_bisector=False)
            reached += [other for other in self.structure.bonds.neighbours[each] if other not in reached]
        return None

    @cached_property
    def _has_hydrogens(self) -> np.ndarray:
        pairs, is_heavy = self._original.bonds.pairs, self._original.is_heavy
        return np.isin(np.arange(len(is_heavy)), pairs[~is_heavy[pairs].all(axis=1)])
