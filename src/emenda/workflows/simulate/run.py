"""`simulate`: models in, unbiased trajectories that `augment` reads out."""

import io
import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from openmm import app

from emenda.errors import InputError
from emenda.runs.atomic import write_json, write_text
from emenda.runs.folder import FORMAT, claim
from emenda.runs.progress import note
from emenda.runs.stopping import Deadline, telling_how_to_go_on
from emenda.simulation.checkpoints import STATE, Trajectory
from emenda.simulation.driver import Driver
from emenda.simulation.factory import EngineSettings
from emenda.simulation.images import touches_image
from emenda.simulation.particles import Particles, particles_of
from emenda.simulation.platforms import engines_for
from emenda.simulation.solvents import DYNAMICS, SOLVENTS
from emenda.simulation.systems import at_rest, save_system
from emenda.simulation.unbiased import TrajectorySettings, advance, default_spacing, equilibration_time
from emenda.simulation.xtc import sample_of_frames
from emenda.structure.files.sources import AnyPath, as_paths, digest
from emenda.structure.files.storing import load_structure, save_structure
from emenda.units import format_time, parse_time
from emenda.workflows.simulate.folder import SETUP, TOPOLOGY, SimulationSetup
from emenda.workflows.simulate.results import Simulation, TrajectoryRecord
from emenda.workflows.simulate.settings import SimulateSettings
from emenda.workflows.simulate.starts import Start, from_frames, from_models, model_files

_REPAIRED = f"{STATE}/repaired.npz"
_FEWEST_TRAJECTORIES = 4
_MOST_FRAMES = 10_000_000  # beyond this, XTC's time stamps cannot tell frames apart
_FEWEST_FRAMES_TO_ADAPT = 10
_FRAMES_CHECKED = 20  # of each trajectory, for contact with a periodic image


def simulate(models: AnyPath | Iterable[AnyPath], **settings: Any) -> Simulation:
    """Do what `emenda simulate` does. The keywords are its flags: `out`, `time`, `force_field` and so on."""
    return run_simulation(as_paths(models), SimulateSettings(**settings))


def run_simulation(models: Sequence[Path], settings: SimulateSettings) -> Simulation:
    """`simulate`, with its settings as one object."""
    deadline, folder, files = Deadline(settings.max_hours), settings.out, model_files(models)
    identity: dict[str, Any] = {
        "MODEL": digest(files),
        "--trajectories": settings.trajectories,
        "--force-field": settings.force_field,
        "--solvent": settings.solvent,
        "--temperature": settings.temperature,
        "--spacing": format_time(parse_time(settings.spacing)) if settings.spacing else None,
        "--seed": settings.seed,
        **settings.ligand_identity,
    }
    with claim(folder, "simulate", identity), telling_how_to_go_on():
        if (folder / SETUP).exists():
            note(f"Resuming {folder}.")
        else:
            _set_up(files, identity["MODEL"], settings)
        setup = SimulationSetup.load(folder)
        last = _last_step(settings, setup.spacing_ps)
        with engines_for(setup.per_round, settings.platform, settings.scheduler, deadline) as (executor, platform):
            trajectories = _run_rounds(setup, settings, last, Driver(executor, deadline), platform)
        records = tuple(_record(trajectory, setup, settings) for trajectory in trajectories)
        simulation = Simulation(settings, setup, platform, records)
        write_json(folder / "summary.json", simulation.summary)
    for warning in simulation.warnings:
        note(f"warning: {warning}")
    return simulation


def _set_up(files: Sequence[Path], input_digest: str, settings: SimulateSettings) -> None:
    """All that later stages need of the models. `SETUP` is written last, and marks it as whole."""
    folder, time = settings.out, parse_time(settings.time)
    spacing = parse_time(settings.spacing) if settings.spacing else default_spacing(time)
    _last_step(settings, spacing)  # refuses a bad --time or --spacing before anything is written
    dry, starts = from_models(files, settings)
    count = settings.trajectories or max(len(starts), _FEWEST_TRAJECTORIES)
    _begin_round(0, dry, starts, count, settings)
    save_structure(dry.solute, folder / _REPAIRED)
    text = io.StringIO()
    app.PDBFile.writeModel(dry.topology, dry.xyz, text, keepIds=True)
    write_text(folder / TOPOLOGY, text.getvalue() + "END\n")
    SimulationSetup(
        format=FORMAT,
        input_sha256={"models": input_digest},
        per_round=count,
        spacing_ps=spacing,
        equilibration_ps=equilibration_time(time),
        solute_atoms=len(dry.xyz),
        heavy_atoms=dry.heavy.tolist(),
    ).save(folder)


