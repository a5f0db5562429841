"""The CPU engine against OpenMM, against exact results, and against states that have blown up."""

import copy
import os
import subprocess
import sys

import numpy as np
import openmm
import pytest
from molecules import peptide
from numpy.linalg import det, inv
from openmm import unit
from scipy.spatial.transform import Rotation
from scipy.special import erf

from emenda.errors import SimulationError
from emenda.restraints.ebm import ensemble_based_model
from emenda.restraints.sbm import structure_based_model
from emenda.simulation import forces
from emenda.simulation.cpu.barostat import Barostat
from emenda.simulation.cpu.engine import CpuEngine
from emenda.simulation.cpu.topology import COULOMB, read_topology
from emenda.simulation.engine import Dynamics, Snapshot
from emenda.simulation.factory import make_engine
from emenda.simulation.heating import make_solute_scalable
from emenda.simulation.openmm.engine import OpenMMEngine
from emenda.simulation.particles import particles_of
from emenda.simulation.platforms import make_context
from emenda.simulation.protocols import PROTOCOLS
from emenda.simulation.solvation import in_water
from emenda.simulation.systems import at_rest, periodic_system
from emenda.units import BOLTZMANN

DYNAMICS = Dynamics(timestep=0.004, friction=5)


def nonbonded(system):
    return next(force for force in system.getForces() if isinstance(force, openmm.NonbondedForce))


def tight_ewald(system, state, **parameters):
    """OpenMM's energy, and forces in kJ/mol/Å, with an error fifty times smaller than usual."""
    system = copy.deepcopy(system)
    nonbonded(system).setEwaldErrorTolerance(1e-5)
    context = make_context(system, openmm.VerletIntegrator(0.001), "CPU")
    context.setPeriodicBoxVectors(*state.box / 10)
    context.setPositions(state.xyz / 10)
    for name, value in parameters.items():
        context.setParameter(name, value)
    found = context.getState(energy=True, forces=True)
    return found.getPotentialEnergy()._value, found.getForces(asNumpy=True)._value / 10


def loaded(system, state, dynamics=DYNAMICS, **parameters):
    engine = CpuEngine(system, dynamics)
    engine.load(state, seed=1)
    for name, value in parameters.items():
        engine.set_parameter(name, value)
    return engine


def error(found, expected):
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


def masses(system):
    return np.array([system.getParticleMass(index)._value for index in range(system.getNumParticles())])


def kinetic_energy(system, velocities):
    return masses(system) @ (velocities**2).sum(axis=1) / 200


@pytest.fixture(scope="module")
def wet():
    """A charged peptide with its ions, at 300 K and 1 bar."""
    structure, protocol = peptide(count=8), PROTOCOLS["explicit"].as_in_format_1()
    molecules = in_water(particles_of(structure, protocol.force_field), "dodecahedron", 10, protocol.cutoff)
    system = periodic_system(molecules, protocol)
    pressed = copy.deepcopy(system)
    pressed.addForce(openmm.MonteCarloBarostat(1 * unit.bar, 300, 5))
    engine = loaded(pressed, at_rest(molecules, 300), Dynamics(0.004, 20))
    engine.minimise(50)
    engine.step(1000)
    return structure, molecules, system, engine.snapshot()


def test_forces_and_energy_are_those_of_tight_ewald(wet):
    _, _, system, state = wet
    energy, expected = tight_ewald(system, state)
    far_outside = state._replace(xyz=state.xyz + 300 * state.box[2] - 200 * state.box[1])
    for engine in (loaded(system, state), loaded(system, far_outside)):
        assert error(engine.forces(), expected) < 1e-3
        assert engine.energy() == pytest.approx(energy, rel=3e-4)


