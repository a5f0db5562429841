"""The conformations from which a round of `simulate` starts: the user's models, or frames of earlier rounds."""

from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from emenda.arrays import Floats
from emenda.errors import InputError
from emenda.runs.atomic import read_json
from emenda.runs.folder import job_of
from emenda.runs.progress import note
from emenda.simulation.parameters.metals import restrained_sites
from emenda.simulation.particles import Particles, particles_of
from emenda.simulation.repair import Repair, repair
from emenda.structure.comparison.matching import match_atoms
from emenda.structure.files.collections import each_model
from emenda.structure.geometry.vectors import measure
from emenda.structure.hydrogens.placing import HydrogenPlacer
from emenda.structure.model import Structure
from emenda.units import format_time
from emenda.workflows.simulate.settings import MOST_TRAJECTORIES, SimulateSettings

_LOST_METAL = 5.0  # Å from an atom that holds it in the first model, whose sites all trajectories keep


class Start(NamedTuple):
    origin: str
    xyz: Floats
    """Of the solute, with its hydrogens."""


def model_files(paths: Sequence[Path]) -> list[Path]:
    """A refinement's folder stands for its models."""
    if not paths:
        raise InputError("There is nothing to simulate. Give models, or the folder of a finished refinement.")
    files = []
    for path in paths:
        if (job := job_of(path)) is None:
            files.append(path)
        elif job in ("refine", "select") and (path / "summary.json").exists():
            for model in read_json(path / "summary.json")["models"]:
                pdb = path / Path(model["file"]).name
                cif = pdb.with_suffix(".cif")  # it keeps every name, and the chemistry of ligands
                files.append(cif if cif.exists() else pdb)
        else:
            raise InputError(f"{path} is not a finished refinement. Finish it, or name the files of the models.")
    return files


def from_models(files: Sequence[Path], settings: SimulateSettings) -> tuple[Particles, list[Start]]:
    """The first model repaired and protonated, and every model with those same hydrogens."""
    most = settings.trajectories or MOST_TRAJECTORIES
    given = list(islice(each_model(files, lambda model: model), most + 1))
    if len(given) > most:
        note(f"There are more models than trajectories, so the first {most} are used.")

    def repaired(model: Structure) -> Repair:
        return repair(model, settings.drop_ligands, drop=settings.drop, smiles=settings.smiles, relatives=given)

    first = repaired(given[0])
    for line in first.notes:
        note(line)
    dry = particles_of(first.structure, settings.force_field)
    starts, with_hydrogens = [Start(given[0].name, dry.xyz)], HydrogenPlacer(dry.solute)
    for model in given[1:most]:
        starts.append(Start(model.name, with_hydrogens(_in_order_of(first.structure, repaired(model).structure))))
    return dry, starts


def from_frames(
    topology: Path, paths: Sequence[Path], spacing: float, count: int, rng: np.random.Generator
) -> list[Start]:
    """Frames in the states that the trajectories in `paths` have visited least."""
    from emenda.simulation.adaptive import least_visited
    from emenda.trajectories.features import featuriser
    from emenda.trajectories.reading import TrajectoryReader

    reader = TrajectoryReader(topology, paths[0], every_atom=True)
    featurise = featuriser(reader.structure)
    features = [np.concatenate([featurise(chunk.xyz) for chunk in reader.stream(path, [])]) for path in paths]
    return [
        Start(f"{paths[which].name} at {format_time((place + 1) * spacing)}", reader.pick(paths[which], [place])[0])
        for which, place in least_visited(features, count, rng)
    ]


def _in_order_of(first: Structure, model: Structure) -> Floats:
    """(N, 3) The model's place for each atom of `first`. Its ligands' atoms may have other names, in another order."""

    def refuse_unless(same: bool, what: str) -> None:
        if not same:
            raise InputError(
                f"{model.name} has other {what} than {first.name}, and one run simulates one molecule. "
                "Leave it out, or give it a run of its own."
            )

    for what, column in (("residues", "residue_names"), ("gaps", "linked")):
        ours, theirs = (np.delete(getattr(each, column), each.ligands) for each in (first, model))
        refuse_unless(np.array_equal(ours, theirs), what)
    sources = match_atoms(model, first)
    refuse_unless(np.array_equal(np.sort(sources), np.arange(len(model.xyz))), "ligands")
    refuse_unless(np.array_equal(model.bonds.among(sources).pairs, first.bonds.pairs), "disulfides or links")
    to_metals = measure(model.xyz[sources], restrained_sites(first))
    refuse_unless(bool((to_metals < _LOST_METAL).all()), "metal sites")
    return model.xyz[sources]
