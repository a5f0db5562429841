"""Forces that no engine can compute, such as those of measurements, in dynamics.

They are computed now and then from the positions, and the engine is given their running mean as a constant force. That
costs next to nothing, and suits measurements, which are averages over time themselves.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from emenda.arrays import Floats, Ints
from emenda.errors import SimulationError
from emenda.simulation.engine import Dynamics, Engine

Forces = Callable[[Floats], Floats]
"""From (N, 3) coordinates in Å to forces in kJ/mol/Å."""
Pull = Callable[[Floats], Forces]
"""It gives the forces for conformations like an (N, 3) one. It is sent to workers, and so must pickle."""

_INTERVAL, _MEMORY = 0.2, 1.0  # ps
_RENEWALS_PER_SETUP = 50


@dataclass(eq=False)
class Pulling:
    """The steps of one segment, with the `particles` pulled if there is a `pull`. The mean begins at zero."""

    engine: Engine
    dynamics: Dynamics
    particles: Ints
    pull: Pull | None
    _renewals: int = 0
    _mean: Floats = field(default_factory=lambda: np.zeros(3))

    def step(self, count: int) -> None:
        if self.pull is None:
            self.engine.step(count)
            return
        parts = max(1, round(count * self.dynamics.timestep / _INTERVAL))
        for steps in np.diff(np.linspace(0, count, parts + 1).round().astype(int)).tolist():
            xyz = self.engine.positions()[self.particles]
            if not np.isfinite(xyz).all():
                raise SimulationError("coordinates are no longer numbers")
            if self._renewals % _RENEWALS_PER_SETUP == 0:
                self._forces = self.pull(xyz)
            self._renewals += 1
            self._mean = self._mean + steps * self.dynamics.timestep / _MEMORY * (self._forces(xyz) - self._mean)
            self.engine.pull(self.particles, self._mean)
            self.engine.step(steps)
