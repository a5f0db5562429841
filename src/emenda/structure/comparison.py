"""How close a model is to a reference structure."""

from dataclasses import dataclass
from functools import cached_property

import numba
import numpy as np

from emenda.arrays import Floats, Ints
from emenda.errors import InputError
from emenda.structure.gdt import best_fits
from emenda.structure.matching import matched_coordinates
from emenda.structure.model import Structure
from emenda.structure.vectors import rmsd

_LDDT_RADIUS = 15.0  # Å
_MISSING = 1e6  # an atom put this far away keeps none of its distances


@dataclass(frozen=True)
class Comparison:
    """Residues and atoms that the model lacks count as wrong, except in the RMSD."""

    model: str
    gdt_ts: float
    """0-100"""
    gdt_ha: float
    """0-100"""
    rmsd: float
    """Of Cα atoms, in Å."""
    lddt: float
    """Of all heavy atoms, 0-1."""
    tm_score: float


class Reference:
    """A structure made ready for comparison with many models."""

    def __init__(self, structure: Structure) -> None:
        self.structure = structure.subset(structure.slot_of >= 0)

    def compare(self, model: Structure) -> Comparison:
        xyz = matched_coordinates(model, self.structure)
        ca = self.structure.ca
        shared = ca[~np.isnan(xyz[ca, 0])]
        if len(shared) < 3:
            raise InputError(
                f"{model.name} and {self.structure.name} have different sequences. Give models of the same protein."
            )
        shares, tm_score = best_fits(xyz[shared], self.structure.xyz[shared], len(ca))
        return Comparison(
            model=model.name,
            gdt_ts=float(100 * shares[1:].mean()),
            gdt_ha=float(100 * shares[:-1].mean()),
            rmsd=float(rmsd(xyz[shared], self.structure.xyz[shared])),
            lddt=self._lddt(xyz),
            tm_score=tm_score,
        )

    def _lddt(self, xyz: Floats) -> float:
        apart = _MISSING + 100.0 * np.arange(len(xyz))
        return _preserved(self._columns, np.where(np.isnan(xyz.T), apart, xyz.T).astype(np.float32, "C"), self._ends)

    @cached_property
    def _columns(self) -> Floats:
        return np.ascontiguousarray(self.structure.xyz.T, np.float32)

    @cached_property
    def _ends(self) -> Ints:
        """The first atom after each atom's residue."""
        return np.searchsorted(self.structure.residue_of, self.structure.residue_of, side="right")


@numba.njit(cache=True, fastmath=True, nogil=True, error_model="numpy")
def _preserved(reference: Floats, model: Floats, ends: Ints) -> float:
    """The share of distances between residues that stay within 0.5, 1, 2 and 4 Å."""
    kept = pairs = np.float64(0)
    one, zero = np.float32(1), np.float32(0)
    for i in range(len(ends)):
        x, y, z = reference[0, ends[i] :], reference[1, ends[i] :], reference[2, ends[i] :]
        u, v, w = model[0, ends[i] :], model[1, ends[i] :], model[2, ends[i] :]
        row_kept = row_pairs = zero
        for j in range(len(x)):
            true = np.sqrt(
                (x[j] - reference[0, i]) ** 2 + (y[j] - reference[1, i]) ** 2 + (z[j] - reference[2, i]) ** 2
            )
            error = abs(
                np.sqrt((u[j] - model[0, i]) ** 2 + (v[j] - model[1, i]) ** 2 + (w[j] - model[2, i]) ** 2) - true
            )
            near = one if true <= np.float32(_LDDT_RADIUS) else zero
            tight = (one if error <= np.float32(0.5) else zero) + (one if error <= one else zero)
            loose = (one if error <= np.float32(2) else zero) + (one if error <= np.float32(4) else zero)
            row_pairs += near
            row_kept += near * (tight + loose)
        kept += row_kept
        pairs += row_pairs
    return kept / max(4 * pairs, 1)
