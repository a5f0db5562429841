"""The energy that is minimised: springs on the geometry, repulsion between atoms, and tethers to a target."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from emenda.arrays import Flags, Floats, Ints
from emenda.restraints.terms import Terms
from emenda.simulation.cpu import listed
from emenda.simulation.minimiser import kernels
from emenda.simulation.minimiser.lbfgs import minimise
from emenda.structure.stereochemistry.contacts import Contacts

_SKIN = 1.0  # Å beyond contact, within which pairs are listed
_HYDROGEN_BOND_OVERLAP = 0.6  # Å more than other pairs may have
_TOLERANCE = 2.0  # kJ/mol/Å

Term = Callable[[Floats, Floats], float]
"""It gives the energy of (N, 3) coordinates, and adds to their (N, 3) gradient."""


@dataclass(frozen=True, eq=False)
class Energy:
    """Of N atoms, in kJ/mol, Å and radians."""

    bonds: Terms
    angles: Terms
    dihedrals: Terms
    contacts: Contacts
    overlap: float
    """How far atoms may overlap before they repel."""
    repulsion: Floats
    """(N,) The stiffness of a contact is the greater of its two atoms'."""
    target: Floats
    """(N, 3)"""
    tethers: Floats
    """(N,) Their stiffness."""
    riders: Ints = field(default_factory=lambda: np.empty((0, 4), int))
    """(H, 4) Each hydrogen, its parent, and two more heavy atoms among which it keeps the place that it starts from."""
    extra: tuple[Term, ...] = ()
    """Any further terms, such as an experiment's."""

    def minimised(self, xyz: Floats, free: Flags, iterations: int) -> Floats:
        """(N, 3) `xyz`, with only the heavy atoms that are `free` moved, and their hydrogens."""
        if not free.any():
            return xyz
        problem = Problem(self, xyz, free)
        return problem.placed(minimise(problem, xyz[problem.free].ravel(), iterations, _TOLERANCE))


class Problem:
    """An energy as a function of the coordinates of its free atoms, with only the terms that those can change."""

    def __init__(self, energy: Energy, xyz: Floats, free: Flags) -> None:
        self._energy, self._xyz, self.free = energy, np.array(xyz, float, order="C"), np.flatnonzero(free)
        tethers = np.column_stack([energy.target, energy.tethers])[self.free]
        self._listed: list[tuple[Callable[..., float], Ints, Floats]] = [
            (listed.tether_terms, self.free[:, None].astype(np.uint32), tethers)
        ]
        for kernel, terms in (
            (partial(listed.distance_terms, listed.HARMONIC), energy.bonds),
            (listed.angle_terms, energy.angles),
            (partial(listed.dihedral_terms, listed.STIFF), energy.dihedrals),
        ):
            own = terms.where(free[terms.atoms].any(axis=1))
            atoms, parameters = np.ascontiguousarray(own.atoms, np.uint32), np.column_stack(own[1:3])
            self._listed.append((kernel, atoms, parameters))
        riders = energy.riders[free[energy.riders[:, 1:]].any(axis=1)]
        spoke, u, v = (self._xyz[riders[:, column]] - self._xyz[riders[:, 1]] for column in (0, 2, 3))
        # A hydrogen with no plane to go by, as in methanol, stays in line with its bond.
        basis = np.stack([u, v, np.cross(u, v)], axis=1)
        weights = np.linalg.solve(basis @ basis.mT + 1e-4 * np.eye(3), basis @ spoke[..., None])[..., 0]
        self._riders = (riders, np.ascontiguousarray(weights))
        self._moves = free.copy()
        self._moves[riders[:, 0]] = True
        self._listed_at = np.full(3 * len(self.free), np.inf)

    def placed(self, x: Floats) -> Floats:
        """(N, 3) coordinates, from the free atoms' as one flat array."""
        self._xyz[self.free] = x.reshape(-1, 3)
        kernels.place_riders(self._xyz, *self._riders)
        return self._xyz

    def __call__(self, x: Floats) -> tuple[float, Floats]:
        """The energy and its gradient."""
        xyz = self.placed(x)
        if np.abs(x - self._listed_at).max() > _SKIN / 2:
            self._listed_at = x
            self._contacts = self._list_contacts()
        gradient = np.zeros_like(xyz)
        value = kernels.contact_energy(xyz, *self._contacts, gradient)
        value += sum(term(xyz, gradient) for term in self._energy.extra)
        kernels.pass_on_gradient(xyz, *self._riders, gradient)
        for kernel, atoms, parameters in self._listed:
            value -= kernel(xyz, gradient, atoms, parameters, -1.0)  # the gradient is minus the forces
        return value, gradient[self.free].ravel()

    def _list_contacts(self) -> tuple[Ints, Floats, Floats]:
        energy, contacts = self._energy, self._energy.contacts
        radii = contacts.radii - energy.overlap / 2
        pairs = kernels.near_pairs(self._xyz, np.arange(len(radii)), radii + _SKIN / 2, contacts.bonded)
        pairs = pairs[self._moves[pairs[:, 0]] | self._moves[pairs[:, 1]]]
        first, second = pairs.T
        limits = radii[first] + radii[second] - _HYDROGEN_BOND_OVERLAP * contacts.can_hydrogen_bond(pairs)
        return pairs, limits, np.maximum(energy.repulsion[first], energy.repulsion[second])
