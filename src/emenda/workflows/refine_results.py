"""From candidates to the files and the summary that a refinement leaves."""

import itertools
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from emenda.arrays import Floats
from emenda.runs.atomic import read_json, write_text
from emenda.runs.progress import progress
from emenda.scoring.potential import Potential
from emenda.selection.blind import MODEL_COUNT, Candidate
from emenda.selection.clustering import evenly
from emenda.simulation.relaxation import Relaxer
from emenda.structure.comparison import Reference
from emenda.structure.matching import matched_coordinates
from emenda.structure.model import Structure
from emenda.structure.vectors import core_superposed, rmsd
from emenda.structure.writing import fits_pdb, mmcif_text, pdb_text

SUMMARY = "summary.json"
_FRAMES_COMPARED = 2000


@dataclass(frozen=True)
class Refinement:
    """A finished refinement. In a notebook it shows as its report."""

    folder: Path
    summary: dict[str, Any]
    """What summary.json holds."""

    @classmethod
    def open(cls, folder: Path | str) -> "Refinement":
        return cls(Path(folder), read_json(Path(folder) / SUMMARY))

    @property
    def models(self) -> list[Path]:
        """Best first."""
        return [self.folder / model["file"] for model in self.summary["models"]]

    def figures(self) -> dict[str, Any]:
        """The report's matplotlib figures, by name."""
        return self._page().figures()

    def _repr_html_(self) -> str:
        return self._page()._repr_html_()

    def _page(self) -> Any:
        from emenda.report.refine import make_page  # matplotlib is slow to import

        return make_page(self.folder)


def relaxed_models(candidates: list[Candidate], relax: Relaxer) -> list[tuple[Candidate, Structure]]:
    """Five models, with confidence for B factors. Too few candidates are repeated."""
    structure, models = relax.ideal.structure, []
    with progress("Relaxing the models", min(len(candidates), MODEL_COUNT)) as bar:
        for candidate in candidates[:MODEL_COUNT]:
            b_factors = np.zeros(len(structure.residues))
            b_factors[structure.amino_acids] = candidate.confidence
            models.append((candidate, replace(structure, xyz=relax(candidate.xyz).round(3), b_factors=b_factors)))
            bar.advance()
    return list(itertools.islice(itertools.cycle(models), MODEL_COUNT))


def write_model(model: Structure, folder: Path, stem: str) -> str:
    write_text(folder / f"{stem}.pdb", pdb_text(model))
    if not fits_pdb(model):
        write_text(folder / f"{stem}.cif", mmcif_text(model))
    return f"{stem}.pdb"


def describe_model(candidate: Candidate, model: Structure, relax: Relaxer, potential: Potential) -> dict[str, Any]:
    start, ca = relax.ideal.structure, model.ca
    return {
        "origin": candidate.origin,
        "goap": round(potential.score(model).goap, 1),
        "rmsd_to_start": round(float(rmsd(model.xyz[ca], start.xyz[ca])), 3),
        "geometry_faults": relax.ideal.faults(model.xyz).counts(),
        "mean_confidence": round(float(candidate.confidence.mean()), 1),
        "confidence": candidate.confidence.round(1),
        "movement": np.linalg.norm(model.xyz[ca] - start.xyz[ca], axis=1).round(2),
    }


def against_native(native: Reference, start: Structure, models: list[Structure], frames: Floats) -> dict[str, Any]:
    """The paper's columns. Only here, after the models are written, is the native looked at."""

    def compare(structure: Structure) -> dict[str, float]:
        return {name: round(value, 3) for name, value in asdict(native.compare(structure)).items() if name != "model"}

    scores = [compare(model) for model in models]
    sampled = [compare(start.moved(frames[index].astype(float))) for index in evenly(len(frames), _FRAMES_COMPARED)]
    best = max(range(len(scores)), key=lambda index: scores[index]["gdt_ts"])
    return {
        "file": native.structure.name,
        "initial": compare(start),
        "best_sampled": max(sampled or scores, key=lambda score: score["gdt_ts"]),
        "top1": scores[0],
        "top5": scores[best],
        "top5_rank": best + 1,
        "models": scores,
    }


def placed_on(native: Structure, start: Structure) -> Structure:
    """The native in the frame of the start, for viewing."""
    target = matched_coordinates(start, native)
    return native.moved(core_superposed(native.xyz, target, native.ca))
