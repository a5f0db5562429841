"""An OpenMM system as the arrays that the CPU engine works on, or the reason why it cannot be."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import openmm
from scipy import sparse

from emenda.arrays import Flags, Floats, Ints
from emenda.restraints.terms import REPULSION_CUTOFF
from emenda.simulation import forces
from emenda.simulation.cpu import listed
from emenda.units import ANGSTROM_PER_NM

COULOMB = 1389.3545764438198  # kJ/mol Å/e²
_NM = ANGSTROM_PER_NM
_STRICTER = 0.4  # times OpenMM's tolerance, which makes up for cutting waters off whole: the errors are then alike
_FLEXIBLE = ((1, 1.0), (3, 0.5))  # the periodicities of a flexible dihedral, and their shares of its strength
_NUMBER = re.compile(r"-?\d+\.?\d*(?:e[-+]?\d+)?")


class NotCovered(Exception):
    """The system has something that the CPU engine lacks. The message names it."""


class Listed(NamedTuple):
    """Terms of one form."""

    kernel: Callable[..., float]
    """One of `listed`."""
    atoms: Ints
    parameters: Floats
    scaled_by: str | None = None
    """The global parameter that multiplies them."""


@dataclass(frozen=True, eq=False)
class Topology:
    masses: Floats
    waters: Ints
    """(waters, 3) The oxygen and the hydrogens of each."""
    water_sides: tuple[float, float]
    """O-H and H-H."""
    constrained: Ints
    """(pairs, 2) Those outside water."""
    constrained_lengths: Floats
    cutoff: float
    alpha: float
    """Ewald's, in 1/Å."""
    atom_parameters: dict[str | None, Floats]
    """(atoms, 3) Charge, σ and ε: under None their fixed part, and under a global parameter what it multiplies."""
    excluded: Ints
    """(pairs, 2)"""
    has_dispersion_tail: bool
    listed: list[Listed]
    repulsion: float
    """The restraint's C₁₂."""
    repelling: Flags
    defaults: dict[str, float]
    """The global parameters."""
    barostat: openmm.MonteCarloBarostat | None

    def parameters_at(self, values: dict[str, float]) -> Floats:
        """(atoms, 3) Charge, σ and ε at these values of the global parameters."""
        return np.sum([part * values[name] if name else part for name, part in self.atom_parameters.items()], axis=0)

    def graph(self, *pairs: Ints) -> sparse.csr_array:
        """The atoms, joined both ways by each (n, 2) of `pairs`."""
        joined = np.concatenate([*pairs, *(each[:, ::-1] for each in pairs)])
        return sparse.csr_array((np.ones(len(joined)), tuple(joined.T)), shape=(len(self.masses),) * 2)


def read_topology(system: openmm.System) -> Topology:
    """Raises `NotCovered` for a system with any force, option or particle that is not read here."""
    masses = _table(lambda atom: [system.getParticleMass(atom)], system.getNumParticles(), 1)[:, 0]
    nonbonded = [force for force in system.getForces() if isinstance(force, openmm.NonbondedForce)]
    if len(nonbonded) != 1 or nonbonded[0].getNonbondedMethod() != openmm.NonbondedForce.PME:
        raise NotCovered("systems without a box of water")
    if not masses.all():
        raise NotCovered("four-site water")
    [main] = nonbonded
    if main.getUseSwitchingFunction() or main.getExceptionsUsePeriodicBoundaryConditions():
        raise NotCovered("a switched cutoff")
    cutoff = _NM * main.getCutoffDistance()._value
    by_tolerance = math.sqrt(-math.log(2 * _STRICTER * main.getEwaldErrorTolerance())) / cutoff
    atom_parameters = _atom_parameters(main)
    excluded, terms = _exceptions(main)
    repulsion, repelling, barostat, defaults = 0.0, np.zeros(len(masses), bool), None, {}
    for force in system.getForces():
        if isinstance(force, openmm.MonteCarloBarostat):
            barostat = force
            continue
        if isinstance(force, openmm.CustomNonbondedForce):
            repulsion = _repulsion(force)
            repelling[list(force.getInteractionGroupParameters(0)[0])] = True
        elif not isinstance(force, openmm.NonbondedForce):
            terms.append(_listed(force))
        for index in range(force.getNumGlobalParameters() if hasattr(force, "getNumGlobalParameters") else 0):
            defaults[force.getGlobalParameterName(index)] = force.getGlobalParameterDefaultValue(index)
    terms = [each for each in terms if len(each.atoms)]
    constraints = _table(system.getConstraintParameters, system.getNumConstraints(), 3)
    pairs, lengths = constraints[:, :2].astype(np.uint32), _NM * constraints[:, 2]
    waters, water_sides = _rigid_waters(pairs, lengths, masses, atom_parameters)
    if np.isin(excluded, waters).any(axis=1).sum() != waters.size:
        raise NotCovered("water that is bonded to the solute")
    others = _interleaved(np.flatnonzero(~np.isin(pairs[:, 0], waters)))
    return Topology(
        masses=masses,
        waters=waters,
        water_sides=water_sides,
        constrained=pairs[others],
        constrained_lengths=lengths[others],
        cutoff=cutoff,
        alpha=main.getPMEParameters()[0]._value / _NM or by_tolerance,  # OpenMM gives 0 unless one was set
        atom_parameters=atom_parameters,
        excluded=excluded,
        has_dispersion_tail=main.getUseDispersionCorrection(),
        listed=terms,
        repulsion=repulsion,
        repelling=repelling,
        defaults=defaults,
        barostat=barostat,
    )


