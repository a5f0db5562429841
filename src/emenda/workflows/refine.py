"""`refine`: a predicted structure and other predictions of it in, five better models out."""

import shlex
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from emenda import __version__
from emenda.arrays import Floats
from emenda.consensus.evidence import gather_evidence
from emenda.consensus.quick import quick_candidates
from emenda.errors import InputError, Stopped
from emenda.runs.atomic import read_json, write_json
from emenda.runs.folder import FORMAT, claim, file_digest, read_manifest
from emenda.runs.progress import note
from emenda.runs.stopping import Deadline
from emenda.scoring.potential import Potential, load_potential
from emenda.selection.blind import Candidate
from emenda.simulation.checkpoints import Checkpoint, load_checkpoint
from emenda.simulation.protocols import PROTOCOLS
from emenda.simulation.relaxation import Relaxer
from emenda.structure.comparison import Reference
from emenda.structure.geometry import ideal_geometry
from emenda.structure.model import Structure
from emenda.structure.reading import read_structure
from emenda.structure.sources import AnyPath, as_paths, digest
from emenda.structure.storing import load_structure, save_structure
from emenda.structure.writing import fits_pdb
from emenda.workflows import refine_results as results
from emenda.workflows import refine_tempering as tempered
from emenda.workflows.refine_inputs import Inputs, load_inputs
from emenda.workflows.refine_results import Refinement
from emenda.workflows.refine_settings import RefineSettings, SelectionSettings
from emenda.workflows.restraints import BuiltRestraint, published_restraint, tuned_restraint

SETUP, GIVEN, REPAIRED = "setup.json", "start.npz", "repaired.npz"


def refine(start: AnyPath | None = None, ensemble: AnyPath | Iterable[AnyPath] = (), **settings: Any) -> Refinement:
    """Refine `start` as `emenda refine` does. The other keywords are its flags: `out`, `protocol`, `time` and so on."""
    paths = tuple(as_paths(ensemble))
    return run_refinement(None if start is None else Path(start), RefineSettings(ensemble=paths, **settings))


def run_refinement(start: Path | None, settings: RefineSettings) -> Refinement:
    deadline, folder = Deadline(settings.max_hours), settings.out
    if settings.protocol == "quick" and settings.time:
        raise InputError("--time is for dynamics, and the quick protocol has none. Add --protocol explicit.")
    potential = load_potential(settings.potential)
    inputs = load_inputs(start, settings.ensemble, settings.drop_ligands)
    native = _read_native(settings.native, inputs.given)
    relax = Relaxer(inputs.repaired.ideal, inputs.repaired.structure)
    identity = _identity(start, settings)
    with claim(folder, "refine", identity):
        for line in inputs.notes:
            note(line)
        if settings.protocol == "quick":
            candidates, built, weights = _quick_stage(inputs, settings, relax, potential)
            _save_setup(inputs, settings, identity, built, weights)
            return _finish(folder, folder, settings, candidates, np.empty(0), {}, relax, native)
        state, platform = _temper(inputs, settings, identity, relax, potential, deadline)
        return _select_and_finish(folder, folder, settings, state, {"platform": platform}, native)


def reselect(run: AnyPath, out: AnyPath, **settings: Any) -> Refinement:
    """Select models anew from the frames that a finished or running refinement has saved, into the folder `out`."""
    source, folder, chosen = Path(run), Path(out), SelectionSettings(**settings)
    manifest = read_manifest(source)
    if (state := load_checkpoint(source)) is None or manifest["job"] != "refine":
        raise InputError(f"{source} has no frames. Give a run of --protocol explicit or paper that has begun to walk.")
    native = _read_native(chosen.native, load_structure(source / GIVEN))
    with claim(folder, "select", manifest["identity"]):
        return _select_and_finish(source, folder, chosen, state, {}, native)


def _identity(start: Path | None, settings: RefineSettings) -> dict[str, Any]:
    return {
        "START": start and file_digest(start),
        "--ensemble": digest(settings.ensemble),
        "--protocol": settings.protocol,
        "--copies": settings.copies,
        "--seed": settings.seed,
        "--drop-ligands": settings.drop_ligands,
    }


def _read_native(path: Path | None, start: Structure) -> Reference | None:
    if path is None:
        return None
    native = Reference(read_structure(path))
    native.compare(start)  # the wrong protein should be refused now, and not after days
    return native


def _quick_stage(
    inputs: Inputs, settings: RefineSettings, relax: Relaxer, potential: Potential
) -> tuple[list[Candidate], BuiltRestraint, Floats]:
    """Its candidates, the restraint that goes on from the first of them, and the members' weights."""
    start = inputs.repaired.structure
    evidence = gather_evidence(start, inputs.ensemble.xyz, potential)
    candidates, weights = quick_candidates(evidence, settings.seed, 5 if settings.protocol == "quick" else 1)
    reference = candidates[0].xyz if settings.protocol == "quick" else relax(candidates[0].xyz)
    return candidates, tuned_restraint(start.moved(reference), evidence, weights), weights