def test_a_pull_gives_newtons_momentum_in_both_engines_and_counts_in_no_energy(wet):
    _, molecules, system, state = wet
    forces, dynamics = np.tile([3.0, -1.0, 2.0], (len(molecules.heavy), 1)), Dynamics(0.002, 0)
    for engine in (CpuEngine(system, dynamics), OpenMMEngine(copy.deepcopy(system), dynamics, "CPU")):
        found = []
        for is_pulled in (True, False):  # loading ends the pull
            engine.load(state, 1)
            if is_pulled:
                engine.pull(molecules.heavy, forces)
            energy = engine.energy()
            engine.step(5)
            found.append((energy, masses(system) @ engine.snapshot().velocities))
        assert found[0][0] == pytest.approx(found[1][0], abs=0.1)
        assert found[0][1] - found[1][1] == pytest.approx(100 * 5 * 0.002 * forces.sum(axis=0), rel=0.01)


def ewald_sum(force, xyz, box, alpha=0.35):
    """The energy and forces of a NonbondedForce, summed plainly: OpenMM itself is off for some of these states."""
    rows = [[value._value for value in force.getParticleParameters(index)] for index in range(len(xyz))]
    charges, sigmas, epsilons = np.transpose(rows) * [[np.sqrt(COULOMB)], [10], [1]]
    apart = xyz[:, None] - xyz
    for axis in (2, 1, 0):
        apart -= np.rint(apart[..., axis, None] / box[axis, axis]) * box[axis]
    r = np.linalg.norm(apart, axis=2) + 1e3 * np.eye(len(xyz))
    products, sigma = np.outer(charges, charges), (sigmas[:, None] + sigmas) / 2
    bare, depth = products.copy(), 4 * np.sqrt(np.outer(epsilons, epsilons))
    for a, b, *own in map(force.getExceptionParameters, range(force.getNumExceptions())):
        for table, value, factor in zip((bare, sigma, depth), own, (COULOMB, 10, 4), strict=True):
            table[a, b] = table[b, a] = factor * value._value

    def direct(r):
        return (bare - products * erf(alpha * r)) / r + depth * ((sigma / r) ** 12 - (sigma / r) ** 6)

    pushes = (r < 10) * (direct(r - 1e-5) - direct(r + 1e-5)) / (2e-5 * r)
    waves = 2 * np.pi * np.array([m for m in np.array(list(np.ndindex(25, 25, 25))) - 12 if m.any()]) @ inv(box).T
    squares, phases = (waves**2).sum(axis=1), charges * np.exp(1j * waves @ xyz.T)
    weights, factors = 2 * np.pi / det(box) * np.exp(-squares / (4 * alpha**2)) / squares, phases.sum(axis=1)
    own = alpha / np.sqrt(np.pi) * charges @ charges + np.pi * charges.sum() ** 2 / (2 * det(box) * alpha**2)
    energy = direct(r)[r < 10].sum() / 2 + weights @ np.abs(factors) ** 2 - own
    reciprocal = 2 * (phases * (weights * factors.conj())[:, None]).imag.T @ waves
    return energy, (pushes[..., None] * apart).sum(axis=1) + reciprocal


