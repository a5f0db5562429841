"""`validate`: models in; their stereochemistry, and their agreement with data and a map, out."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from emenda.errors import InputError
from emenda.runs.progress import note
from emenda.structure.bonds import UNKNOWN_ORDER
from emenda.structure.chemistry.connectivity import undescribed
from emenda.structure.files.collections import each_model
from emenda.structure.files.sources import AnyPath
from emenda.structure.model import Structure
from emenda.structure.stereochemistry.figures import stereochemistry_of
from emenda.workflows.validate.settings import ValidateSettings

if TYPE_CHECKING:
    from emenda.observables.measurements import Dataset

_OF_A_MAP = ("map_correlation", "q_score", "map_resolution", "map_residues")
_NOT_DOCKED = 0.25  # a correlation


@dataclass(frozen=True)
class DataAgreement:
    """With the measurements of one kind in one file."""

    file: str
    kind: str
    count: int
    chi2: float
    """For each measurement."""


@dataclass(frozen=True)
class Validation:
    """Shares are in percent, and are None for a model with no residue that they apply to."""

    model: str
    clashscore: float
    ramachandran_favoured: float | None
    ramachandran_outliers: float | None
    rotamer_outliers: float | None
    data: list[DataAgreement]
    map_correlation: float | None = None
    q_score: float | None = None
    map_resolution: float | None = None
    map_residues: list[dict[str, Any]] | None = None
    """The `correlation` and `q_score` of each `residue`."""

    def as_json(self) -> dict[str, Any]:
        """As the command prints it: the last four are there only if there was a map."""
        return {key: value for key, value in asdict(self).items() if key not in _OF_A_MAP or value is not None}


def validate(models: AnyPath | Iterable[AnyPath], **settings: Any) -> list[Validation]:
    """Judge every model in files, folders or archives. The keywords are the flags: `data`, `map` and so on."""
    return run_validation(models, ValidateSettings(**settings))


def run_validation(models: AnyPath | Iterable[AnyPath], settings: ValidateSettings) -> list[Validation]:
    if settings.resolution and not settings.map:
        raise InputError("--resolution is that of a map. Give one, as in --map map.mrc --resolution 3.2.")
    in_map = _map_judge(settings.map, settings.resolution) if settings.map else None
    datasets, note_once = [], cache(note)
    if settings.data:
        from emenda.data import read_datasets  # this and the maps' code are slow to import

        datasets = read_datasets(settings.data, settings)

    def judged(model: Structure) -> Validation:
        return Validation(
            model.name,
            *stereochemistry_of(_with_chemistry(model, note_once)),
            data=_agreements(model, datasets, settings, note_once) if datasets else [],
            **(in_map(model) if in_map else {}),
        )

    return list(each_model(models, judged))


def _with_chemistry(model: Structure, tell: Callable[[str], None]) -> Structure:
    """If a ligand's bonds cannot be known, the ligands are judged by their heavy atoms."""
    if not (residues := undescribed(model)):
        return model
    from emenda.structure.chemistry.ligands import described  # a plain protein needs no RDKit

    try:
        return described(model)
    except InputError:
        tell(f"{model.name} has a ligand whose chemistry is not known, so its ligands are judged without hydrogens.")
        is_inside = np.isin(model.residue_of[model.bonds.pairs], residues).all(axis=1)
        return replace(model, bonds=model.bonds.joined(model.bonds.pairs[is_inside], UNKNOWN_ORDER))


def _agreements(
    model: Structure, datasets: Sequence["Dataset"], settings: ValidateSettings, tell: Callable[[str], None]
) -> list[DataAgreement]:
    from emenda.observables.agreement import agreement
    from emenda.observables.forward import ForwardModel

    forward = ForwardModel(datasets, model, settings, is_ensemble=False)
    found = agreement(forward.measurements, forward.predict(model.xyz), by_medium=False)
    for line in forward.notes:  # predicting adds to them
        tell(line)
    return [DataAgreement(each.file, each.kind, each.count, round(each.misfit.chi2, 4)) for each in found]


def _map_judge(path: Path, resolution: float | None) -> Callable[[Structure], dict[str, Any]]:
    """Gives the fields of a `Validation` that come from the map, which is read once."""
    from emenda.cryoem.agreement import correlations, q_scores, residue_fits
    from emenda.cryoem.maps import read_reconstruction
    from emenda.cryoem.spectra import estimate_resolution

    whole = read_reconstruction(path)
    if resolution is None:
        resolution = estimate_resolution(whole)
        note(f"The resolution is about {resolution:g} Å, as estimated from the map itself.")

    def judge(model: Structure) -> dict[str, Any]:
        density = whole.around(model.xyz, resolution)
        correlation, q_score = correlations(density, model), q_scores(density, model)
        if correlation.overall < _NOT_DOCKED:
            note(f"{model.name} does not lie in the density of {path}. `emenda refine --map` would place it.")
        return {
            "map_correlation": round(correlation.overall, 4),
            "q_score": round(q_score.overall, 3),
            "map_resolution": resolution,
            "map_residues": [dict(fit) for fit in residue_fits(model, correlation, q_score)],
        }

    return judge
