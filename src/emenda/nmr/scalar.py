"""J couplings: of the backbone, of side chains and of nucleotides."""

from functools import cached_property

import numpy as np

from emenda.arrays import Floats, Ints
from emenda.nmr.karplus import IN_NUCLEOTIDES, KARPLUS_SETS, ON_CHI1, ON_PSI, PHASES
from emenda.observables.kind import Backward, Differentiable, Frames, Kind, Predictor
from emenda.observables.measurements import Measurement, UnusableError
from emenda.observables.settings import DataSettings
from emenda.observables.sites import Sites
from emenda.structure.geometry.backbone import phi_and_psi
from emenda.structure.geometry.frames import dihedrals
from emenda.structure.geometry.gradients import add_dihedral_gradient

_ON_BACKBONE = {
    "3j_hn_ha": ("H", "HA", 0),
    "3j_hn_cb": ("H", "CB", 0),
    "3j_hn_co": ("H", "C", 0),
    "3j_ha_co": ("HA", "C", -1),
    "3j_co_co": ("C", "C", -1),
    "3j_co_cb": ("CB", "C", -1),
    "3j_hn_ca": ("H", "CA", -1),
    "1j_n_ca": ("N", "CA", 0),
    "2j_n_ca": ("N", "CA", -1),
}
_IN_SIDE_CHAINS = {
    "3j_ha_hb": ("HA", "HB", 0),
    "3j_ha_hb2": ("HA", "HB2", 0),
    "3j_ha_hb3": ("HA", "HB3", 0),
    "3j_co_cg1": ("C", "CG1", 0),
    "3j_co_cg2": ("C", "CG2", 0),
    "3j_n_cg1": ("N", "CG1", 0),
    "3j_n_cg2": ("N", "CG2", 0),
}
_IN_NUCLEOTIDES = {
    kind: (atoms.split()[0], atoms.split()[3].lstrip("+"), atoms.count("+"))
    for kind, (atoms, _) in IN_NUCLEOTIDES.items()
}
COUPLINGS = _ON_BACKBONE | _IN_SIDE_CHAINS | _IN_NUCLEOTIDES
"""An atom of the residue, its partner, and the partner's place in the sequence relative to it."""

_GAMMA_ATOMS = ("CG", "CG1", "OG", "OG1", "SG")
_HN_CA = np.array([[0.54, -0.20, 0.08], [-0.23, 0.07, 0.12], [0.07, -0.08, -0.14]], np.float32)
"""³J(HN,CA) is (1, cos φ, sin φ) · this · (1, cos ψ, sin ψ), with ψ of the residue before."""
_NUDGE = 1e-4  # radians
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
    **{kind: 1.0 if "ha" in kind else 0.25 for kind in _IN_SIDE_CHAINS},
    **dict.fromkeys(_IN_NUCLEOTIDES, 1.5),
}