def _last_step(settings: SimulateSettings, spacing: float) -> int:
    """That of the first frame at or after --time."""
    frames, stride = parse_time(settings.time) / spacing, spacing / DYNAMICS.timestep
    fewest = _FEWEST_FRAMES_TO_ADAPT if settings.rounds > 1 else 1
    if not math.isclose(stride, round(stride)):
        raise InputError(f"--spacing {settings.spacing} is not a whole number of 4 fs steps. Try 2ps or 10ps.")
    if not fewest <= round(frames, 6) <= _MOST_FRAMES:
        raise InputError(
            f"--time {settings.time} makes {frames:,.10g} frames, {format_time(spacing)} apart. It must make "
            f"{fewest} to {_MOST_FRAMES:,}: change it, or start a run with another --spacing."
        )
    return math.ceil(round(frames, 6)) * round(stride)


def _run_rounds(
    setup: SimulationSetup, settings: SimulateSettings, last: int, driver: Driver, platform: str
) -> list[Trajectory]:
    """Every round that is asked for or has been begun."""
    folder, count, spacing = settings.out, setup.per_round, setup.spacing_ps
    barostat = settings.temperature if settings.solvent == "explicit" else None
    finished: list[Trajectory] = []
    begun = len(list((folder / STATE).glob("round_*.xml.gz")))
    for index in range(max(settings.rounds, begun)):
        if not _system_file(folder, index).exists():
            note(f"Round {index + 1} starts from the least-visited states.")
            dry = particles_of(load_structure(folder / _REPAIRED), settings.force_field, setup.protonation)
            rng = np.random.default_rng((settings.seed, index))
            starts = from_frames(folder / TOPOLOGY, [each.path for each in finished], spacing, count, rng)
            _begin_round(index, dry, starts, count, settings)
        shared = TrajectorySettings(
            EngineSettings(_system_file(folder, index).resolve(), DYNAMICS, platform, barostat),
            setup.solute_atoms,
            np.array(setup.heavy_atoms),
            setup.equilibration_ps,
            round(spacing / DYNAMICS.timestep),
            settings.seed,
        )
        trajectories = [Trajectory.load(folder, index * count + place + 1) for place in range(count)]
        advance(trajectories, last, shared, driver)
        finished += trajectories
    return finished


def _begin_round(index: int, dry: Particles, starts: list[Start], count: int, settings: SimulateSettings) -> None:
    """The system's file is written last, and marks the round as begun."""
    system, particles, coordinates = SOLVENTS[settings.solvent](dry, [start.xyz for start in starts])
    note(f"{settings.force_field} in {settings.solvent} solvent: {len(particles.xyz):,} particles.")
    (settings.out / STATE).mkdir(exist_ok=True)
    for place in range(count):
        snapshot = at_rest(particles, settings.temperature)._replace(xyz=coordinates[place % len(starts)])
        Trajectory(settings.out, index * count + place + 1, snapshot, starts[place % len(starts)].origin).save()
    save_system(system, _system_file(settings.out, index))


def _system_file(folder: Path, index: int) -> Path:
    return folder / STATE / f"round_{index + 1}.xml.gz"


def _record(trajectory: Trajectory, setup: SimulationSetup, settings: SimulateSettings) -> TrajectoryRecord:
    time = trajectory.steps * DYNAMICS.timestep
    has_frames_in_box = settings.solvent == "explicit" and trajectory.size > 0
    return TrajectoryRecord(
        file=trajectory.path.name,
        round=(trajectory.number - 1) // setup.per_round + 1,
        origin=trajectory.origin,
        time_ps=round(time, 3),
        frames=round(time / setup.spacing_ps),
        share_touching_images=_share_touching_images(trajectory, setup) if has_frames_in_box else 0.0,
    )


def _share_touching_images(trajectory: Trajectory, setup: SimulationSetup) -> float:
    """Only the protein counts: an ion or a ligand that has left it may go anywhere."""
    solute = load_structure(trajectory.folder / _REPAIRED)
    protein = np.array(setup.heavy_atoms)[solute.is_protein[solute.is_heavy]]
    frames = sample_of_frames(trajectory.path, _FRAMES_CHECKED)
    return round(float(np.mean([touches_image(xyz[protein], box) for xyz, box in frames])), 3)