@pytest.mark.parametrize("seed", range(6))
def test_any_triclinic_box_with_waters_ions_and_chains_across_its_faces(seed):
    rng = np.random.default_rng(seed)
    box = np.diag(rng.uniform(20.1, 30, 3))  # down to twice the cutoff
    box[1, 0], box[2, 0], box[2, 1] = rng.uniform(-0.5, 0.5, 3) * box[[0, 0, 1], [0, 0, 1]]
    system, force, xyz = openmm.System(), openmm.NonbondedForce(), []
    system.setDefaultPeriodicBoxVectors(*box / 10)
    force.setNonbondedMethod(force.PME)
    force.setUseDispersionCorrection(False)
    solute_share = [0, 0.1, 0.3, 0.5, 0.7, 0.9][seed]
    for place in (np.array(list(np.ndindex(5, 5, 5))) / 5 + rng.integers(-2, 3, (125, 3))) @ box:
        is_water, first = rng.random() >= solute_share, len(xyz)
        if is_water:
            turn = np.linalg.qr(rng.normal(size=(3, 3)))[0]
            xyz += list(place + np.array([[0, 0, 0], [0.6, 0.8, 0], [0.6, -0.8, 0]]) @ turn)
            atoms = [(-0.8, 0.3, 0.6), (0.4, 1, 0), (0.4, 1, 0)]
            for a, b, length in ((0, 1, 0.1), (0, 2, 0.1), (1, 2, 0.16)):
                system.addConstraint(first + a, first + b, length)
        else:
            atoms = [(rng.uniform(-1, 1), rng.uniform(0.1, 0.2), rng.choice([0, 0.5])) for _ in range(rng.integers(5))]
            xyz += list(place + 1.1 * np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1]])[: len(atoms)])
        for index, atom in enumerate(atoms):
            system.addParticle(12)
            force.addParticle(*atom)
            for earlier in range(index):
                force.addException(first + earlier, first + index, *((0.2, 0.1, 0.3) if index == 3 else (0, 1, 0)))
    system.addForce(force)
    state = Snapshot(np.array(xyz), np.zeros((len(xyz), 3)), box, 300)
    energy, expected = ewald_sum(force, state.xyz, box)
    engine = loaded(system, state)
    assert np.abs(engine.forces() - expected).max() < 0.5
    assert engine.energy() == pytest.approx(energy, abs=3)


def add_term(name, system, structure, molecules, state):
    """Gives the parameter that scales it."""
    heavy, rng = molecules.heavy, np.random.default_rng(0)
    if name == "tether":
        places, stiffness = state.xyz[heavy] + rng.normal(size=(len(heavy), 3)), rng.uniform(1, 9, len(heavy))
        system.addForce(forces.tether_force(heavy, places, stiffness, periodic=True))
        return forces.TETHER
    if name == "map":  # some atoms are beyond it
        origin = state.xyz[heavy].mean(axis=0) - 5
        system.addForce(forces.grid_force(heavy, rng.normal(size=(8, 9, 10)), origin, 1.3))
        return forces.DENSITY
    members = structure.xyz + rng.normal(0, 0.4, (30, *structure.xyz.shape))
    members[:, ~np.isin(structure.atom_names, ["N", "CA", "C", "O", "CB"])] = np.nan  # which leaves some contacts
    restraint = ensemble_based_model(structure_based_model(structure), members)
    assert all(len(terms.atoms) for terms in restraint.term_sets().values())
    forces.add_restraint(system, restraint, heavy)
    return forces.STRENGTH


@pytest.mark.parametrize("name", ["restraint", "tether", "map"])
def test_each_added_force_is_openmms(wet, name):
    structure, molecules, plain, state = wet
    system = copy.deepcopy(plain)
    parameter = add_term(name, system, structure, molecules, state)
    (off, off_forces), (on, on_forces) = (tight_ewald(system, state, **{parameter: x}) for x in (0, -17))
    without, with_it = (loaded(system, state, **{parameter: x}) for x in (0, -17))
    assert with_it.energy() - without.energy() == pytest.approx(on - off, rel=1e-5, abs=0.02)
    assert error(with_it.forces() - without.forces(), on_forces - off_forces) < 1e-4


@pytest.mark.parametrize("mirror", [1, -1])
def test_the_restraint_on_turning_is_openmms(wet, mirror):
    _, molecules, plain, state = wet
    system, turn = copy.deepcopy(plain), Rotation.from_rotvec([0.3, -0.2, 0.4]).as_matrix()
    places = state.xyz @ turn * (1, 1, mirror) + np.random.default_rng(0).normal(size=state.xyz.shape)
    system.addForce(forces.orientation_force(molecules.heavy, places))
    (off, off_forces), (on, on_forces) = (tight_ewald(each, state) for each in (plain, system))
    without, with_it = loaded(plain, state), loaded(system, state)
    assert with_it.energy() - without.energy() == pytest.approx(on - off, rel=1e-4)
    assert error(with_it.forces() - without.forces(), on_forces - off_forces) < 1e-3