class ScalarCouplings(Predictor):
    """Karplus's curve on one dihedral, but for ³J(HN,CA), which depends on two."""

    def __init__(self, sites: Sites, settings: DataSettings) -> None:
        super().__init__(sites, settings)
        self._karplus = KARPLUS_SETS.get(settings.karplus, KARPLUS_SETS["vogeli2007"]) | ON_PSI
        self._phi, self._psi = phi_and_psi(sites.structure)
        self._angles: list[Ints] = []
        self._coefficients: list[tuple[float, ...]] = []
        """A, B, C and the phase."""
        self._psi_before: dict[int, Ints] = {}
        """For the row of each ³J(HN,CA), the atoms of its second dihedral."""

    def prepare(self, measurement: Measurement) -> None:
        kind, residue = measurement.kind.name, self.sites.residue(measurement.sites[0])
        if kind in IN_NUCLEOTIDES:
            angle, coefficients = self._in_nucleotide(kind, residue), (*IN_NUCLEOTIDES[kind][1], 0)
        elif kind in ON_CHI1:
            angle, coefficients = self._on_chi1(kind, residue)
        else:
            angle = self._on_backbone(kind, residue)
            coefficients = (*self._karplus.get(kind, (0, 0, 0)), PHASES.get(kind, 0))  # ³J(HN,CA) has `_HN_CA`
        if measurement.karplus and (self.settings.karplus == "auto" or kind not in PHASES):
            coefficients = (*measurement.karplus[:3], coefficients[3] + measurement.karplus[3])
            self.notes.append(f"{measurement.file}: its couplings use its own Karplus coefficients.")
        self._angles.append(angle)
        self._coefficients.append(coefficients)

    def quantities(self, frames: Frames) -> Floats:
        return self._couplings(*dihedrals(frames.xyz, self._quartets).swapaxes(0, 1))

    def differentiable(self, near: Floats) -> Differentiable:
        count = len(self.measurements)
        owners = np.array([*range(count), *self._psi_before])
        # A coupling has at most two angles, so two pairs of differences give all the slopes.
        nudges = np.zeros((5, len(owners)))  # none; the first angles up and down; the second ones up and down
        nudges[1, :count], nudges[2, :count] = _NUDGE, -_NUDGE
        nudges[3, count:], nudges[4, count:] = _NUDGE, -_NUDGE
        turns = np.exp(1j * nudges)

        def predict(xyz: Floats) -> tuple[Floats, Backward]:
            cos, sin = dihedrals(xyz[None], self._quartets)[0]
            turned = (cos + 1j * sin) * turns
            couplings = self._couplings(turned.real, turned.imag)

            def backward(slopes: Floats, gradient: Floats) -> None:
                changes = np.append(couplings[1] - couplings[2], (couplings[3] - couplings[4])[owners[count:]])
                add_dihedral_gradient(xyz, self._quartets, slopes[owners] * changes / (2 * _NUDGE), gradient)

            return couplings[0], backward

        return predict

    def _couplings(self, cos: Floats, sin: Floats) -> Floats:
        """(frames, measurements), from the cosines and sines of `_quartets`."""
        count, (a, b, c, phase) = len(self.measurements), self._table
        shifted = cos[:, :count] * np.cos(phase) - sin[:, :count] * np.sin(phase)
        couplings = (a * shifted + b) * shifted + c
        if rows := list(self._psi_before):
            one = np.ones_like(cos[:, count:])
            phi, psi = [one, cos[:, rows], sin[:, rows]], [one, cos[:, count:], sin[:, count:]]
            couplings[:, rows] = np.einsum("ifk,ij,jfk->fk", phi, _HN_CA, psi)
        return couplings

    @cached_property
    def _quartets(self) -> Ints:
        """Each measurement's dihedral, and then the second ones of those that have two."""
        return np.array([*self._angles, *self._psi_before.values()])

    @cached_property
    def _table(self) -> Floats:
        """(4, measurements) A, B, C and the phase in radians."""
        return (np.array(self._coefficients) * [1, 1, 1, np.pi / 180]).T.astype(np.float32)

    def default_errors(self) -> list[float]:
        return [_ERRORS[each.kind.name] for each in self.measurements]

    def _on_backbone(self, kind: str, residue: int) -> Ints:
        atoms, is_called = COUPLINGS[kind][:2], self.sites.is_called
        if ("H" in atoms and is_called(residue, "PRO")) or ("CB" in atoms and is_called(residue, "GLY")):
            raise UnusableError("name an amide proton of proline or a CB of glycine (is the numbering right?)")
        psi_before = self._psi[residue - 1] if self.sites.structure.linked[residue - 1] else np.full(4, -1)
        angle = {"1j_n_ca": self._psi[residue], "2j_n_ca": psi_before}.get(kind, self._phi[residue])
        if angle[0] < 0 or (kind == "3j_hn_ca" and psi_before[0] < 0):
            raise UnusableError("need a dihedral past the end of a chain")
        if kind == "3j_hn_ca":
            self._psi_before[len(self._angles)] = psi_before
        return angle

    def _on_chi1(self, kind: str, residue: int) -> tuple[Ints, tuple[float, ...]]:
        atoms, name = self.sites.atoms_of[residue], self.sites.structure.parent_names[residue]
        if name not in ON_CHI1[kind]:
            raise UnusableError("are side-chain couplings with no Karplus curve for their residue")
        quartet = ["N", "CA", "CB", next((each for each in _GAMMA_ATOMS if each in atoms), "CG")]
        if not atoms.keys() >= set(quartet):
            raise UnusableError(f"name atoms that {self.sites.structure.name} lacks")
        return np.array([atoms[each] for each in quartet]), ON_CHI1[kind][name]

    def _in_nucleotide(self, kind: str, residue: int) -> Ints:
        names = IN_NUCLEOTIDES[kind][0].split()
        if "+P" in names and not self.sites.structure.linked[residue]:
            raise UnusableError("need a dihedral past the end of a chain")
        return np.array([self.sites.nuclei_in(residue + name.count("+"), name.lstrip("+"))[0].atom for name in names])


KINDS = [Kind(name, "Hz", ScalarCouplings, sites=1, family="j", is_local=True) for name in COUPLINGS]
