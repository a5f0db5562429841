"""Backbone J couplings."""

import numpy as np

from emenda.nmr.geometry import dihedrals
from emenda.nmr.karplus import KARPLUS_SETS, PHASES
from emenda.nmr.kinds import COUPLINGS
from emenda.nmr.measurements import Measurement, UnusableError
from emenda.nmr.models.base import Frames, Predictor
from emenda.nmr.molecule import Molecule

_ON_PSI = {"1j_n_ca": (1.70, -0.98, 9.51), "2j_n_ca": (-0.66, -1.52, 7.85)}
_HN_CA = np.array([[0.54, -0.20, 0.08], [-0.23, 0.07, 0.12], [0.07, -0.08, -0.14]], np.float32)
"""³J(HN,CA) is (1, cos φ, sin φ) · this · (1, cos ψ, sin ψ), with ψ of the residue before."""
_ERRORS = {
    "3j_hn_ha": 0.42,
    "3j_hn_cb": 0.25,
    "3j_hn_co": 0.31,
    "3j_ha_co": 0.38,
    "3j_co_co": 0.13,
    "3j_co_cb": 0.16,
    "3j_hn_ca": 0.10,
    "1j_n_ca": 0.59,
    "2j_n_ca": 0.50,
}


class ScalarCouplings(Predictor):
    def __init__(self, molecule: Molecule, karplus: str) -> None:
        super().__init__()
        self._molecule, self._karplus = molecule, KARPLUS_SETS[karplus] | _ON_PSI
        self._angles: list[tuple[int, ...]] = []
        self._psi_before: dict[int, tuple[int, ...]] = {}

    def prepare(self, measurement: Measurement) -> None:
        kind, residue = measurement.kind, self._molecule.find(measurement.sites[0])
        atoms = COUPLINGS[kind][:2]
        if ("H" in atoms and residue.is_called("PRO")) or ("CB" in atoms and residue.name == "GLY"):
            raise UnusableError("name an amide proton of proline or a CB of glycine (is the numbering right?)")
        psi_before = residue.previous.psi if residue.previous else None
        angle = {"1j_n_ca": residue.psi, "2j_n_ca": psi_before}.get(kind, residue.phi)
        if angle is None or (kind == "3j_hn_ca" and psi_before is None):
            raise UnusableError("need a dihedral past the end of a chain")
        if kind == "3j_hn_ca" and psi_before:
            self._psi_before[len(self._angles)] = psi_before
        self._angles.append(angle)

    def quantities(self, frames: Frames) -> np.ndarray:
        kinds = [each.kind for each in self.measurements]
        cos, sin = dihedrals(frames.xyz, np.array(self._angles)).swapaxes(0, 1)
        phase = np.radians([PHASES.get(kind, 0) for kind in kinds], dtype=np.float32)
        a, b, c = np.array([self._karplus.get(kind, (0, 0, 0)) for kind in kinds], np.float32).T
        shifted = cos * np.cos(phase) - sin * np.sin(phase)
        couplings = (a * shifted + b) * shifted + c
        if rows := list(self._psi_before):
            psi = dihedrals(frames.xyz, np.array(list(self._psi_before.values()))).swapaxes(0, 1)
            one = np.ones_like(psi[0])
            couplings[:, rows] = np.einsum("ifk,ij,jfk->fk", [one, cos[:, rows], sin[:, rows]], _HN_CA, [one, *psi])
        return couplings

    def default_errors(self) -> list[float]:
        return [_ERRORS[each.kind] for each in self.measurements]
