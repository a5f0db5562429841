"""`refine`: a predicted structure and other predictions of it in, better models out."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from emenda.errors import InputError
from emenda.guides.guide import Guidance
from emenda.home import as_path
from emenda.runs.atomic import write_text
from emenda.runs.folder import claim, read_manifest
from emenda.runs.progress import note
from emenda.runs.stopping import Deadline
from emenda.scoring.potential import load_potential
from emenda.simulation.checkpoints import load_checkpoint
from emenda.simulation.platforms import choose_platform
from emenda.simulation.relaxation import Relaxer
from emenda.structure.files.sources import AnyPath, as_paths, is_collection
from emenda.structure.geometry.ideal import ideal_geometry
from emenda.workflows.refine.finishing import Finisher
from emenda.workflows.refine.folder import Setup
from emenda.workflows.refine.guidance import guides_for
from emenda.workflows.refine.inheriting import with_runs_settings
from emenda.workflows.refine.inputs import fixed_atoms, read_inputs
from emenda.workflows.refine.native import Native
from emenda.workflows.refine.protocols import protocol_for
from emenda.workflows.refine.results import Refinement
from emenda.workflows.refine.selecting import select_models
from emenda.workflows.refine.settings import RefineSettings, SelectionSettings
from emenda.workflows.refine.tempering import with_chosen_copies


def refine(start: AnyPath | None = None, ensemble: AnyPath | Iterable[AnyPath] = (), **settings: Any) -> Refinement:
    """Refine `start` as `emenda refine` does. The other keywords are its flags: `out`, `protocol`, `time` and so on."""
    paths = tuple(as_paths(ensemble))
    return run_refinement(None if start is None else as_path(start), RefineSettings(ensemble=paths, **settings))


def run_refinement(start: Path | None, settings: RefineSettings) -> Refinement:
    """`refine`, with its settings as one object."""
    if start is not None and is_collection(start):
        start, settings = None, settings.model_copy(update={"ensemble": (start, *settings.ensemble)})
    settings = with_chosen_copies(settings)
    deadline, protocol = Deadline(settings.max_hours), protocol_for(settings)
    if settings.platform != "auto" and settings.scheduler is None:
        choose_platform(settings.platform)
    inputs = read_inputs(start, settings)
    protocol.check(inputs)
    finisher = Finisher(settings.out, settings, inputs.guidance, inputs.relax, inputs.fixed, inputs.native)
    with claim(settings.out, "refine", inputs.identity):
        for line in (*inputs.notes, *(inputs.map.placement.account() if inputs.map else ())):
            note(line)
        return protocol.run(inputs, finisher, deadline)


def reselect(run: AnyPath, out: AnyPath, **settings: Any) -> Refinement:
    """Select models anew from the frames that a finished or running refinement has saved, into the folder `out`.

    The data, the potential, `max_temperature` and `clusters` are the run's, unless `settings` give others.
    """
    source, folder, given = as_path(run), as_path(out), SelectionSettings(**settings)
    manifest = read_manifest(source)
    if manifest["job"] != "refine" or (state := load_checkpoint(source)) is None:
        raise InputError(f"{source} has no frames. Give a run of --protocol explicit or paper that has begun to walk.")
    setup = Setup.load(source)
    chosen = with_runs_settings(given, setup)
    native = Native(chosen.native) if chosen.native else None
    if native:
        native.check(setup.given)
        native.refuse_if_member(setup)
    fixed = fixed_atoms(setup.given, setup.results.settings.get("fix"))
    guides = guides_for(setup.reference, setup.results.settings["map"], setup.density, chosen, fixed=fixed)
    guidance = Guidance(load_potential(chosen.potential), guides)
    relax = Relaxer(ideal_geometry(setup.given), setup.reference)
    finisher = Finisher(folder, chosen, guidance, relax, fixed, native)
    with claim(folder, "select", manifest["identity"]):
        for line in guidance.notes:
            note(line)
        write_text(folder / "start.pdb", (source / "start.pdb").read_text("utf-8"))
        return select_models(setup, state, finisher)
