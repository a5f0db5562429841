"""What a temperature of the walk does to a system: it heats either all of it, or the solute alone."""

import math
from dataclasses import dataclass

import openmm

from emenda.arrays import Ints
from emenda.simulation.engine import Engine
from emenda.simulation.forces import SCALED_TORSION, SOLUTE_CHARGE, SOLUTE_SCALE, STRENGTH
from emenda.tempering.ensemble import Energy, TemperatureRange, to_beta


@dataclass(frozen=True)
class SystemHeating:
    """The paper's: the thermostat follows the walk."""

    span: TemperatureRange

    def apply(self, engine: Engine, temperature: float) -> None:
        engine.set_temperature(temperature)
        engine.set_parameter(STRENGTH, self.span.strength(temperature))

    def measure(self, engine: Engine) -> Energy:
        """It changes the engine's parameters, so `apply` must follow."""
        engine.set_parameter(STRENGTH, self.span.walk_strength)
        return Energy(engine.energy())


@dataclass(frozen=True)
class SoluteHeating:
    """The thermostat stays at the coldest T₀, and the solute's energy is scaled by T₀/T instead.

    The water's energy then takes no part in the walk, whose steps it would shorten. At T₀ nothing is changed. The
    system must have been through `make_solute_scalable`.
    """

    span: TemperatureRange

    def apply(self, engine: Engine, temperature: float) -> None:
        _scale(engine, math.sqrt(self.span.coldest / temperature), self.span.eased_strength(temperature))

    def measure(self, engine: Engine) -> Energy:
        """It changes the engine's parameters, so `apply` must follow."""
        # The energy is a parabola in the root of the scale, so three points give its terms. A fourth gives V.
        energies = []
        for root, strength in ((0.0, 0.0), (0.5, 0.0), (1.0, 0.0), (1.0, 1.0)):
            _scale(engine, root, strength)
            energies.append(engine.energy())
        off, half, full, restrained = energies
        with_water, cold = 4 * half - 3 * off - full, to_beta(self.span.coldest)
        quadratic = self.span.curvature * (restrained - full)
        return Energy(full - off - with_water - 2 * cold * quadratic, math.sqrt(cold) * with_water, quadratic)


Heating = SystemHeating | SoluteHeating


def _scale(engine: Engine, root: float, strength: float) -> None:
    engine.set_parameter(SOLUTE_CHARGE, root)
    engine.set_parameter(SOLUTE_SCALE, root**2)
    engine.set_parameter(STRENGTH, root**2 * strength)


def make_solute_scalable(system: openmm.System, solute: Ints) -> None:
    """Let two parameters weaken the particles `solute`, as in REST2 (Wang, Friesner and Berne 2011).

    With `SOLUTE_SCALE` at s and `SOLUTE_CHARGE` at √s, their torsions and their nonbonded energy with each other are
    multiplied by s, and their energy with all else by √s. Bonds and angles stay as they are.
    """
    members = set(solute.tolist())
    for force in list(system.getForces()):
        if isinstance(force, openmm.NonbondedForce):
            _scale_nonbonded(force, members)
        elif isinstance(force, openmm.PeriodicTorsionForce):
            system.addForce(_take_torsions(force, members))


def _scale_nonbonded(force: openmm.NonbondedForce, members: set[int]) -> None:
    force.addGlobalParameter(SOLUTE_SCALE, 1)
    force.addGlobalParameter(SOLUTE_CHARGE, 1)
    for particle in sorted(members):
        charge, sigma, epsilon = force.getParticleParameters(particle)
        force.setParticleParameters(particle, 0, sigma, 0)
        force.addParticleParameterOffset(SOLUTE_CHARGE, particle, charge, 0, 0)
        force.addParticleParameterOffset(SOLUTE_SCALE, particle, 0, 0, epsilon)
    for index in range(force.getNumExceptions()):
        first, second, product, sigma, epsilon = force.getExceptionParameters(index)
        if first in members and (product._value or epsilon._value):
            force.setExceptionParameters(index, first, second, 0, sigma, 0)
            force.addExceptionParameterOffset(SOLUTE_SCALE, index, product, 0, epsilon)


def _take_torsions(force: openmm.PeriodicTorsionForce, members: set[int]) -> openmm.Force:
    scaled = openmm.CustomTorsionForce(SCALED_TORSION)
    scaled.addGlobalParameter(SOLUTE_SCALE, 1)
    for name in ("n", "phase", "k"):
        scaled.addPerTorsionParameter(name)
    for index in range(force.getNumTorsions()):
        *atoms, n, phase, k = force.getTorsionParameters(index)
        if atoms[0] in members:
            scaled.addTorsion(*atoms, [n, phase, k])
            force.setTorsionParameters(index, *atoms, n, phase, 0)
    return scaled
