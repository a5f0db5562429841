"""Setting up a tempered run in water."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from emenda.guides.guide import Guide
from emenda.restraints.built import BuiltRestraint
from emenda.runs.progress import note
from emenda.runs.stopping import Deadline
from emenda.simulation.checkpoints import SYSTEM, Checkpoint
from emenda.simulation.forces import add_restraint, with_bounded_contacts
from emenda.simulation.particles import particles_of
from emenda.simulation.pcst import Tempering
from emenda.simulation.platforms import engines_for
from emenda.simulation.protocols import PROTOCOLS
from emenda.simulation.solvation import in_water
from emenda.simulation.systems import at_rest, periodic_system, save_system
from emenda.units import parse_time
from emenda.workflows.refine.settings import RefineSettings


def run_time(settings: RefineSettings) -> float:
    return parse_time(settings.time) if settings.time else PROTOCOLS[settings.protocol].default_time


@contextmanager
def tempering(settings: RefineSettings, deadline: Deadline) -> Iterator[Tempering]:
    protocol = PROTOCOLS[settings.protocol].for_run_of(run_time(settings))
    with engines_for(settings.copies, settings.platform, settings.scheduler, deadline) as (executor, platform):
        yield Tempering(settings.out, protocol, platform, settings.seed, executor, deadline)


def begin(run: Tempering, built: BuiltRestraint, copies: int, guides: Sequence[Guide] = ()) -> Checkpoint:
    protocol = run.protocol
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
    save_system(system, run.folder / SYSTEM)
    return run.prepare(fresh._replace(xyz=fresh.xyz + shift), particles.heavy, copies)
