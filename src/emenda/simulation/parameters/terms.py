"""The terms of a force field, as rows of atoms with their constants. Units are OpenMM's: nm, radians and kJ/mol."""

from dataclasses import dataclass, field
from typing import NamedTuple

COULOMB_14, LENNARD_JONES_14 = 1 / 1.2, 0.5
"""What scales the pairs that are three bonds apart, in Amber and in Sage."""

Atoms = tuple[int, ...]


class Spring(NamedTuple):
    """An energy of k (x - rest)² / 2 in a distance or an angle."""

    rest: float
    k: float


class Cosine(NamedTuple):
    """An energy of k (1 + cos(periodicity θ - phase)) in a dihedral."""

    periodicity: int
    phase: float
    k: float


class LennardJones(NamedTuple):
    sigma: float
    epsilon: float


@dataclass
class Parameters:
    """For some or all of the atoms of a molecule."""

    charges: dict[int, float] = field(default_factory=dict)
    lennard_jones: dict[int, LennardJones] = field(default_factory=dict)
    bonds: dict[Atoms, Spring] = field(default_factory=dict)
    angles: dict[Atoms, Spring] = field(default_factory=dict)
    torsions: dict[Atoms, list[Cosine]] = field(default_factory=dict)
    """Proper and improper."""

    def update(self, other: "Parameters", ours: dict[int, int]) -> None:
        """Take the terms of `other` whose atoms are all keys of `ours`, which gives our numbers for them."""
        for atom, own in ours.items():
            self.charges[own] = other.charges[atom]
            if atom in other.lennard_jones:
                self.lennard_jones[own] = other.lennard_jones[atom]
        for name in ("bonds", "angles", "torsions"):
            for row, term in getattr(other, name).items():
                if all(atom in ours for atom in row):
                    getattr(self, name)[tuple(ours[atom] for atom in row)] = term
