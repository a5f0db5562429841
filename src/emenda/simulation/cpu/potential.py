"""The whole potential of a system: its forces and its energy."""

import math

import numpy as np

from emenda.arrays import Floats
from emenda.restraints.terms import REPULSION_CUTOFF
from emenda.simulation.cpu import listed, pairs
from emenda.simulation.cpu.neighbours import Neighbours
from emenda.simulation.cpu.pme import ParticleMesh
from emenda.simulation.cpu.rows import rows_of
from emenda.simulation.cpu.simd import ROW_LENGTH
from emenda.simulation.cpu.topology import COULOMB, Topology
from emenda.simulation.forces import STRENGTH


class Potential:
    def __init__(self, topology: Topology) -> None:
        self._topology, self._rows = topology, rows_of(topology)
        self._neighbours = Neighbours(self._rows, topology.cutoff)
        self._screening = pairs.screening_for(topology.alpha, topology.cutoff)
        self._values = dict(topology.defaults)
        self._mesh: ParticleMesh | None = None
        self._set_atom_parameters()
        within = topology.waters[:, [0, 1, 0, 2, 1, 2]].reshape(-1, 2)
        products = np.column_stack([self._charges[within].prod(axis=1), np.full(len(within), topology.alpha)])
        self._within_waters = within, products
        self._last_state: tuple[Floats, Floats] | None = None
        self._solute_energy: float | None = None
        self._tail = _water_tail(topology, self._charges[topology.waters[0, 1]])
        if topology.has_dispersion_tail:
            self._tail += _dispersion_tail(topology.parameters_at(topology.defaults)[:, 1:], topology.cutoff)

    def forget(self) -> None:
        """Drop the lists and the grid, which the next state then chooses for itself."""
        self._neighbours.forget()
        self._mesh = self._last_state = None

    def set_parameter(self, name: str, value: float) -> None:
        """Set a global parameter, if the system has it."""
        if name in self._values and self._values[name] != value:
            self._values[name] = value
            self._is_stale |= name in self._topology.atom_parameters
            if self._is_stale or self._topology.repulsion:
                self._solute_energy = None

    def write_nonbonded_forces(self, xyz: Floats, box: Floats, forces: Floats) -> None:
        """Overwrite the (atoms, 3) `forces`. Those within a water are left out: its constraints cancel them."""
        forces[:] = 0
        mesh = self._prepare(xyz, box)
        self._water_pairs(for_energy=False)
        self._solute_pairs(for_energy=False)
        self._neighbours.add_forces_to(forces)
        mesh.add_forces(xyz, box, self._charges, forces)

    def add_listed_forces(self, xyz: Floats, forces: Floats) -> float:
        """Add those of the bonded terms, the restraint, tethers and maps, and give their energy."""
        energy = 0.0
        for terms in self._topology.listed:
            scale = self._values[terms.scaled_by] if terms.scaled_by else 1.0
            if scale != 0:
                energy += terms.kernel(xyz, forces, terms.atoms, terms.parameters, scale)
        return energy

    def forces(self, xyz: Floats, box: Floats) -> Floats:
        """(atoms, 3) All of them."""
        forces = np.empty_like(xyz)
        self.write_nonbonded_forces(xyz, box, forces)
        self.add_listed_forces(xyz, forces)
        self._add_forces_within_waters(xyz, forces)
        return forces

    def energy(self, xyz: Floats, box: Floats) -> float:
        """Parts are kept, since the walk asks about one state at several values of the parameters."""
        is_new = self._last_state is None or not all(map(np.array_equal, self._last_state, (xyz, box)))
        unused = np.zeros_like(xyz)
        if is_new or self._solute_energy is None:
            mesh = self._prepare(xyz, box)
            self._solute_energy = self._solute_pairs(for_energy=True) + mesh.energy(xyz, box, self._charges)
        if is_new:
            self._water_energy = self._water_pairs(for_energy=True) + self._add_forces_within_waters(xyz, unused)
            self._last_state = xyz.copy(), box.copy()
        nonbonded = self._water_energy + self._solute_energy + self._tail / box.diagonal().prod()
        return float(nonbonded + self.add_listed_forces(xyz, unused))

    def _prepare(self, xyz: Floats, box: Floats) -> ParticleMesh:
        is_sorted_anew = self._neighbours.place(xyz, box)
        if is_sorted_anew or self._is_stale:
            if self._is_stale:
                self._set_atom_parameters()
            self._sorted_parameters = self._neighbours.sorted(self._row_parameters)
        if self._mesh is None:
            self._mesh = ParticleMesh(self._topology.alpha, box, len(xyz))
        return self._mesh

    def _water_pairs(self, for_energy: bool) -> float:
        near, water = self._neighbours, self._row_parameters[-1]
        return pairs.water_with_water(near.places, near.forces, near.water_water, water, self._screening, for_energy)

    def _solute_pairs(self, for_energy: bool) -> float:
        near, screening = self._neighbours, self._screening
        rows, solute, water = (near.places, near.forces), self._sorted_parameters, self._row_parameters[-1]
        repulsion = (self._topology.repulsion * self._values.get(STRENGTH, 0.0), REPULSION_CUTOFF**2)
        energy = pairs.solute_with_water(*rows, near.solute_water, solute, water, screening, for_energy)
        return energy + pairs.solute_with_solute(*rows, near.solute_solute, solute, repulsion, screening, for_energy)

    def _add_forces_within_waters(self, xyz: Floats, forces: Floats) -> float:
        return listed.distance_terms(listed.SCREENED, xyz, forces, *self._within_waters, 1.0)

    def _set_atom_parameters(self) -> None:
        """Each site has its charge × √(Coulomb's constant), σ/2, 2√ε, and 1 if the restraint's repulsion acts on it."""
        charges, sigmas, epsilons = self._topology.parameters_at(self._values).T
        self._charges = charges * math.sqrt(COULOMB)
        atoms = self._rows.atoms[: self._rows.solute_count + 1]  # one water stands for all
        by_atom = np.column_stack([self._charges, sigmas / 2, 2 * np.sqrt(epsilons), self._topology.repelling])
        by_site = by_atom[atoms]
        by_site[:, 1:][atoms[:, 1:] == atoms[:, :1]] = 0
        self._row_parameters = np.zeros((len(atoms), ROW_LENGTH), np.float32)
        self._row_parameters[:, :12] = by_site.reshape(-1, 12)
        self._is_stale = False


