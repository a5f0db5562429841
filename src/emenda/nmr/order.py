"""Order parameters: S² = (3·Σ⟨uᵢuⱼ⟩² - 1)/2, for a bond's direction u once frames are superposed."""

import numpy as np
from scipy.spatial.distance import cdist

from emenda.arrays import Floats
from emenda.nmr.alignment import TENSOR_SIZE, in_core_frame
from emenda.observables.kind import Backward, Differentiable, Expectations, Frames, Kind, Predictor
from emenda.observables.measurements import Measurement, UnusableError, grouped
from emenda.observables.settings import DataSettings
from emenda.observables.sites import Sites
from emenda.reweighting.observations import SquaredAverage
from emenda.structure.chemistry.templates import TEMPLATES
from emenda.structure.geometry.vectors import unit

_LIBRATION = (1.02 / 1.04) ** 6
"""What an amide's zero-point motion leaves of S², which no classical simulation has (Case 1999)."""
_ERROR = 0.05
_METHYLS = {
    "ALA": {"CB": 1},
    "ILE": {"CG2": 2, "CD1": 3},
    "LEU": {"CD1": 3, "CD2": 3},
    "MET": {"CE": 4},
    "THR": {"CG2": 2},
    "VAL": {"CG1": 2, "CG2": 2},
}
"""Each methyl's carbon, and how many bonds it lies from Cα."""
_SPINNING = 1 / 9
"""What a methyl's spinning leaves of its axis's S², for the C-H bonds."""


class OrderParameters(Predictor):
    """Of the bond from an atom to its one proton, or of a methyl group's axis. With no atom named, of N-H."""

    def __init__(self, sites: Sites, settings: DataSettings) -> None:
        super().__init__(sites, settings)
        self._bonds: list[list[int]] = []
        self._scales: list[float] = []
        self._core: set[int] = set()

    def reviewed(self, measurements: list[Measurement]) -> list[Measurement]:
        """With those of methyl groups for their axes. A list with hardly any over 1/9 is of the C-H bonds."""
        result = list(measurements)
        for rows in grouped(measurements, "file", "listing"):
            methyls = [row for row in rows if _methyl_depth(self.sites, measurements[row])]
            if len(methyls) >= 5 and np.quantile([measurements[row].value for row in methyls], 0.9) < 1.4 * _SPINNING:
                file = measurements[rows[0]].file
                self.notes.append(f"{file}: its methyls' S² are those of C-H bonds, and are multiplied by nine.")
                for row in methyls:
                    result[row] = result[row].times(1 / _SPINNING)
        return result

    def prepare(self, measurement: Measurement) -> None:
        [site] = measurement.sites
        residue = self.sites.residue(site)
        name = self.sites.structure.parent_names[residue]
        atom = "N" if site.atom in ("", "H") else site.atom
        if atom in _METHYLS.get(name, ()):
            partner = next(a if b == atom else b for a, b, _ in TEMPLATES[name].bonds if atom in (a, b))
        else:
            partner = "H" + atom[1:]
        ends = [self.sites.nuclei_in(residue, each) for each in (atom, partner)]
        if partner == atom or any(len(each) > 1 for each in ends):
            raise UnusableError("are order parameters of no single bond or methyl group")
        self._bonds.append([each[0].atom for each in ends])
        self._scales.append(_LIBRATION if atom[0] == "N" else 1)
        self._core.add(residue)

    def quantities(self, frames: Frames) -> Floats:
        x, y, z = np.moveaxis(unit(in_core_frame(self.sites, self._core, frames.xyz, np.array(self._bonds))[0]), 2, 0)
        root = 3**0.5
        harmonics = [1.5 * z * z - 0.5, root / 2 * (x * x - y * y), root * x * y, root * x * z, root * y * z]
        return np.stack(harmonics, axis=2).reshape(len(x), -1)

    def expectations(self, averages: Floats, weights: Floats) -> Expectations:
        basis = averages.reshape(len(averages), -1, TENSOR_SIZE) * np.sqrt(self._scales, dtype=averages.dtype)[:, None]
        return Expectations(np.zeros_like(basis[..., 0]), [SquaredAverage(np.arange(len(self._bonds)), basis)])

    def default_errors(self) -> list[float]:
        return [_ERROR] * len(self.measurements)