def _table(get: Callable[[int], Any], count: int, columns: int) -> Floats:
    """What `get` gives for each index, in OpenMM's units, with a custom force's own parameters as further columns."""
    rows = []
    for index in range(count):
        row: list[float] = []
        for value in get(index):
            row += value if isinstance(value, tuple) else [getattr(value, "_value", value)]
        rows.append(row)
    return np.array(rows, float).reshape(count, columns)


def _terms(kernel: Callable[..., float], table: Floats, atoms: int, units: Any = 1, scaled_by: Any = None) -> Listed:
    """From a table of so many `atoms`, and then parameters that `units` multiply."""
    return Listed(kernel, table[:, :atoms].astype(np.uint32), table[:, atoms:] * units, scaled_by)


def _atom_parameters(force: openmm.NonbondedForce) -> dict[str | None, Floats]:
    fixed = _table(force.getParticleParameters, force.getNumParticles(), 3) * (1, _NM, 1)
    parts: dict[str | None, Floats] = {None: fixed}
    for index in range(force.getNumParticleParameterOffsets()):
        name, atom, charge, sigma, epsilon = force.getParticleParameterOffset(index)
        if name not in parts:
            parts[name] = np.zeros_like(fixed)
        parts[name][atom] += charge, _NM * sigma, epsilon
    return parts


def _exceptions(force: openmm.NonbondedForce) -> tuple[Ints, list[Listed]]:
    """All excluded pairs, and the terms of those that have their own."""
    table = _table(force.getExceptionParameters, force.getNumExceptions(), 5)
    parts: dict[str | None, list] = {None: list(table[(table[:, 2] != 0) | (table[:, 4] != 0)])}
    for index in range(force.getNumExceptionParameterOffsets()):
        name, exception, product, _, epsilon = force.getExceptionParameterOffset(index)
        first, second, _, sigma, _ = table[exception]
        parts.setdefault(name, []).append((first, second, product, sigma, epsilon))
    kernel = partial(listed.distance_terms, listed.SCALED_PAIR)
    terms = [_terms(kernel, np.reshape(rows, (-1, 5)), 2, (COULOMB, _NM, 1), name) for name, rows in parts.items()]
    return table[:, :2].astype(np.uint32), terms


def _listed(force: openmm.Force) -> Listed:
    harmonic = partial(listed.distance_terms, listed.HARMONIC)
    if isinstance(force, openmm.HarmonicBondForce):
        return _terms(harmonic, _table(force.getBondParameters, force.getNumBonds(), 4), 2, (_NM, _NM**-2))
    if isinstance(force, openmm.HarmonicAngleForce):
        return _terms(listed.angle_terms, _table(force.getAngleParameters, force.getNumAngles(), 5), 3)
    if isinstance(force, openmm.PeriodicTorsionForce):
        return _fourier(_table(force.getTorsionParameters, force.getNumTorsions(), 7))
    if isinstance(force, openmm.OrientationRestraintForce):
        atoms = np.array(force.getParticles(), np.uint32)
        places = _NM * np.array(force.getReferencePositions()._value)[atoms]
        return Listed(partial(listed.orientation_term, force.getK()._value), atoms[:, None], places - places.mean(0))
    formula = force.getEnergyFunction() if hasattr(force, "getEnergyFunction") else None
    if formula == forces.SCALED_TORSION:
        return _fourier(_table(force.getTorsionParameters, force.getNumTorsions(), 7), forces.SOLUTE_SCALE)
    if formula == forces.tether_formula(periodic=True):  # this engine never wraps a molecule, so needs no images
        table = _table(force.getParticleParameters, force.getNumParticles(), 5)
        return _terms(listed.tether_terms, table, 1, (_NM, _NM, _NM, 1), forces.TETHER)
    if formula and formula.startswith(forces.DENSITY):
        return _map(force)
    if formula and formula.startswith(f"{forces.STRENGTH} * "):
        return _restraint(force, formula.removeprefix(f"{forces.STRENGTH} * "))
    raise NotCovered(force.getName())


