"""The atoms that measurements name, with the backbone's missing ones placed by ideal geometry."""

from dataclasses import dataclass

import numpy as np

from emenda.nmr.geometry import unit
from emenda.nmr.measurements import Site, UnusableError
from emenda.nmr.molecule import Molecule, Residue

_ON_ALPHA_CARBON = {"HA": (1.09, -54.0), "HA2": (1.09, -54.0), "HA3": (1.09, 54.0), "CB": (1.53, 52.0)}
"""Bond length in Å, and the angle in degrees out of the N-CA-C plane, for L residues."""
_AMIDE_BOND = 1.02


@dataclass(frozen=True)
class Nucleus:
    index: int
    """Its place in the coordinates that `Nuclei.completed` gives."""
    element: str


class Nuclei:
    def __init__(self, molecule: Molecule) -> None:
        self.molecule = molecule
        self._placed: dict[tuple[int, int, int, float, float], int] = {}

    def find(self, site: Site) -> list[Nucleus]:
        """Every atom that a site stands for."""
        residue = self.molecule.find(site)
        placeable = self._placeable(residue)
        whole = Residue(residue.chain, residue.number, residue.name, dict.fromkeys(placeable, -1) | residue.atoms, 0)
        names = whole.matching(site.atom)
        if not names:
            raise UnusableError(f"name atoms that {self.molecule.source} lacks")
        return [Nucleus(residue.atoms[n] if n in residue.atoms else self._place(placeable[n]), n[0]) for n in names]

    def completed(self, xyz: np.ndarray) -> np.ndarray:
        """The coordinates, then those of the placed atoms: each on its centre's outer bisector, or tilted off it."""
        if not self._placed:
            return xyz
        centre, first, second, length, tilt = map(np.array, zip(*self._placed, strict=True))
        origin = xyz[:, centre]
        first, second = unit(xyz[:, first] - origin), unit(xyz[:, second] - origin)
        outward, upward = (length * np.array([np.cos(np.radians(tilt)), np.sin(np.radians(tilt))]))[..., None]
        placed = origin - outward * unit(first + second) + upward * unit(np.cross(first, second))
        return np.concatenate([xyz, placed], axis=1, dtype=xyz.dtype)

    def _place(self, recipe: tuple[int, int, int, float, float]) -> int:
        return self._placed.setdefault(recipe, len(self.molecule.reference) + len(self._placed))

    @staticmethod
    def _placeable(residue: Residue) -> dict[str, tuple[int, int, int, float, float]]:
        if not {"N", "CA", "C"} <= residue.atoms.keys():
            return {}
        n, ca, c = (residue.atoms[name] for name in ("N", "CA", "C"))
        names = ("HA2", "HA3") if residue.name == "GLY" else ("HA", "CB")
        recipes = {name: (ca, n, c, *_ON_ALPHA_CARBON[name]) for name in names}
        if residue.previous and not residue.is_called("PRO"):
            recipes["H"] = (n, residue.previous.atoms["C"], ca, _AMIDE_BOND, 0.0)
        return recipes