class ContactOrderParameters(OrderParameters):
    """From one structure, by how tightly an amide or a methyl group is packed.

    The models are those of Zhang and Brüschweiler (2002), and of Ming and Brüschweiler (2004).
    """

    def __init__(self, sites: Sites, settings: DataSettings) -> None:
        super().__init__(sites, settings)
        self._probes: list[tuple[int, int, int]] = []
        """A residue, and then a methyl's carbon and depth, or an amide's proton and 0."""

    def prepare(self, measurement: Measurement) -> None:
        [site] = measurement.sites
        residue, depth = self.sites.residue(site), _methyl_depth(self.sites, measurement)
        is_amide = site.atom in ("", "N", "H") and self.sites.structure.linked[residue - 1]
        if not depth and not (is_amide and "O" in self.sites.atoms_of[residue - 1]):
            raise UnusableError("are order parameters that need an ensemble")
        self._probes.append((residue, self.sites.nuclei_in(residue, site.atom if depth else "H")[0].atom, depth))

    def quantities(self, frames: Frames) -> Floats:
        predict = self.differentiable(frames.xyz[0])
        return np.array([predict(xyz)[0] for xyz in frames.xyz], frames.xyz.dtype)

    def differentiable(self, near: Floats) -> Differentiable:
        """S² is tanh(Σ a·exp(-r/reach)) less a constant, over the heavy atoms of other residues."""
        structure, (owners, atoms, sizes, reaches, skipped) = self.sites.structure, self._table()
        heavy = np.flatnonzero(structure.is_heavy)
        sizes = sizes[:, None] * (structure.residue_of[heavy] != skipped[:, :, None]).all(axis=1)
        constants = np.array([0.125 if depth else 0.1 for _, _, depth in self._probes])

        def predict(xyz: Floats) -> tuple[Floats, Backward]:
            distances = cdist(xyz[atoms], xyz[heavy])
            contacts = sizes * np.exp(-distances / reaches[:, None])
            packing = np.tanh(np.bincount(owners, contacts.sum(axis=1)))

            def backward(slopes: Floats, gradient: Floats) -> None:
                pulls = ((slopes * (1 - packing**2))[owners] / reaches)[:, None] * contacts / distances.clip(1e-9)
                np.add.at(gradient, atoms, pulls @ xyz[heavy] - pulls.sum(axis=1)[:, None] * xyz[atoms])
                gradient[heavy] += pulls.T @ xyz[atoms] - pulls.sum(axis=0)[:, None] * xyz[heavy]

            return packing - constants, backward

        return predict

    def _table(self) -> list[np.ndarray]:
        """For each atom whose contacts count: its measurement, itself, a, the reach, and two residues to skip."""
        rows = []
        for row, (residue, atom, depth) in enumerate(self._probes):
            if depth:  # the numbers are the two papers'
                rows.append((row, atom, 0.26 / depth**2.2, 3.4, (residue, residue)))
            else:
                plane, oxygen = (residue - 1, residue), self.sites.atoms_of[residue - 1]["O"]
                rows += [(row, oxygen, 2.656, 1.0, plane), (row, atom, 0.8 * 2.656, 1.0, plane)]
        return [np.array(column) for column in zip(*rows, strict=True)]

    def expectations(self, averages: Floats, weights: Floats) -> Expectations:
        return Expectations(averages, notes=["The order parameters of one structure are estimated from its packing."])

    def default_errors(self) -> list[float]:
        return [0.2 if depth else 0.1 for _, _, depth in self._probes]


def _methyl_depth(sites: Sites, measurement: Measurement) -> int:
    """0 for any other atom."""
    [site] = measurement.sites
    return _METHYLS.get(sites.structure.parent_names[sites.residue(site)], {}).get(site.atom, 0)


KINDS = [Kind("s2", "", OrderParameters, sites=1, for_one_model=ContactOrderParameters, is_local=True)]
