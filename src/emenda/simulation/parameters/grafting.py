"""Parameters for some atoms, put into a system that has none for them."""

from typing import TypeVar

import numpy as np
import openmm
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from emenda.arrays import Floats, Ints
from emenda.simulation.parameters.terms import COULOMB_14, LENNARD_JONES_14, Parameters
from emenda.structure.model import Structure

Force = TypeVar("Force", bound=openmm.Force)


def force_of(system: openmm.System, kind: type[Force]) -> Force:
    """The first force of that `kind`, which is added if there is none."""
    if not any(isinstance(force, kind) for force in system.getForces()):
        system.addForce(kind())
    return next(force for force in system.getForces() if isinstance(force, kind))


def graft(system: openmm.System, solute: Structure, parameters: Parameters, constrained: bool) -> None:
    """Change `system`, whose first particles are the solute's. Bonds to hydrogens may be `constrained`."""
    bonds, angles = force_of(system, openmm.HarmonicBondForce), force_of(system, openmm.HarmonicAngleForce)
    for (a, b), spring in parameters.bonds.items():
        if constrained and not solute.is_heavy[[a, b]].all():
            system.addConstraint(a, b, spring.rest)
        else:
            bonds.addBond(a, b, *spring)
    for atoms, spring in parameters.angles.items():
        angles.addAngle(*atoms, *spring)

    torsions = force_of(system, openmm.PeriodicTorsionForce)
    for index in range(torsions.getNumTorsions()):
        *atoms, periodicity, phase, _ = torsions.getTorsionParameters(index)
        if not parameters.lennard_jones.keys().isdisjoint(atoms):  # one of Amber's wildcards has matched
            torsions.setTorsionParameters(index, *atoms, periodicity, phase, 0)
    for atoms, cosines in parameters.torsions.items():
        for cosine in cosines:
            torsions.addTorsion(*atoms, *cosine)
    _graft_nonbonded(force_of(system, openmm.NonbondedForce), solute, parameters)


def _graft_nonbonded(force: openmm.NonbondedForce, solute: Structure, parameters: Parameters) -> None:
    count, changed = len(solute.xyz), np.array(list(parameters.charges))
    table = np.array([[value._value for value in force.getParticleParameters(atom)] for atom in range(count)])
    table[changed, 0] = list(parameters.charges.values())
    table[list(parameters.lennard_jones), 1:] = np.reshape(list(parameters.lennard_jones.values()), (-1, 2))
    charges, sigmas, epsilons = table.T
    # Amber's strands pass a part of a charge from one end to the other, which only the second step can see.
    links = coo_array((np.ones(len(solute.bonds.pairs)), tuple(solute.bonds.pairs.T)), shape=(count, count))
    for groups in (solute.residue_of, connected_components(links, directed=False)[1]):
        _make_whole(charges, solute.charges, groups, changed)
    for atom in changed.tolist():
        force.setParticleParameters(atom, *table[atom])

    pairs = solute.bonds.within(3)
    pairs = pairs[np.isin(pairs, changed).any(axis=1)]
    for a, b in pairs[~solute.bonds.are_within(2, pairs)].tolist():
        epsilon = LENNARD_JONES_14 * np.sqrt(epsilons[a] * epsilons[b])
        force.addException(a, b, COULOMB_14 * charges[a] * charges[b], (sigmas[a] + sigmas[b]) / 2, epsilon, True)


def _make_whole(charges: Floats, formal: Ints, groups: Ints, changed: Ints) -> None:
    """Shift the `changed` charges in place, so that each group that has some sums to its formal charge."""
    lacking = np.bincount(groups, formal - charges)
    charges[changed] += lacking[groups[changed]] / np.bincount(groups[changed])[groups[changed]]
