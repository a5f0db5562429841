"""Our own direct-space forces, in place of OpenMM's, which take three quarters of a step on the CPU."""

import math
from collections.abc import Callable

import numpy as np
import openmm
from numpy.polynomial import Chebyshev, Polynomial
from openmm import unit
from scipy import sparse
from scipy.special import erf

from emenda.arrays import Floats
from emenda.simulation.pair_kernel import Pairs, direct_space

_COULOMB = 138.93545764438198  # kJ/mol nm/e²
_DEGREE = 9


class DirectSpace:
    """The function behind an OpenMM `PythonForce`. Clear `with_energy` while only forces are used."""

    def __init__(self, force: openmm.NonbondedForce) -> None:
        atoms = _plain([force.getParticleParameters(index) for index in range(force.getNumParticles())])
        exceptions = _plain([force.getExceptionParameters(index) for index in range(force.getNumExceptions())])
        exceptions = exceptions.reshape(-1, 5)
        excluded = exceptions[:, :2].astype(np.int64)
        table = sparse.coo_array((np.ones(len(excluded)), tuple(excluded.T)), shape=(len(atoms),) * 2)
        table = (table + table.T).tocsr()
        cutoff = force.getCutoffDistance().value_in_unit(unit.nanometer)
        alpha = _ewald_alpha(force)
        charges, sigmas, epsilons = atoms.T
        self.pairs = Pairs(
            cutoff,
            np.column_stack([charges * math.sqrt(_COULOMB), sigmas / 2, 2 * np.sqrt(epsilons)]),
            table.indptr.astype(np.int64),
            table.indices.astype(np.int64),
            excluded,
            exceptions[:, 2:] * (_COULOMB, 1, 4),
            *_screening(alpha, cutoff),
        )
        self.tail = _dispersion_tail(atoms[:, 1:], cutoff) if force.getUseDispersionCorrection() else 0.0
        self.with_energy = True

    def __call__(self, state: openmm.State) -> tuple[float, Floats]:
        xyz = state.getPositions(asNumpy=True)._value  # already in nm; value_in_unit would copy it
        box = state.getPeriodicBoxVectors(asNumpy=True)._value
        if not np.abs(xyz).max() < 1e6:  # the kernel must not index by them
            return math.nan, np.full_like(xyz, math.nan)
        energy, forces = direct_space(xyz, box, self.pairs, self.with_energy)
        return energy + self.tail / box.diagonal().prod(), forces


def take_over_direct_space(system: openmm.System) -> DirectSpace | None:
    """Move the direct space of plain PME to our kernel. Any other system is left as it is."""
    for force in system.getForces():
        if (
            isinstance(force, openmm.NonbondedForce)
            and force.getNonbondedMethod() == force.PME
            and not force.getUseSwitchingFunction()
        ):
            function = DirectSpace(force)
            force.setIncludeDirectSpace(False)
            if not any(isinstance(other, openmm.CustomNonbondedForce) for other in system.getForces()):
                _switch_off_neighbour_list(system, force)
            carrier = openmm.PythonForce(function)
            carrier.setUsesPeriodicBoundaryConditions(True)
            system.addForce(carrier)
            return function
    return None


def _ewald_alpha(force: openmm.NonbondedForce) -> float:
    by_tolerance = math.sqrt(-math.log(2 * force.getEwaldErrorTolerance())) / force.getCutoffDistance()._value
    return force.getPMEParameters()[0]._value or by_tolerance


def _switch_off_neighbour_list(system: openmm.System, force: openmm.NonbondedForce) -> None:
    """OpenMM would spend a third of each step on a list that nothing reads, unless the cutoff is zero.

    The grid follows from the cutoff, so it is fixed first, by OpenMM's own rule.
    """
    alpha, (_, *grid) = _ewald_alpha(force), force.getPMEParameters()
    sides = np.diagonal([vector._value for vector in system.getDefaultPeriodicBoxVectors()])
    by_tolerance = np.ceil(2 * alpha * sides / (3 * force.getEwaldErrorTolerance() ** 0.2)).astype(int).tolist()
    force.setPMEParameters(alpha, *(grid if all(grid) else by_tolerance))
    force.setCutoffDistance(0)


def _plain(rows: list) -> Floats:
    return np.array([[getattr(value, "_value", value) for value in row] for row in rows], float)


def _screening(alpha: float, cutoff: float) -> tuple[tuple, tuple]:
    def potential(r: Floats) -> Floats:
        return erf(alpha * r) / r

    def force(r: Floats) -> Floats:
        return (potential(r) - 2 * alpha / math.sqrt(math.pi) * np.exp(-((alpha * r) ** 2))) / r**2

    def coefficients(function: Callable[[Floats], Floats]) -> tuple:
        fit = Chebyshev.interpolate(lambda x: function(cutoff * np.sqrt((x + 1) / 2)), _DEGREE)
        return tuple(fit.convert(kind=Polynomial).coef[::-1].astype(np.float32))

    return coefficients(potential), coefficients(force)


def _dispersion_tail(parameters: Floats, cutoff: float) -> float:
    """The energy beyond the cutoff, times the volume, averaged over pairs as OpenMM does it."""
    kinds, counts = np.unique(parameters, axis=0, return_counts=True)
    sigma, epsilon = (kinds[:, 0, None] + kinds[:, 0]) / 2, np.sqrt(kinds[:, 1, None] * kinds[:, 1])
    pair_counts = np.outer(counts, counts) + np.diag(counts)
    tails = epsilon * (sigma**12 / (9 * cutoff**9) - sigma**6 / (3 * cutoff**3))
    return float(8 * math.pi * len(parameters) ** 2 * np.average(tails, weights=pair_counts))
