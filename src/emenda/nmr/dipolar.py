"""Residual dipolar couplings: D = D_max·⟨uᵀSu/r³⟩, with one alignment tensor S for each medium, or local ones."""

from collections import Counter
from dataclasses import replace

import numpy as np

from emenda.arrays import Floats, Ints
from emenda.nmr.alignment import (
    TENSOR_SIZE,
    core_rotations,
    dipolar_slopes,
    dipolar_terms,
    in_core_frame,
    local_couplings,
    window_of,
)
from emenda.nmr.media import Coupling, conventions, media, runs, too_large, typical_sizes
from emenda.observables.kind import Backward, Differentiable, Expectations, Frames, Kind, Predictor
from emenda.observables.measurements import Measurement, UnusableError, grouped
from emenda.observables.settings import DataSettings
from emenda.observables.sites import Nucleus, Sites
from emenda.reweighting.observations import Calibration
from emenda.structure.geometry.gradients import add_vector_gradient
from emenda.structure.geometry.vectors import lengths

GYROMAGNETIC_RATIOS = {"H": 26.752e7, "C": 6.7283e7, "N": -2.7116e7, "F": 25.1815e7, "P": 10.8394e7}
"""In rad/(s T). Those of H, C and N are the ones that PALES's output implies."""
_MU0_HBAR = 1e-7 * 1.054571817e-34 * 1e30
"""μ₀ħ/4π, for lengths in Å."""
_MODEL_Q = 0.1
"""The Q factor that the forward model's own error would give."""
_DISORDERED = 0.45
"""A chain has no one tensor if its frames differ from the first by more than this share of its radius of gyration."""
_FEWEST_DISORDERED = 15
_METHYL = "are RDCs of methyl groups, whose conventions differ"


def dipolar_constant(first: Nucleus, second: Nucleus) -> float:
    """μ₀ħ·γ₁γ₂/4π in rad Å³/s."""
    if not {first.element, second.element} <= GYROMAGNETIC_RATIOS.keys():
        raise UnusableError("involve a nucleus that has no spin of one half")
    if first.atom == second.atom:
        raise UnusableError("couple an atom to itself")
    return _MU0_HBAR * GYROMAGNETIC_RATIOS[first.element] * GYROMAGNETIC_RATIOS[second.element]


