"""From candidates to the models, summary and report that a refinement leaves."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path

import numpy as np

from emenda import __version__
from emenda.arrays import Flags, Floats
from emenda.consensus.interfaces import interfaces, with_poses_judged
from emenda.guides.guide import Guidance
from emenda.results.maps import MapFit
from emenda.results.refinement import DataFit, Model, Results
from emenda.runs.atomic import write_arrays
from emenda.runs.progress import note, progress
from emenda.selection.blind import MODEL_COUNT, Candidate
from emenda.selection.differences import difference
from emenda.simulation.relaxation import Relaxer
from emenda.structure.geometry.vectors import core_superposed, rmsd
from emenda.structure.model import Structure
from emenda.structure.writing import fits_pdb
from emenda.workflows.refine.folder import Setup
from emenda.workflows.refine.model_files import remove_model, write_ranked_model, write_residue_table
from emenda.workflows.refine.native import Native
from emenda.workflows.refine.results import SUMMARY, Refinement
from emenda.workflows.refine.settings import SelectionSettings

_SHORTENED = "Some names or numbers are shortened to fit PDB's columns. The .cif files have them whole."
_LIBRARIES = ("openmm", "numpy", "scipy", "numba")


@dataclass(frozen=True, eq=False)
class Finisher:
    """The last stages, which every protocol and `select` share."""

    folder: Path
    settings: SelectionSettings
    guidance: Guidance
    relax: Relaxer
    fixed: Flags | None
    native: Native | None

    def relaxed(self, candidates: list[Candidate]) -> list[Candidate]:
        """At most five, without any alternative that cannot be given sound geometry.

        A backbone that an experiment has placed is held firmly.
        """
        done: list[Candidate] = []
        with progress("Relaxing the models", min(len(candidates), MODEL_COUNT)) as bar:
            for candidate in candidates[:MODEL_COUNT]:
                xyz = self.relax(self._with_fixed_atoms(candidate.xyz), candidate.is_fitted, self.fixed).round(3)
                if not done or self._fault_count(xyz) <= self._fault_count(done[0].xyz):
                    done.append(replace(candidate, xyz=xyz))
                bar.advance()
        return done

    def finish(
        self, setup: Setup, results: Results, relaxed: list[Candidate], frames: Floats | None = None
    ) -> Refinement:
        """Write the models, and complete `results`. `frames` are (F, N, 3), if any were sampled."""
        from emenda.report.refine.page import write_report  # matplotlib is slow to import

        start, structures = setup.given, [setup.given.moved(candidate.xyz) for candidate in relaxed]
        models = [self._write(rank, candidate, relaxed[0], setup) for rank, candidate in enumerate(relaxed, 1)]
        stale = [f"model_{rank}{end}" for rank in range(len(models) + 1, MODEL_COUNT + 1) for end in ("", "_trimmed")]
        for stem in [*stale, "native_superposed"]:
            remove_model(self.folder, stem)
        fits = self.guidance.fits(start.xyz, structures[0].xyz)
        results = results.changed(
            settings=results.settings | self.settings.as_json(),
            versions={"emenda": __version__} | {name: version(name) for name in _LIBRARIES},
            start=results.start.changed(goap=self._goap(start)),
            models=models,
            notes=[*dict.fromkeys([*results.notes, *self.guidance.notes])] + ([] if fits_pdb(start) else [_SHORTENED]),
            map=next((fit for fit in fits if isinstance(fit, MapFit)), None),
            data=[fit for fit in fits if isinstance(fit, DataFit)],
            native=self.native and self.native.compare(start, structures, frames, self.folder),
            warnings=[
                *results.warnings,
                *(results.placement.doubts() if results.placement else ()),
                *_warnings(models),
            ],
        )
        results.write(self.folder / SUMMARY)
        write_residue_table(self.folder, start, results)
        if setup.density and setup.folder != self.folder:
            write_arrays(self.folder / "map.npz", **vars(setup.density))  # for the report of `select`
        write_report(self.folder, results)
        for warning in results.warnings:
            note(f"warning: {warning}")
        return Refinement(self.folder, results)

    def _write(self, rank: int, candidate: Candidate, best: Candidate, setup: Setup) -> Model:
        start, xyz, settings = setup.given, candidate.xyz, self.settings
        model, known = start.moved(xyz), setup.members.confidence(start, xyz)
        contacts = [] if known is None else interfaces(start, xyz, setup.members, known)
        if known is not None and len(setup.members.traces) > 1:
            known = with_poses_judged(start, known, contacts)
        known = self.guidance.confidence(model, known)
        confidence = np.zeros(len(start.residues)) if known is None else known.round(2)
        others = np.setdiff1d(np.arange(len(start.residues)), start.amino_acids)
        return Model(
            file=write_ranked_model(model, self.folder, rank, known, settings.hydrogens, settings.trim),
            origin=candidate.origin,
            difference=difference(start, xyz, best.xyz) if rank > 1 else "",
            goap=self._goap(model),
            rmsd_to_start=round(float(rmsd(xyz[start.ca], start.xyz[start.ca])), 3),
            geometry_faults=self.relax.ideal.faults(xyz).counts(),
            mean_confidence=round(float(confidence[start.amino_acids].mean()), 1),
            confidence=confidence[start.amino_acids].round(1).tolist(),
            other_confidence={}
            if known is None
            else {str(start.residues[index]): round(confidence[index], 1) for index in others},
            interfaces=contacts,
            movement=np.linalg.norm(xyz[start.ca] - start.xyz[start.ca], axis=1).round(2).tolist(),
        )

    def _with_fixed_atoms(self, xyz: Floats) -> Floats:
        """Superposed on the fixed atoms of the start, and with those in their places."""
        if self.fixed is None:
            return xyz
        given = self.relax.ideal.structure.xyz
        placed = core_superposed(xyz, given, np.flatnonzero(self.fixed)) if self.fixed.sum() > 2 else xyz
        return np.where(self.fixed[:, None], given, placed)

    def _fault_count(self, xyz: Floats) -> int:
        return sum(self.relax.ideal.faults(xyz).counts().values())

    def _goap(self, structure: Structure) -> float:
        return round(self.guidance.potential.score(structure).goap, 1)


def _warnings(models: list[Model]) -> Iterator[str]:
    for model in models:
        if faults := [rule.replace("_", " ") for rule, count in model.geometry_faults.items() if count]:
            yield f"{model.file} still has {' and '.join(faults)}: the start may be knotted or tangled."