def test_a_scaled_solute_is_the_plain_one_at_full_scale_and_openmms_below(wet):
    _, molecules, plain, state = wet
    system = copy.deepcopy(plain)
    make_solute_scalable(system, np.arange(molecules.heavy.max() + 1))
    engine, unscaled = loaded(system, state), loaded(plain, state)
    assert engine.energy() == pytest.approx(unscaled.energy(), abs=1e-3)
    scales = {forces.SOLUTE_SCALE: 0.64, forces.SOLUTE_CHARGE: 0.8}
    for name, value in scales.items():
        engine.set_parameter(name, value)
    energy, expected = tight_ewald(system, state, **scales)
    assert error(engine.forces(), expected) < 1e-3 < error(unscaled.forces(), expected) / 10
    assert engine.energy() - unscaled.energy() == pytest.approx(energy - tight_ewald(plain, state)[0], abs=0.5)


def test_steps_without_the_thermostat_are_openmms(wet):
    _, _, system, state = wet
    ours, theirs = loaded(system, state, Dynamics(0.004, 0)), OpenMMEngine(system, Dynamics(0.004, 0), "CPU")
    theirs.load(state, seed=1)
    for engine in (ours, theirs):
        engine.step(10)
    assert error(ours.snapshot().velocities, theirs.snapshot().velocities) < 0.01
    assert np.abs(ours.positions() - theirs.positions()).max() < 0.01


def test_inner_steps_follow_short_plain_steps(wet):
    _, _, system, state = wet
    still = state._replace(velocities=0 * state.velocities)
    moves = []
    for dynamics in (Dynamics(0.0005, 0), Dynamics(0.001, 0, inner_steps=2)):
        engine = loaded(system, still, dynamics)
        engine.step(dynamics.steps(0.04))
        moves.append((engine.positions() - state.xyz)[:100])  # the solute's
    assert error(*moves) < 0.05


def test_energy_is_conserved_without_the_thermostat(wet):
    _, _, system, state = wet
    engine, totals, kinetic = loaded(system, state, Dynamics(0.001, 0)), [], []
    for _ in range(20):
        engine.step(99)
        before, potential = engine.snapshot().velocities, engine.energy()
        engine.step(1)  # velocities are half a step behind
        kinetic.append((kinetic_energy(system, before) + kinetic_energy(system, engine.snapshot().velocities)) / 2)
        totals.append(potential + kinetic[-1])
    assert np.ptp(totals) < 0.003 * np.mean(kinetic)  # which is 1 K


def test_the_thermostat_and_the_constraints_hold_at_500_k(wet):
    _, _, system, state = wet
    engine, kinetic = loaded(system, state, Dynamics(0.002, 10)), []
    engine.set_temperature(500)
    assert engine.snapshot().velocities == pytest.approx(np.sqrt(5 / 3) * state.velocities)
    for _ in range(100):
        engine.step(20)
        kinetic.append(kinetic_energy(system, engine.snapshot().velocities))
    freedom = 3 * system.getNumParticles() - system.getNumConstraints()
    assert 2 * np.mean(kinetic[40:]) / (freedom * BOLTZMANN) == pytest.approx(500, rel=0.015)
    xyz = engine.positions()
    for a, b, length in map(system.getConstraintParameters, range(system.getNumConstraints())):
        assert np.linalg.norm(xyz[a] - xyz[b]) == pytest.approx(10 * length._value, rel=1e-5)


