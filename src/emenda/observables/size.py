"""The radius of gyration and the hydrodynamic radius."""

from functools import cached_property

import gemmi
import numpy as np

from emenda.arrays import Floats
from emenda.observables.kind import Backward, Differentiable, Frames, Kind, Predictor
from emenda.observables.measurements import Measurement, UnusableError
from emenda.structure.model import Structure
from emenda.units import ANGSTROM_PER_NM

_NYGAARD = (0.216, 4.06, 0.821)
"""Rg/Rh = a·(Rg - b·N^0.33)/(N^0.60 - N^0.33) + c, for the Rg of N Cα atoms (Nygaard et al. 2017)."""
_FEWEST_RESIDUES = 10
_NUDGE = 1e-3  # Å


def radius_of_gyration(structure: Structure, xyz: Floats) -> Floats:
    """Of the heavy atoms by mass, in Å, for coordinates (..., atoms, 3)."""
    return _radius(xyz, _shares(structure, "rg"))


class Sizes(Predictor):
    def reviewed(self, measurements: list[Measurement]) -> list[Measurement]:
        """In Å. A radius that is under half of a tight ball's can only be in nm."""
        tightest = 2.2 * len(self.sites.structure.residues) ** 0.38  # the Rg of a folded protein, in Å
        result = []
        for each in measurements:
            if not each.has_unit and each.value < tightest / 2:
                self.notes.append(f"{each.file}: by the molecule's size, its {each.kind} is in nm.")
                each = each.times(ANGSTROM_PER_NM)
            result.append(each)
        return result

    def prepare(self, measurement: Measurement) -> None:
        if measurement.kind.name == "rh" and len(self.sites.structure.ca) < _FEWEST_RESIDUES:
            raise UnusableError(f"are hydrodynamic radii, which need a protein of {_FEWEST_RESIDUES} residues")

    def quantities(self, frames: Frames) -> Floats:
        radii = [self._stated(kind, _radius(frames.xyz, shares)) for kind, shares in self._weighted]
        return self.to_linear(np.column_stack(radii)).astype(frames.xyz.dtype)

    def differentiable(self, near: Floats) -> Differentiable:
        def predict(xyz: Floats) -> tuple[Floats, Backward]:
            def backward(slopes: Floats, gradient: Floats) -> None:
                for (kind, shares), slope in zip(self._weighted, slopes, strict=True):
                    radius, own = _radius(xyz, shares), xyz[: len(shares)]
                    less, more = self._stated(kind, radius + np.array([-_NUDGE, _NUDGE])) ** kind.power
                    by_radius = slope * (more - less) / (2 * _NUDGE)
                    gradient[: len(shares)] += by_radius / radius * shares[:, None] * (own - shares @ own)

            return self.quantities(Frames(xyz[None], {}))[0], backward

        return predict

    @cached_property
    def _weighted(self) -> list[tuple[Kind, Floats]]:
        return [(each.kind, _shares(self.sites.structure, each.kind.name)) for each in self.measurements]

    def _stated(self, kind: Kind, radius: Floats) -> Floats:
        """From the radius of gyration of the atoms that count in it."""
        if kind.name == "rg":
            return radius
        count, (a, b, c) = len(self.sites.structure.ca), _NYGAARD
        return radius / (a * (radius - b * count**0.33) / (count**0.60 - count**0.33) + c)


def _shares(structure: Structure, kind: str) -> Floats:
    """(N,) Summing to 1: Rg counts the heavy atoms by mass, and Rh the Cα atoms."""
    if kind == "rh":
        return np.bincount(structure.ca, minlength=len(structure.xyz)) / len(structure.ca)
    symbols, places = np.unique(structure.elements, return_inverse=True)
    masses = np.array([gemmi.Element(symbol).weight for symbol in symbols])[places] * structure.is_heavy
    return masses / masses.sum()


def _radius(xyz: Floats, shares: Floats) -> Floats:
    xyz, shares = xyz[..., : len(shares), :], shares.astype(xyz.dtype)
    centred = xyz - (shares @ xyz)[..., None, :]
    return np.sqrt(np.einsum("...ai,...ai->...a", centred, centred) @ shares)


KINDS = [Kind("rg", "Å", Sizes, power=2, relative_error=0.03), Kind("rh", "Å", Sizes, power=-1, relative_error=0.05)]
