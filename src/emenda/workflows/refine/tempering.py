"""Setting up a tempered run in water."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from emenda.guides.guide import Guide
from emenda.restraints.built import BuiltRestraint
from emenda.runs.executors import local_worker_count
from emenda.runs.folder import job_of, read_manifest
from emenda.runs.progress import note
from emenda.runs.stopping import Deadline
from emenda.simulation.checkpoints import has_begun
from emenda.simulation.forces import add_restraint, with_bounded_contacts
from emenda.simulation.particles import particles_of
from emenda.simulation.pcst import Tempering
from emenda.simulation.platforms import GPU_PLATFORMS, choose_platform, engines_for
from emenda.simulation.protocols import PROTOCOLS
from emenda.simulation.solvation import in_water
from emenda.simulation.systems import at_rest, periodic_system
from emenda.units import parse_duration, parse_time
from emenda.workflows.refine.settings import RefineSettings

_MOST_CHOSEN_COPIES = 16  # each takes 250 MB or more


def with_chosen_copies(settings: RefineSettings) -> RefineSettings:
    """Unless the user has said: as many as the run in the folder has, or for a budget one on each core or GPU."""
    if "copies" in settings.model_fields_set or settings.protocol == "quick":
        return settings
    if job_of(settings.out) == "refine" and has_begun(settings.out):
        return settings.model_copy(update={"copies": read_manifest(settings.out)["identity"]["--copies"]})
    if settings.budget is None or settings.scheduler:
        return settings
    workers = local_worker_count(gpu=choose_platform(settings.platform) in GPU_PLATFORMS)
    return settings.model_copy(update={"copies": min(workers, _MOST_CHOSEN_COPIES)})


def run_time(settings: RefineSettings) -> float:
    """In ps for each copy. It is infinite if the budget alone ends the run."""
    if settings.time:
        return parse_time(settings.time)
    return math.inf if settings.budget else PROTOCOLS[settings.protocol].default_time


@contextmanager
def tempering(settings: RefineSettings, deadline: Deadline) -> Iterator[Tempering]:
    budget = parse_duration(settings.budget) if settings.budget else math.inf
    with engines_for(settings.copies, settings.platform, settings.scheduler, deadline) as (executor, platform):
        protocol = PROTOCOLS[settings.protocol].on(platform)
        yield Tempering(settings.out, protocol, platform, settings.seed, executor, deadline, budget)


def begin(run: Tempering, built: BuiltRestraint, until: float, guides: Sequence[Guide] = ()) -> None:
    """Solvate, and save a run that is to walk for `until` ps."""
    protocol = run.protocol.for_solute(built.structure.xyz)
    solute = particles_of(built.structure, protocol.force_field)
    particles = in_water(solute, protocol.box, protocol.clearance, protocol.cutoff)
    note(f"Solvated: {len(particles.xyz):,} atoms, with the {built.kind} as restraint.")
    system = periodic_system(particles, protocol)
    restraint = with_bounded_contacts(built.restraint) if protocol.bounds_contacts else built.restraint
    add_restraint(system, restraint, particles.heavy)
    fresh = at_rest(particles, protocol.span.coldest)
    # In the middle of the box, where a GPU never wraps the protein away from its map.
    shift = fresh.box.diagonal() / 2 - built.structure.xyz.mean(axis=0)
    for guide in guides:
        for force in guide.water_forces(built.structure, particles.heavy, shift):
            system.addForce(force)
    run.begin(system, fresh._replace(xyz=fresh.xyz + shift), particles.heavy, until)