def _water_tail(topology: Topology, hydrogen_charge: float) -> float:
    """The direct-space energy of waters beyond the cutoff, times the volume. Leaving it out would add 10 bar.

    Averaged over its turns, a water is a neutral shell about its oxygen, and has no Coulomb energy with another. So
    the tail is minus that of the screening outside the cutoff, or plus that inside, which is an integral over k.
    """
    k, cutoff = np.linspace(0, 12 * topology.alpha, 1001)[1:], topology.cutoff
    shell = 2 * hydrogen_charge * (np.sinc(k * topology.water_sides[0] / math.pi) - 1)
    sphere = 4 * math.pi * (np.sin(k * cutoff) - k * cutoff * np.cos(k * cutoff)) / k**3
    integrand = 2 / math.pi * shell**2 * np.exp(-((k / topology.alpha) ** 2) / 4) * sphere
    return float(len(topology.waters) ** 2 / 2 * np.trapezoid(integrand, k))


def _dispersion_tail(parameters: Floats, cutoff: float) -> float:
    """The energy beyond the cutoff, times the volume, from each atom's σ and ε. Pairs are averaged as by OpenMM."""
    kinds, counts = np.unique(parameters, axis=0, return_counts=True)
    sigma, epsilon = (kinds[:, 0, None] + kinds[:, 0]) / 2, np.sqrt(kinds[:, 1, None] * kinds[:, 1])
    pair_counts = np.outer(counts, counts) + np.diag(counts)
    tails = epsilon * (sigma**12 / (9 * cutoff**9) - sigma**6 / (3 * cutoff**3))
    return float(8 * math.pi * len(parameters) ** 2 * np.average(tails, weights=pair_counts))