def _restraint(force: openmm.Force, formula: str) -> Listed:
    name = next((name for name, known in forces.FORMULAS.items() if known == formula), None)
    terms = partial(_terms, scaled_by=forces.STRENGTH)
    if name == "angles":
        return terms(listed.angle_terms, _table(force.getAngleParameters, force.getNumAngles(), 6)[:, :5], 3)
    if name in ("rigid_dihedrals", "flexible_dihedrals"):
        table = _table(force.getTorsionParameters, force.getNumTorsions(), 7)[:, :6]
        if name == "rigid_dihedrals":
            return terms(partial(listed.dihedral_terms, listed.STIFF), table, 4)
        atoms, angle, k = table[:, :4], table[:, 4], table[:, 5]
        series = [np.column_stack([atoms, np.full(len(k), n), n * angle + np.pi, k * share]) for n, share in _FLEXIBLE]
        return _fourier(np.concatenate(series), forces.STRENGTH)
    if name is not None:
        form = {"bonds": listed.HARMONIC, "contacts": listed.CONTACT, "wells": listed.WELL}[name]
        return terms(partial(listed.distance_terms, form), _table(force.getBondParameters, force.getNumBonds(), 5), 2)
    c12 = _first_number(formula)
    if formula != f"({c12}) * {forces.REPULSION}":
        raise NotCovered(force.getName())
    pairs = _table(force.getBondParameters, force.getNumBonds(), 2)
    table = np.column_stack([pairs, np.tile((c12, REPULSION_CUTOFF), (len(pairs), 1))])
    return terms(partial(listed.distance_terms, listed.REPULSION), table, 2)


def _fourier(table: Floats, scaled_by: str | None = None) -> Listed:
    """Rows of four atoms, n, φ₀ and k, for k (1 + cos(nφ - φ₀)). Those of one dihedral are summed."""
    table = table[table[:, 6] != 0]
    atoms, dihedral = np.unique(table[:, :4].astype(np.uint32), axis=0, return_inverse=True)
    n, phase, k = table[:, 4].astype(int), table[:, 5], table[:, 6]
    series = np.zeros((len(atoms), 2 * n.max(initial=0) + 2))
    for column, values in ((0 * n, k), (2 * n, k * np.cos(phase)), (2 * n + 1, k * np.sin(phase))):
        np.add.at(series, (dihedral.ravel(), column), values)
    return Listed(partial(listed.dihedral_terms, listed.FOURIER), atoms, series, scaled_by)


def _map(force: openmm.CustomCompoundBondForce) -> Listed:
    *shape, values = force.getTabulatedFunction(0).getFunctionParameters()
    grid = np.ascontiguousarray(np.reshape(values, shape, order="F"))
    atoms = _table(force.getBondParameters, force.getNumBonds(), 1)
    origin, spacing = forces.grid_placement(force.getEnergyFunction())
    table = np.column_stack([atoms, np.tile((*origin, spacing), (len(atoms), 1))])
    return _terms(partial(listed.map_terms, grid), table, 1, scaled_by=forces.DENSITY)


def _repulsion(force: openmm.CustomNonbondedForce) -> float:
    c12 = _first_number(force.getEnergyFunction())
    if force.getEnergyFunction() != f"{forces.STRENGTH} * {c12} * {forces.REPULSION}":
        raise NotCovered(force.getName())
    return c12


def _first_number(formula: str) -> float:
    found = _NUMBER.search(formula)
    return float(found[0]) if found else math.nan


def _rigid_waters(
    pairs: Ints, lengths: Floats, masses: Floats, parameters: dict[str | None, Floats]
) -> tuple[Ints, tuple[float, float]]:
    """The triangles of constraints, each an atom and the next two, and their sides. All must be the same water."""
    first, gap = pairs.min(axis=1), np.ptp(pairs, axis=1)
    sides = np.zeros((len(masses) + 1, 3))  # from each atom to the next, and to the one after that
    sides[first[gap <= 2], gap[gap <= 2]] = lengths[gap <= 2]
    oxygens = np.flatnonzero((sides[:-1, 1] > 0) & (sides[:-1, 2] > 0) & (sides[1:, 1] > 0))
    if not len(oxygens):
        raise NotCovered("systems without rigid water")
    waters = oxygens[:, None] + np.arange(3)
    atoms = np.column_stack([masses, parameters[None]])[waters]
    side, base = sides[oxygens[0], 1], sides[oxygens[0] + 1, 1]
    is_same = (atoms == atoms[0, [0, 1, 1]]).all() and np.allclose(sides[oxygens, 1:], side)
    is_scaled = any(part[waters].any() for name, part in parameters.items() if name)
    if not is_same or is_scaled or parameters[None][waters[0, 1], 2] != 0:
        raise NotCovered("this model of water")
    return waters.astype(np.uint32), (side, base)


def _interleaved(chosen: Ints) -> Ints:
    """The `chosen` constraints in an order in which neighbours share no atom, so that a processor can overlap them."""
    return np.concatenate([chosen[start::4] for start in range(4)])
