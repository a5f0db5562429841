"""Residual dipolar couplings: D = D_max·uᵀSu/r³, with one alignment tensor S for each medium."""

import numpy as np

from emenda.errors import InputError
from emenda.nmr.geometry import lengths, rotations_onto
from emenda.nmr.measurements import Measurement, UnusableError
from emenda.nmr.models.base import Expectations, Frames, Predictor, tenth_of_size
from emenda.nmr.nuclei import Nuclei, Nucleus

GYROMAGNETIC_RATIOS = {"H": 26.752e7, "C": 6.7283e7, "N": -2.7116e7, "F": 25.1815e7, "P": 10.8394e7}
"""In rad/(s T). Those of H, C and N are the ones that PALES's output implies."""
_MU0_HBAR = 1e-7 * 1.054571817e-34 * 1e30
"""μ₀ħ/4π, for lengths in Å."""
_TENSOR_SIZE = 5


def dipolar_constant(first: Nucleus, second: Nucleus) -> float:
    """μ₀ħ·γ₁γ₂/4π in rad Å³/s."""
    if not {first.element, second.element} <= GYROMAGNETIC_RATIOS.keys():
        raise UnusableError("involve a nucleus that has no spin of one half")
    if first.index == second.index:
        raise InputError("it couples an atom to itself.")
    return _MU0_HBAR * GYROMAGNETIC_RATIOS[first.element] * GYROMAGNETIC_RATIOS[second.element]


class DipolarCouplings(Predictor):
    """Frames are superposed on the Cα atoms of the residues that have couplings, which suits a folded protein."""

    def __init__(self, nuclei: Nuclei) -> None:
        super().__init__()
        self._nuclei = nuclei
        self._bonds: dict[tuple[int, int], int] = {}
        self._terms: list[list[int]] = []
        self._constants: list[float] = []
        self._types: list[tuple[str, ...]] = []
        self._core: set[int] = set()

    def prepare(self, measurement: Measurement) -> None:
        first, second = map(self._nuclei.find, measurement.sites)
        if len(first) * len(second) > 2:
            raise UnusableError("are RDCs of methyl groups, whose conventions differ")
        self._constants.append(dipolar_constant(first[0], second[0]) / np.pi)
        # A methylene's entry is the sum of its two couplings.
        pairs = [(min(a.index, b.index), max(a.index, b.index)) for a in first for b in second]
        self._terms.append([self._bonds.setdefault(pair, len(self._bonds)) for pair in pairs])
        self._types.append(tuple(sorted(site.atom.rstrip("#*%123") for site in measurement.sites)))
        for site in measurement.sites:
            atoms = self._nuclei.molecule.find(site).atoms
            self._core.add(atoms.get("CA", min(atoms.values())))

    def quantities(self, frames: Frames) -> np.ndarray:
        molecule, (start, end) = self._nuclei.molecule, np.array(list(self._bonds)).T
        core = sorted(self._core) if len(self._core) > 5 else slice(len(molecule.reference))
        rotations = rotations_onto(molecule.reference[core], frames.xyz[:, core]).astype(frames.xyz.dtype)
        bonds = (frames.xyz[:, end] - frames.xyz[:, start]) @ rotations
        x, y, z = np.moveaxis(bonds, 2, 0) / lengths(bonds) ** 2.5
        return np.stack([y * y - x * x, z * z - x * x, 2 * x * y, 2 * x * z, 2 * y * z], axis=2).reshape(len(x), -1)

    def expectations(self, averages: np.ndarray, weights: np.ndarray) -> Expectations:
        bonds = averages.reshape(len(averages), -1, _TENSOR_SIZE)
        result = Expectations(np.zeros((len(averages), len(self.measurements))))
        for rows in self.groups("file", "medium"):
            first = self.measurements[rows[0]]
            where = first.file + f", medium {first.medium}" * bool(first.medium)
            basis = np.stack([bonds[:, self._terms[row]].sum(axis=1) for row in rows], axis=1)
            factors, convention = self._convention(rows, np.tensordot(weights, basis, 1))
            result.fitted.append((rows, basis * factors[:, None]))
            if convention:
                result.notes.append(f"{where}: the couplings fit far better if {convention}, and are read so.")
        return result

    def default_errors(self) -> list[float]:
        errors = np.zeros(len(self.measurements))
        for rows in self.groups("file", "medium"):
            for bond_type in {self._types[row] for row in rows}:
                alike = [row for row in rows if self._types[row] == bond_type]
                errors[alike] = tenth_of_size(np.array([self.measurements[row].value for row in alike]))
        return list(errors)

    def _convention(self, rows: np.ndarray, design: np.ndarray) -> tuple[np.ndarray, str]:
        """The factor of each coupling. Files do not say how they sign and scale bond types against each other."""
        constants = np.array(self._constants)[rows]
        reference = self._nuclei.completed(self._nuclei.molecule.reference[None])[0]
        start, end = np.array(list(self._bonds))[[self._terms[row][0] for row in rows]].T
        cubes = lengths(reference[end] - reference[start]) ** 3
        types = [self._types[row] for row in rows]
        typical = {each: np.median(cubes[[other == each for other in types]]) for each in set(types)}
        conventions = {
            "": np.abs(constants),  # as PALES and DC have it
            "they carry the sign of ¹⁵N's gyromagnetic ratio": constants,
            "they are all scaled to the N-H coupling": np.array([typical[each] for each in types]),
        }
        measured = np.array([self.measurements[row].value for row in rows])
        weight = 1 / np.array(self.default_errors())[rows]

        def misfit(name: str) -> float:
            weighted = design * (conventions[name] * weight)[:, None]
            residuals = weighted @ np.linalg.lstsq(weighted, measured * weight)[0] - measured * weight
            return np.sum(residuals**2) * (2 if name else 1)

        best = min(conventions, key=misfit) if len(rows) > 3 * _TENSOR_SIZE else ""
        return conventions[best], best
