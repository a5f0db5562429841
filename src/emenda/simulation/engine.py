"""What the driver asks of an engine. An OpenMM `System` describes the molecules to every engine."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from emenda.arrays import Floats, Ints


class Snapshot(NamedTuple):
    """All that dynamics need to go on, in any engine."""

    xyz: Floats
    """(particles, 3) in Å."""
    velocities: Floats
    """(particles, 3) in Å/ps."""
    box: Floats
    """(3, 3) Its rows are the box's vectors, in Å."""
    temperature: float
    """The thermostat's, in K."""


@dataclass(frozen=True)
class Dynamics:
    timestep: float
    """In ps."""
    friction: float
    """In 1/ps."""
    inner_steps: int = 1
    """The bonded terms take so many shorter steps within each. An engine may give all forces the shorter step."""

    def steps(self, time: float) -> int:
        """How many make `time` ps; at least one."""
        return max(1, round(time / self.timestep))


class Engine(Protocol):
    """Langevin dynamics of one system. If they blow up, a method raises `SimulationError`."""

    def load(self, snapshot: Snapshot, seed: int) -> None:
        """Go to a snapshot. On a CPU, all that follows depends on the snapshot, the seed and the parameters alone."""

    def snapshot(self) -> Snapshot:
        """The present state."""

    def positions(self) -> Floats:
        """(particles, 3) in Å."""

    def step(self, count: int) -> None:
        """Make so many steps."""

    def minimise(self, iterations: int) -> None:
        """Lower the potential energy, keeping the constraints."""

    def energy(self) -> float:
        """The potential energy in kJ/mol."""

    def set_parameter(self, name: str, value: float) -> None:
        """Set one of the global parameters that `forces` names, if the system has it."""

    def pull(self, particles: Ints, forces: Floats) -> None:
        """Until the next call or `load`, add (n, 3) `forces` in kJ/mol/Å to every step. They count in no energy."""

    def set_temperature(self, temperature: float) -> None:
        """Move the thermostat, and scale the velocities with it, so that only the potential energy has to follow."""


def new_seed(rng: np.random.Generator) -> int:
    """A seed for `Engine.load`. OpenMM takes 0 to mean a seed of its own choice."""
    return int(rng.integers(1, 2**31 - 1))
