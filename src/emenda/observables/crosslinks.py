"""Cross-links, as upper bounds on the distance between two residues."""

from collections.abc import Collection
from dataclasses import replace
from functools import partial

import numpy as np

from emenda.arrays import Floats
from emenda.errors import InputError
from emenda.observables.kind import Backward, Differentiable, Frames, Kind, Predictor
from emenda.observables.measurements import Measurement, Site, UnusableError
from emenda.observables.settings import DataSettings
from emenda.observables.sites import Sites
from emenda.structure.geometry.gradients import add_inverse_sixth_gradient
from emenda.structure.geometry.vectors import lengths, measure

USUAL_LIMIT = 30.0
"""In Å between Cα atoms, for DSS and BS3."""
_ON_LYSINE, _LYSINES, _UNMODELLED = 0.85, 0.07, 0.3
"""The shares of linked residues that are lysines, of all residues that are, and of linked ones that a model lacks."""
_LEAST_ODDS = 100


class CrossLinks(Predictor):
    """Between the nearest copies of the two residues, at Cα unless an atom is named.

    A link shows if some of the ensemble is within reach, so frames are averaged as r⁻⁶, like an NOE's.
    """

    finds_own_sites = True

    def __init__(self, sites: Sites, settings: DataSettings) -> None:
        super().__init__(sites, settings)
        structure = sites.structure
        self._entities = [each.copies for each in structure.entities if each.kind == "protein"]
        self._residues: dict[str, dict[int, list[int]]] = {}
        """For each name of a chain or a protein, its residues of each number."""
        self._pairs: list[tuple[int, int]] = []
        self._starts: list[int] = []

    def reviewed(self, measurements: list[Measurement]) -> list[Measurement]:
        """Work out which chains each protein is."""
        linked: dict[str, set[int]] = {}
        for each in measurements:
            for site in (site for sites in each.assignments for site in sites):
                linked.setdefault(site.chain, set()).add(site.number)
        residues, chosen, file = self.sites.structure.residues, [], measurements[0].file
        if "" in linked and len(self._entities) > 1:
            raise InputError(f"{file} names no chains, but {self.sites.structure.name} has several proteins. Add them.")
        for name, numbers in linked.items():
            copies = self._copies(name, numbers, is_alone=len(linked) == 1)
            self._residues[name] = _by_number(self.sites, copies)
            if copies and name not in ("", *self.sites.chains):
                chosen.append(f"{name} is {'/'.join(residues[each[0]].chain for each in copies)}")
        if chosen:
            self.notes.append(f"{file}: by where the lysines lie, {', '.join(chosen)}.")
        if unknown := [name for name, found in self._residues.items() if not found]:
            example = f"crosslink,{unknown[0].split('|')[-1]}=CHAIN:FILE"
            self.notes.append(f"{file}: no chain is known for {', '.join(unknown)}. To give one, write {example}")
        return [replace(each, label=each.label or _label(each)) for each in measurements]

    def prepare(self, measurement: Measurement) -> None:
        if not any(all(self._residues[site.chain] for site in sites) for sites in measurement.assignments):
            raise UnusableError("join proteins with no known chain")
        ends = [[self._atoms(site) for site in sites] for sites in measurement.assignments]
        pairs = [(a, b) for first, second in ends for a in first for b in second]
        if not pairs:
            raise UnusableError(f"name residues that {self.sites.structure.name} lacks")
        if all(a == b for a, b in pairs):
            raise UnusableError("join a residue to itself")
        self._starts.append(len(self._pairs))
        self._pairs += [(a, b) for a, b in pairs if a != b]

    def quantities(self, frames: Frames) -> Floats:
        first, second = np.array(self._pairs).T
        return np.minimum.reduceat(lengths(frames.xyz[:, first] - frames.xyz[:, second]), self._starts, axis=1) ** -6

    def differentiable(self, near: Floats) -> Differentiable:
        """Each link stays with the copies that are nearest in `near`."""
        copies = np.split(np.array(self._pairs), self._starts[1:])
        pairs = np.array([each[measure(near, each).argmin()] for each in copies])

        def predict(xyz: Floats) -> tuple[Floats, Backward]:
            return measure(xyz, pairs) ** -6, partial(add_inverse_sixth_gradient, xyz, pairs)

        return predict

    def _atoms(self, site: Site) -> list[int]:
        atoms = []
        for residue in self._residues[site.chain].get(site.number, []):
            if not self.sites.is_called(residue, site.residue):
                there = self.sites.structure.residues[residue].name
                raise InputError(f"residue {site.number} is {site.residue} here, but {there} in the molecule.")
            is_glycine = site.atom == "CB" and self.sites.is_called(residue, "GLY")
            atoms.append(self.sites.nuclei_in(residue, "CA" if is_glycine else site.atom or "CA")[0].atom)
        return atoms

    def _copies(self, name: str, numbers: Collection[int], is_alone: bool) -> tuple[np.ndarray, ...]:
        """The residues of each chain that a name may stand for: the chain so named, and those like it."""
        residues = self.sites.structure.residues
        for copies in self._entities:
            if any(residues[each[0]].chain == name for each in copies) or (is_alone and len(self._entities) == 1):
                return copies
        odds = [self._log_odds(numbers, _by_number(self.sites, copies)) for copies in self._entities]
        for place, copies in enumerate(self._entities):
            rivals = [0.0, *odds[:place], *odds[place + 1 :]]  # the first is a protein that the structure lacks
            if odds[place] - max(rivals) > np.log(_LEAST_ODDS):
                return copies
        return ()

    def _log_odds(self, numbers: Collection[int], residues: dict[int, list[int]]) -> float:
        """That these linked residues are of this protein, and not of one that the structure lacks."""
        found = [self.sites.is_called(residues[each][0], "LYS") for each in numbers if each in residues]
        hits, misses, absent = sum(found), len(found) - sum(found), len(numbers) - len(found)
        return float(
            np.log([_ON_LYSINE / _LYSINES, (1 - _ON_LYSINE) / (1 - _LYSINES), _UNMODELLED]) @ [hits, misses, absent]
        )


def _by_number(sites: Sites, copies: tuple[np.ndarray, ...]) -> dict[int, list[int]]:
    found: dict[int, list[int]] = {}
    for residue in (int(residue) for chain in copies for residue in chain if "CA" in sites.atoms_of[residue]):
        found.setdefault(sites.structure.residues[residue].number, []).append(residue)
    return found


def _label(measurement: Measurement) -> str:
    return " - ".join(f"{site.chain.split('|')[-1]}:{site.number}".lstrip(":") for site in measurement.sites)


KINDS = [
    Kind(
        "crosslink",
        "Å",
        CrossLinks,
        sites=2,
        power=-6,
        bound=1,
        relative_error=0.1,
        family="crosslink",
        has_false_ones=True,
    )
]
