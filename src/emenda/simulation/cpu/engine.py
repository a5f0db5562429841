"""The engine interface on one CPU core."""

import math

import numpy as np
import openmm

from emenda.arrays import Floats, Ints
from emenda.errors import SimulationError
from emenda.simulation.cpu.barostat import Barostat
from emenda.simulation.cpu.integration import Bath, Integrator
from emenda.simulation.cpu.potential import Potential
from emenda.simulation.cpu.topology import read_topology
from emenda.simulation.engine import Dynamics, Snapshot

_SORTING_CELL = 10.0  # Å
_FIRST_DESCENT = 0.001  # ps: a move of the minimiser is a step of dynamics from rest
_LONGEST_DESCENT = 0.15  # Å for any atom in one move


class CpuEngine:
    """An `Engine` for the systems that `read_topology` covers."""

    def __init__(self, system: openmm.System, dynamics: Dynamics) -> None:
        topology = read_topology(system)
        self._dynamics, self._potential, self._integrator = dynamics, Potential(topology), Integrator(topology)
        self._barostat = Barostat(topology) if topology.barostat else None
        self._forces = np.zeros((len(topology.masses), 3))
        in_terms = np.concatenate([[], *(terms.atoms.ravel() for terms in topology.listed)])
        self._free_waters = topology.waters[~np.isin(topology.waters, in_terms).any(axis=1)]

    def load(self, snapshot: Snapshot, seed: int) -> None:
        if not snapshot.xyz.shape == snapshot.velocities.shape == self._forces.shape:
            raise ValueError("the snapshot is of another system")
        order = _waters_sorted(snapshot, self._free_waters)
        self._own_index = np.argsort(order)
        self._xyz, self._velocities, self._box = (
            np.array(each, float, order="C") for each in (snapshot.xyz[order], snapshot.velocities[order], snapshot.box)
        )
        self._temperature, self._rng, self._steps = snapshot.temperature, np.random.default_rng(seed), 0
        self._potential.forget()
        self.pull(np.empty(0, int), np.empty((0, 3)))

    def snapshot(self) -> Snapshot:
        if not np.isfinite(self._xyz + self._velocities).all():
            raise SimulationError("coordinates are no longer numbers")
        return Snapshot(self.positions(), self._velocities[self._own_index], self._box.copy(), self._temperature)

    def positions(self) -> Floats:
        return self._xyz[self._own_index]

    def forces(self) -> Floats:
        """(particles, 3) in kJ/mol/Å."""
        return self._potential.forces(self._xyz, self._box)[self._own_index]

    def step(self, count: int) -> None:
        bath = Bath(self._dynamics.friction, self._temperature, self._rng)
        for _ in range(count):
            self._steps += 1
            if self._barostat and self._steps % self._barostat.interval == 0:
                self._xyz, self._box = self._barostat.move(self._xyz, self._box, self._potential.energy, self._rng)
            self._step(bath)

    def _step(self, bath: Bath) -> None:
        """The solute gets the whole of its nonbonded impulse in the first inner step, as in r-RESPA."""
        potential, integrator, forces = self._potential, self._integrator, self._forces
        timestep, inner_steps = self._dynamics.timestep, self._dynamics.inner_steps
        potential.write_nonbonded_forces(self._xyz, self._box, forces)
        forces[self._pulled] += self._pulls
        for inner in range(inner_steps):
            if inner_steps > 1:
                integrator.scale_on_solute(forces, inner_steps if inner == 0 else 0)
            potential.add_listed_forces(self._xyz, forces)
            if inner == 0:
                integrator.move_water(self._xyz, self._velocities, forces, timestep, bath)
            integrator.move_solute(self._xyz, self._velocities, forces, timestep / inner_steps, bath)

    def minimise(self, iterations: int) -> None:
        """Steepest descent with each atom's move limited, so that all clashes ease at once."""
        descent = _FIRST_DESCENT
        self._xyz = self._descended(np.zeros_like(self._xyz), descent)  # which only applies the constraints
        energy, forces = self.energy(), self._potential.forces(self._xyz, self._box)
        for _ in range(iterations):
            trial = self._descended(forces, descent)
            if (lower := self._potential.energy(trial, self._box)) < energy:
                self._xyz, energy, descent = trial, lower, 1.1 * descent
                forces = self._potential.forces(self._xyz, self._box)
            else:
                descent *= 0.7

    def energy(self) -> float:
        if not math.isfinite(energy := self._potential.energy(self._xyz, self._box)):
            raise SimulationError("the energy is no longer a number")
        return energy

    def set_parameter(self, name: str, value: float) -> None:
        self._potential.set_parameter(name, float(value))

    def pull(self, particles: Ints, forces: Floats) -> None:
        self._pulled, self._pulls = self._own_index[particles], forces

    def set_temperature(self, temperature: float) -> None:
        self._velocities *= math.sqrt(temperature / self._temperature)
        self._temperature = temperature

    def _descended(self, forces: Floats, descent: float) -> Floats:
        moves = descent**2 * self._integrator.mobilities * np.linalg.norm(forces, axis=1)
        limited = forces / np.maximum(moves / _LONGEST_DESCENT, 1)[:, None]
        xyz = self._xyz.copy()
        for move in (self._integrator.move_water, self._integrator.move_solute):
            move(xyz, np.zeros_like(xyz), limited, descent, Bath(0.0, 0.0, self._rng))
        return xyz


def _waters_sorted(snapshot: Snapshot, waters: Ints) -> Ints:
    """An order of the particles in which `waters` have traded places, so that neighbours are near in memory."""
    within_box = np.nan_to_num(snapshot.xyz[waters[:, 0]]) @ np.linalg.inv(snapshot.box) % 1
    cells = np.floor(within_box * snapshot.box.diagonal() / _SORTING_CELL)
    order = np.arange(len(snapshot.xyz))
    order[waters] = waters[np.lexsort(cells.T)]
    return order