def test_the_barostat_gives_an_ideal_gas_its_volume():
    """For N molecules that do not interact, the volume has a gamma distribution with the mean (N + 1) kT / P."""
    system, force, count, pressure = openmm.System(), openmm.NonbondedForce(), 4, 10.0
    force.setNonbondedMethod(force.PME)
    for first in range(0, 3 * count, 3):
        for _ in range(3):
            system.addParticle(12)
            force.addParticle(0, 1, 0)
        for a, b, length in ((0, 1, 0.1), (0, 2, 0.1), (1, 2, 0.16)):
            system.addConstraint(first + a, first + b, length)
            force.addException(first + a, first + b, 0, 1, 0)
    system.addForce(force)
    system.addForce(openmm.MonteCarloBarostat(pressure * unit.bar, 300, 1))
    barostat, rng = Barostat(read_topology(system)), np.random.default_rng(0)
    barostat.widths = 0.5, 1.5
    xyz, box, volumes = rng.uniform(0, 30, (3 * count, 3)), 30 * np.eye(3), []
    for _ in range(20_000):
        xyz, box = barostat.move(xyz, box, lambda *_: 0.0, rng)
        volumes.append(np.linalg.det(box))
    assert np.mean(volumes) == pytest.approx((count + 1) * 1.380649e-23 * 300 / (1e5 * pressure) * 1e30, rel=0.03)


def test_what_follows_a_load_does_not_depend_on_the_past(wet):
    _, _, system, state = wet
    used, fresh = loaded(system, state._replace(xyz=state.xyz + 7)), loaded(system, state)
    used.step(7)
    used.load(state, seed=1)
    for engine in (used, fresh):
        engine.step(40)
    np.testing.assert_array_equal(used.snapshot().velocities, fresh.snapshot().velocities)


@pytest.mark.parametrize("fault", ["nan", "infinite", "fast", "one fast", "collapsed", "scattered", "overlapping"])
def test_a_blow_up_is_an_error_after_which_the_engine_still_works(wet, fault):
    _, _, system, state = wet
    xyz, velocities, rng = state.xyz.copy(), state.velocities.copy(), np.random.default_rng(0)
    match fault:
        case "nan":
            xyz[-1] = np.nan
        case "infinite":
            velocities[5] = np.inf
        case "fast":
            velocities *= 1e3
        case "one fast":
            velocities[-7] = 1e30
        case "collapsed":
            xyz *= 1e-3
        case "scattered":
            xyz = rng.normal(0, 1e4, xyz.shape)
        case "overlapping":
            xyz[-30:] = xyz[-60:-30]
    engine = loaded(system, state._replace(xyz=xyz, velocities=velocities))
    with pytest.raises(SimulationError):
        engine.step(20)
    engine.load(state, seed=1)
    assert engine.energy() == loaded(system, state).energy()


@pytest.mark.parametrize("change", ["switch", "no box", "unknown force", "bound water", "water with sized hydrogens"])
def test_systems_that_it_does_not_cover_go_to_openmm(wet, change):
    system = copy.deepcopy(wet[2])
    assert isinstance(make_engine(system, DYNAMICS, "CPU"), CpuEngine)
    force = nonbonded(system)
    match change:
        case "switch":
            force.setUseSwitchingFunction(True)
        case "no box":
            force.setNonbondedMethod(force.NoCutoff)
        case "unknown force":
            system.addForce(openmm.CustomBondForce("strength * 2 * r"))
        case "bound water":
            force.addException(0, read_topology(system).waters[0, 0].item(), 0, 1, 0)
        case _:
            for index in range(force.getNumParticles()):
                force.setParticleParameters(index, force.getParticleParameters(index)[0], 0.1, 0.2)
    assert isinstance(make_engine(system, DYNAMICS, "CPU"), OpenMMEngine)


def test_the_portable_vectors_give_the_same_forces():
    """Numba's generic processor has four lanes and none of this one's special instructions, as ARM has."""
    command = [sys.executable, "-m", "pytest", "-q", __file__, "-k", "triclinic and 3", "-p", "no:cacheprovider"]
    done = subprocess.run(command, env=os.environ | {"NUMBA_CPU_NAME": "generic"}, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