class DipolarCouplings(Predictor):
    """A frame's quantities are five terms for each coupling, its locally aligned value and how far the frame strays."""

    def __init__(self, sites: Sites, settings: DataSettings) -> None:
        super().__init__(sites, settings)
        self._found: dict[Measurement, Coupling | UnusableError] = {}
        self._couplings: list[Coupling] = []
        self._core: set[int] = set()
        """The measured residues, on which frames are superposed."""
        self._bonds: list[tuple[int, int]] = []
        self._windows: list[list[int]] = []
        self._starts: list[int] = []
        """Each coupling's first bond."""

    def reviewed(self, measurements: list[Measurement]) -> list[Measurement]:
        """With a name of its own for each medium."""
        found = self._matched(measurements)
        renamed: dict[Measurement, Measurement] = {}
        used = Counter[str]()
        all_media = media([each for each in found.values() if isinstance(each, Coupling)])
        sharing = Counter(medium[0].measurement.medium for medium in all_media)
        for medium in all_media:
            name = medium[0].measurement.medium
            used[name] += 1
            if sharing[name] > 1:
                name = f"{name}.{used[name]}" if name else f"set {used[name]}"
            renamed |= {each.measurement: replace(each.measurement, medium=name) for each in medium}
            found |= self._odd_ones(medium)
            if sharing[medium[0].measurement.medium] > 1 or len({each.measurement.file for each in medium}) > 1:
                self.notes.append(f"RDCs in one medium{f' ({name})' if name else ''}: {_places(medium)}.")
        self._found = {renamed.get(measurement, measurement): each for measurement, each in found.items()}
        return [renamed.get(each, each) for each in measurements]

    def prepare(self, measurement: Measurement) -> None:
        coupling = self._found[measurement]
        if isinstance(coupling, UnusableError):
            raise coupling
        residues = [self.sites.residue(site) for site in measurement.sites]
        self._couplings.append(coupling)
        self._starts.append(len(self._bonds))
        self._bonds += coupling.bonds
        self._windows += [window_of(self.sites, max(residues))] * len(coupling.bonds)
        self._core.update(residues)

    def quantities(self, frames: Frames) -> Floats:
        bonds, places = np.unique(self._bonds, axis=0, return_inverse=True)
        windows = np.empty((len(bonds), len(self._windows[0])), int)
        windows[places] = self._windows
        vectors, spread = in_core_frame(self.sites, self._core, frames.xyz, bonds)
        local = local_couplings(np.ascontiguousarray(frames.xyz, np.float32), bonds, windows)
        return np.hstack([dipolar_terms(vectors).reshape(len(vectors), -1), local, spread[:, None]])

    def expectations(self, averages: Floats, weights: Floats) -> Expectations:
        places = np.unique(self._bonds, axis=0, return_inverse=True)[1]
        terms, local, spread = np.hsplit(averages, [TENSOR_SIZE * (places.max() + 1), -1])
        is_local = self._is_local(float(weights @ spread[:, 0]))
        by_bond = local[..., None] if is_local else terms.reshape(len(averages), -1, TENSOR_SIZE)
        bonds_of = np.split(places, self._starts[1:])
        tensors, notes = [], ["RDCs are aligned locally, as suits a disordered chain."] if is_local else []
        for rows in self.fitted_rows():
            basis = np.stack([by_bond[:, bonds_of[row]].sum(axis=1) for row in rows], axis=1)
            factors, found = conventions([self._couplings[row] for row in rows], np.tensordot(weights, basis, 1))
            tensors.append(Calibration(rows, basis * factors[:, None].astype(basis.dtype)))
            if found:
                first = self.measurements[rows[0]]
                where = f"{first.file}, medium {first.medium}" if first.medium else first.file
                notes.append(f"{where}: these fit far better, and are read, as {'; '.join(found)}.")
        return Expectations(np.zeros((len(averages), len(self.measurements)), averages.dtype), tensors, notes)

    def fitted_rows(self) -> list[Ints]:
        return grouped(self.measurements, "medium")

    def differentiable(self, near: Floats) -> Differentiable | None:
        """With a tensor for each medium. Local alignment describes an ensemble, and moves no single model."""
        if self.settings.alignment == "local":
            return None
        bonds, starts = np.array(self._bonds), np.array(self._starts)
        counts, rotation = np.diff(starts, append=len(bonds)), core_rotations(self.sites, self._core, near[None])[0][0]

        def vectors_of(xyz: Floats) -> Floats:
            return (xyz[bonds[:, 1]] - xyz[bonds[:, 0]]) @ rotation

        factors, present = np.empty((len(starts), 1)), np.add.reduceat(dipolar_terms(vectors_of(near)), starts)
        for rows in self.fitted_rows():
            factors[rows, 0] = conventions([self._couplings[row] for row in rows], present[rows])[0]

        def predict(xyz: Floats) -> tuple[Floats, Backward]:
            vectors = vectors_of(xyz)
            terms = dipolar_terms(vectors)

            def backward(slopes: Floats, gradient: Floats) -> None:
                by_vector = dipolar_slopes(vectors, terms, np.repeat(factors * slopes, counts, axis=0))
                add_vector_gradient(bonds, by_vector @ rotation.T, gradient)

            return factors * np.add.reduceat(terms, starts), backward

        return predict

    def default_errors(self) -> list[float]:
        errors = np.zeros(len(self.measurements))
        for rows in grouped(self.measurements, "medium"):
            errors[rows] = _MODEL_Q * typical_sizes([self._couplings[row] for row in rows])
        return list(errors)

    def least_errors(self) -> list[float]:
        """A file's errors also weigh its types of bond against each other. That balance is kept, within reason."""
        own, stated = np.array(self.default_errors()), np.array([each.error or 0 for each in self.measurements])
        least, types = own.copy(), np.array([each.bond_type for each in self._couplings])
        for rows in grouped(self.measurements, "medium"):
            if len(rows := rows[stated[rows] > 0]):
                usual = {name: np.median(stated[rows[types[rows] == name]]) for name in set(types[rows])}
                balance = np.array([usual[name] for name in types[rows]])
                least[rows] = np.maximum(balance * np.median(own[rows] / balance), own[rows] / 4)
        return list(least)

    def _is_local(self, spread: float) -> bool:
        if self.settings.alignment != "auto":
            return self.settings.alignment == "local"
        return spread > _DISORDERED**2 and len(self.sites.structure.amino_acids) >= _FEWEST_DISORDERED

    def _matched(self, measurements: list[Measurement]) -> dict[Measurement, Coupling | UnusableError]:
        found: dict[Measurement, Coupling | UnusableError] = {}
        nuclei, methyls = {}, {each for run in runs(measurements) for each in self._methyl_axes(run)}
        for measurement in measurements:
            try:
                first, second = map(self.sites.nuclei, measurement.sites)
                if len(first) * len(second) > 2 or measurement in methyls:
                    raise UnusableError(_METHYL)
                nuclei[measurement] = first, second, abs(dipolar_constant(first[0], second[0])) / np.pi
            except UnusableError as reason:
                found[measurement] = reason
        xyz = self.sites.completed(self.sites.structure.xyz[None])[0]
        for measurement, (first, second, constant) in nuclei.items():
            bonds = tuple((min(a.atom, b.atom), max(a.atom, b.atom)) for a in first for b in second)
            vectors = np.array([xyz[end] - xyz[start] for start, end in bonds])
            bond_type = "-".join(sorted(site.atom.rstrip("#*%123") for site in measurement.sites))
            bond_type += " sum" if len(bonds) > 1 else ""
            length, terms = float(lengths(vectors)[0]), dipolar_terms(vectors).sum(axis=0)
            found[measurement] = Coupling(measurement, bonds, bond_type, constant, length, terms)
        return {each: found[each] for each in measurements}

    def _methyl_axes(self, run: list[Measurement]) -> list[Measurement]:
        """Files list a methyl's scaled C-H coupling under its C-C axis. Alanine's is told by the company it keeps."""
        axes, alanines, has_true_ones = [], [], False
        for each in run:
            atoms, residue = {site.atom for site in each.sites}, self.sites.residue(each.sites[0])
            if atoms == {"CA", "CB"} and self.sites.is_called(residue, "ALA"):
                alanines.append(each)
            elif atoms == {"CA", "CB"}:
                has_true_ones = True
            elif residue in self.sites.structure.amino_acids and all(
                atom[0] in "CS" and atom[1:] not in ("", "A") for atom in atoms
            ):
                axes.append(each)
        return axes + alanines if axes and not has_true_ones else axes

    def _odd_ones(self, medium: list[Coupling]) -> dict[Measurement, UnusableError]:
        odd = {medium[place].measurement: "are far larger than their medium allows" for place in too_large(medium)}
        if len(medium) - len(odd) <= TENSOR_SIZE:
            reason = f"are in a medium with fewer than the {TENSOR_SIZE + 1} that a fit to rdc needs"
            odd = {each.measurement: reason for each in medium}
        return {measurement: UnusableError(reason) for measurement, reason in odd.items()}


class FoldedDipolarCouplings(DipolarCouplings):
    """A lone model has one tensor for each medium, however unlike the first model it is."""

    def _is_local(self, spread: float) -> bool:
        return self.settings.alignment == "local"


def _places(medium: list[Coupling]) -> str:
    lines: dict[str, list[int]] = {}
    for each in medium:
        lines.setdefault(each.measurement.file, []).append(each.measurement.line)
    return ", and ".join(f"{len(own)} in {file} from line {min(own)}" for file, own in lines.items())


KINDS = [
    Kind(
        "rdc",
        "Hz",
        DipolarCouplings,
        sites=2,
        needs_atoms=True,
        for_one_model=FoldedDipolarCouplings,
        has_q_factor=True,
    )
]