def _temper(
    inputs: Inputs,
    settings: RefineSettings,
    identity: dict[str, Any],
    relax: Relaxer,
    potential: Potential,
    deadline: Deadline,
) -> tuple[Checkpoint, str]:
    with tempered.tempering(settings, deadline) as run:
        try:
            if (state := load_checkpoint(settings.out)) is None:
                if settings.protocol == "paper":
                    built, weights = published_restraint(inputs.repaired, inputs.ensemble.xyz), None
                else:
                    _, built, weights = _quick_stage(inputs, settings, relax, potential)
                _save_setup(inputs, settings, identity, built, weights)
                state = tempered.begin(run, built, settings.copies)
            else:
                note(f"Resuming {settings.out}.")
            run.advance(state, tempered.run_time(settings))
        except Stopped as stop:
            again = f"emenda select {shlex.quote(str(settings.out))} --out FOLDER"
            raise Stopped(
                f"{stop} The run is saved: repeat the same command to go on, or get models now with `{again}`.",
                stop.exit_status,
            ) from None
    return state, run.platform


def _save_setup(
    inputs: Inputs, settings: RefineSettings, identity: dict[str, Any], built: BuiltRestraint, weights: Floats | None
) -> None:
    """All that later stages and the report need of the inputs."""
    folder, start, ensemble = settings.out, inputs.repaired.structure, inputs.ensemble
    save_structure(inputs.repaired.ideal.structure, folder / GIVEN)
    save_structure(start, folder / REPAIRED)
    results.write_model(start, folder, "start")
    shares = np.full(len(ensemble) + 1, 1 / max(len(ensemble), 1)) if weights is None else weights
    coverage = 1 - np.isnan(ensemble.xyz[:, start.ca, 0]).mean(axis=1)
    members = zip(ensemble.names, shares[1:].round(5), coverage.round(3), strict=True)
    setup = {
        "format": FORMAT,
        "protocol": settings.protocol,
        "seed": settings.seed,
        "settings": settings.model_dump(),
        "input_sha256": {"start": identity["START"], "ensemble": identity["--ensemble"]},
        "start": {
            "file": inputs.given.name,
            "residues": [str(start.residues[index]) for index in start.amino_acids],
            "geometry_faults": inputs.repaired.faults.counts(),
            "weight": None if weights is None else round(weights[0], 5),
        },
        "ensemble": {
            "members": [{"name": name, "weight": weight, "coverage": share} for name, weight, share in members],
            "left_out": ensemble.left_out,
        },
        "restraint": built.summary() | {"examples": built.examples()},
        "notes": inputs.notes,
    }
    write_json(folder / SETUP, setup)


def _select_and_finish(
    source: Path,
    folder: Path,
    settings: SelectionSettings,
    state: Checkpoint,
    details: dict[str, Any],
    native: Reference | None,
) -> Refinement:
    given, start = load_structure(source / GIVEN), load_structure(source / REPAIRED)
    protocol = read_json(source / SETUP)["protocol"]
    frames = tempered.sampled_frames(source, state, PROTOCOLS[protocol].walk_interval)
    note(f"Selecting from {len(frames):,} frames.")
    candidates, selection = tempered.select_from(frames, start, load_potential(settings.potential), settings)
    sampling = details | tempered.describe_sampling(frames, state, protocol)
    account = {
        "sampling": sampling,
        "selection": selection,
        "warnings": tempered.sampling_warnings(sampling, selection),
    }
    relax = Relaxer(ideal_geometry(given), start)
    return _finish(source, folder, settings, candidates, frames["xyz"], account, relax, native)


def _finish(
    source: Path,
    folder: Path,
    settings: SelectionSettings,
    candidates: list[Candidate],
    frames: Floats,
    account: dict[str, Any],
    relax: Relaxer,
    native: Reference | None,
) -> Refinement:
    from emenda.report.refine import write_report  # matplotlib is slow to import

    given, potential = relax.ideal.structure, load_potential(settings.potential)
    summary = read_json(source / SETUP) | {"warnings": []} | account
    summary["settings"] |= settings.model_dump()
    summary["versions"] = {"emenda": __version__} | {
        name: version(name) for name in ("openmm", "numpy", "scipy", "numba")
    }
    summary["start"]["goap"] = round(potential.score(given).goap, 1)
    models = results.relaxed_models(candidates, relax)
    summary["models"] = [
        {"file": results.write_model(model, folder, f"model_{rank}")}
        | results.describe_model(candidate, model, relax, potential)
        for rank, (candidate, model) in enumerate(models, 1)
    ]
    summary["warnings"] += _model_warnings(summary, len(candidates), given)
    if folder != source:
        results.write_model(load_structure(source / REPAIRED), folder, "start")
    if native is not None:
        summary["native"] = results.against_native(native, given, [model for _, model in models], frames)
        summary["native"]["superposed"] = results.write_model(
            results.placed_on(native.structure, given), folder, "native_superposed"
        )
    write_json(folder / results.SUMMARY, summary)
    write_report(folder)
    for warning in summary["warnings"]:
        note(f"warning: {warning}")
    return Refinement.open(folder)


def _model_warnings(summary: dict[str, Any], distinct: int, start: Structure) -> list[str]:
    warnings = []
    if summary["protocol"] == "quick" and distinct == 1:
        warnings.append(
            "With no ensemble, the quick protocol only repairs and relaxes the start, and the five models are the "
            "same. Give other predictions with --ensemble, or use --protocol explicit."
        )
    elif distinct < len(summary["models"]):
        warnings.append(f"There were only {distinct} frames, so some models are the same.")
    for model in summary["models"]:
        if faults := [rule.replace("_", " ") for rule, count in model["geometry_faults"].items() if count]:
            warnings.append(f"{model['file']} still has {' and '.join(faults)}: the start may be knotted or tangled.")
    if not fits_pdb(start):
        warnings.append("PDB's columns cannot hold these chain names or numbers. The .cif files beside them do.")
    return warnings
