"""The engine interface on one of OpenMM's platforms."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import openmm
from openmm import unit

from emenda.arrays import Floats, Ints
from emenda.errors import SimulationError
from emenda.simulation.engine import Dynamics, Snapshot
from emenda.simulation.platforms import GPU_PLATFORMS, make_context
from emenda.units import ANGSTROM_PER_NM

_DYNAMICS, _SCALING = 0, 1
_PULLING = 31  # the force group that counts in no energy


class OpenMMEngine:
    """An `Engine` for any system."""

    def __init__(self, system: openmm.System, dynamics: Dynamics, platform: str) -> None:
        self._on_gpu = platform in GPU_PLATFORMS
        self._system, self._platform = system, platform
        self._thermostat = openmm.LangevinMiddleIntegrator(
            300, dynamics.friction, dynamics.timestep / dynamics.inner_steps
        )
        self._inner_steps = dynamics.inner_steps
        # A second integrator scales the velocities where they are, which spares a GPU two copies.
        self._scaler = openmm.CustomIntegrator(0)
        self._scaler.addGlobalVariable("factor", 1)
        self._scaler.addComputePerDof("v", "factor * v")
        self._integrator = openmm.CompoundIntegrator()
        self._integrator.addIntegrator(self._thermostat)
        self._integrator.addIntegrator(self._scaler)
        self._context: openmm.Context = None
        self._temperature = 0.0
        self._pulling: openmm.CustomExternalForce | None = None

    def load(self, snapshot: Snapshot, seed: int) -> None:
        """A GPU takes only its first seed: a new context is slow there, and never repeats."""
        self._thermostat.setRandomNumberSeed(seed)
        self._scaler.setRandomNumberSeed(seed)
        for force in self._system.getForces():
            if isinstance(force, openmm.MonteCarloBarostat):
                force.setRandomNumberSeed(seed)
        if self._context is None:
            self._context = make_context(self._system, self._integrator, self._platform)
            self._parameters = set(self._context.getParameters())
        elif not self._on_gpu:
            self._context.reinitialize()
        self._context.setPeriodicBoxVectors(*(snapshot.box / ANGSTROM_PER_NM))
        self._context.setPositions(snapshot.xyz / ANGSTROM_PER_NM)
        self._context.setVelocities(snapshot.velocities / ANGSTROM_PER_NM)
        self._thermostat.setTemperature(snapshot.temperature)
        self._temperature = snapshot.temperature
        if self._pulling is not None:
            self._context.setParameter("pulling", 0)

    def snapshot(self) -> Snapshot:
        state = self._context.getState(positions=True, velocities=True)
        vectors = (state.getPositions(True), state.getVelocities(True), state.getPeriodicBoxVectors(True))
        xyz, velocities, box = (ANGSTROM_PER_NM * v.value_in_unit_system(unit.md_unit_system) for v in vectors)
        if not np.isfinite(xyz + velocities).all():
            raise SimulationError("coordinates are no longer numbers")
        return Snapshot(xyz, velocities, box, self._temperature)

    def positions(self) -> Floats:
        return self._context.getState(positions=True).getPositions(asNumpy=True).value_in_unit(unit.angstrom)

    def step(self, count: int) -> None:
        with _as_blow_up():
            self._integrator.step(count * self._inner_steps)

    def minimise(self, iterations: int) -> None:
        with _as_blow_up():
            openmm.LocalEnergyMinimizer.minimize(self._context, maxIterations=iterations)

    def energy(self) -> float:
        with _as_blow_up():
            state = self._context.getState(energy=True, groups=set(range(_PULLING)))
        energy = state.getPotentialEnergy().value_in_unit(unit.kilojoule_per_mole)
        if not np.isfinite(energy):
            raise SimulationError("the energy is no longer a number")
        return float(energy)

    def set_parameter(self, name: str, value: float) -> None:
        if name in self._parameters:
            self._context.setParameter(name, value)

    def pull(self, particles: Ints, forces: Floats) -> None:
        """The particles must be the same in every call."""
        if self._pulling is None:
            self._pulling = _constant_forces(particles)
            self._system.addForce(self._pulling)
            self._context.reinitialize(preserveState=True)
        for index, row in enumerate(zip(particles.tolist(), (ANGSTROM_PER_NM * forces).tolist(), strict=True)):
            self._pulling.setParticleParameters(index, *row)
        self._pulling.updateParametersInContext(self._context)
        self._context.setParameter("pulling", 1)

    def set_temperature(self, temperature: float) -> None:
        if temperature == self._temperature:
            return
        self._scaler.setGlobalVariable(0, np.sqrt(temperature / self._temperature))
        self._integrator.setCurrentIntegrator(_SCALING)
        self._integrator.step(1)
        self._integrator.setCurrentIntegrator(_DYNAMICS)
        self._thermostat.setTemperature(temperature)
        self._temperature = temperature


def _constant_forces(particles: Ints) -> openmm.CustomExternalForce:
    force = openmm.CustomExternalForce("-pulling * (fx * x + fy * y + fz * z)")
    force.setForceGroup(_PULLING)
    force.addGlobalParameter("pulling", 0)
    for name in ("fx", "fy", "fz"):
        force.addPerParticleParameter(name)
    for particle in particles.tolist():
        force.addParticle(particle, [0, 0, 0])
    return force


@contextmanager
def _as_blow_up() -> Iterator[None]:
    try:
        yield
    except openmm.OpenMMException as error:
        raise SimulationError(str(error).split(".")[0]) from None
