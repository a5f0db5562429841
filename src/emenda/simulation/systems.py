"""Solvated systems, and the file from which any worker on any machine rebuilds one."""

import gzip
import zlib
from pathlib import Path

import numpy as np
import openmm
from openmm import app, unit

from emenda.errors import InputError
from emenda.runs.atomic import replacing
from emenda.simulation.engine import Snapshot
from emenda.simulation.forces import orientation_force
from emenda.simulation.heating import make_solute_scalable
from emenda.simulation.particles import Particles
from emenda.simulation.protocols import Protocol


def periodic_system(particles: Particles, protocol: Protocol) -> openmm.System:
    """The system that `protocol` tempers, as yet without a restraint."""
    system = particles.system(
        nonbondedMethod=app.PME,
        nonbondedCutoff=protocol.cutoff * unit.angstrom,
        constraints=app.HBonds,
        hydrogenMass=protocol.hydrogen_mass and protocol.hydrogen_mass * unit.amu,
        removeCMMotion=False,  # the thermostat damps drift
    )
    waters = [each for each in particles.topology.residues() if each.name == "HOH"]
    if protocol.long_step and protocol.hydrogen_mass:
        for water in waters:
            _make_hydrogens_heavy(system, water, protocol.hydrogen_mass)
    if protocol.box == "fitted":
        system.addForce(orientation_force(particles.heavy, particles.xyz))
    if protocol.tempers_solute:
        in_waters = [atom.index for water in waters for atom in water.atoms()]
        make_solute_scalable(system, np.setdiff1d(np.arange(len(particles.solute.xyz)), in_waters))
    return system


def _make_hydrogens_heavy(system: openmm.System, water: app.Residue, mass: float) -> None:
    """At the oxygen's expense. Water then turns more slowly, and no equilibrium changes."""
    oxygen, *hydrogens = (atom.index for atom in water.atoms())
    total = sum(system.getParticleMass(atom)._value for atom in (oxygen, *hydrogens))
    for hydrogen in hydrogens:
        system.setParticleMass(hydrogen, mass)
    system.setParticleMass(oxygen, total - len(hydrogens) * mass)


def at_rest(particles: Particles, temperature: float) -> Snapshot:
    """The state that dynamics begin from. Particles with no box are given a huge one."""
    vectors = particles.topology.getPeriodicBoxVectors()
    box = 1e3 * np.eye(3) if vectors is None else np.array(vectors.value_in_unit(unit.angstrom))
    return Snapshot(particles.xyz, np.zeros_like(particles.xyz), box, temperature)


def save_system(system: openmm.System, path: Path) -> None:
    """As OpenMM's XML, compressed."""
    with replacing(path) as stream:
        stream.write(gzip.compress(openmm.XmlSerializer.serialize(system).encode(), 1, mtime=0))


def load_system(path: Path) -> openmm.System:
    """One that `save_system` wrote. A file that could make OpenMM run code is refused."""
    try:
        text = gzip.decompress(path.read_bytes()).decode()
        # OpenMM would unpickle a PythonForce, whose name an XML entity could disguise.
        if "Python" in text or "&" in text:
            raise ValueError("it may hold code")
        return openmm.XmlSerializer.deserialize(text)
    except (OSError, EOFError, ValueError, zlib.error, openmm.OpenMMException) as error:
        raise InputError(f"{path} cannot be used: {error}. Restore it, or start again with another --out.") from None
