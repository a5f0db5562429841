"""The real sampler on harmonic wells, whose every distribution is known.

Each particle sits in a well E₀ = k|x|²/2, and the restraint is V = κ|x - x₀|²/2. Where the solute alone is
tempered, each has a solvent particle y as well, with G x·y + k|y|²/2, and a well that is stiffer by G²/k. Integrating
over y leaves x with the same distribution as before.
"""

from dataclasses import replace

import numpy as np
import openmm
import pytest
from scipy.integrate import cumulative_trapezoid

from emenda.runs.executors import InlineExecutor
from emenda.runs.stopping import Deadline
from emenda.selection.sampling import draw_cold_frames
from emenda.simulation import heating, pcst, walking
from emenda.simulation.engine import Snapshot
from emenda.simulation.forces import SOLUTE_CHARGE, SOLUTE_SCALE, STRENGTH
from emenda.simulation.openmm.engine import OpenMMEngine
from emenda.simulation.protocols import PROTOCOLS
from emenda.tempering.ensemble import Energy, TemperatureRange, Window, to_beta
from emenda.tempering.walk import ExactWalk, LangevinWalk

PARTICLES, K, KAPPA, CENTRE = 4, 400.0, 60.0, 0.25
G = 800.0
SPAN = TemperatureRange()


def wells(restrained, solute_only):
    system = openmm.System()
    restraint = f"{STRENGTH} * {KAPPA * restrained} * ((x1 - {CENTRE})^2 + y1^2 + z1^2) / 2"
    well = f"{SOLUTE_SCALE} * {K + solute_only * G**2 / K} * (x1^2 + y1^2 + z1^2) / 2"
    solvent = f"{SOLUTE_CHARGE} * {G} * (x1 * x2 + y1 * y2 + z1 * z2) + {K} * (x2^2 + y2^2 + z2^2) / 2"
    force = openmm.CustomCompoundBondForce(1 + solute_only, " + ".join([restraint, well, solvent][: 2 + solute_only]))
    for name in (STRENGTH, SOLUTE_SCALE, SOLUTE_CHARGE):
        force.addGlobalParameter(name, 1)
    for particle in range(PARTICLES):
        force.addBond([particle, PARTICLES + particle][: 1 + solute_only], [])
    for _ in range(PARTICLES * (1 + solute_only)):
        system.addParticle(1)
    system.addForce(force)
    return system


def run_wells(folder, monkeypatch, moves, copies=1, restrained=True, walk=None, friction=20.0, solute_only=False):
    system = wells(restrained, solute_only)
    protocol = replace(
        PROTOCOLS["explicit"],
        timestep=0.01 if friction > 1 else 0.0025,  # a weak thermostat does not mend the errors of a long step
        long_step=None,
        span=SPAN,
        friction=friction,
        walk=walk or ExactWalk(),
        walk_interval=0.1,
        exchange_interval=10,
        tempers_solute=solute_only,
        evening=PROTOCOLS["explicit"].evening if solute_only else 0,
    )
    monkeypatch.setattr(walking, "_FRAME_SPACING", (0, 0))
    run = pcst.Tempering(folder, protocol, "Reference", 1, InlineExecutor(), Deadline())
    origin = np.zeros((system.getNumParticles(), 3))
    run.begin(system, Snapshot(origin, origin, 100 * np.eye(3), SPAN.coldest), np.arange(PARTICLES), np.inf)
    state = run.prepared(copies)
    run.advance(state, moves * protocol.walk_interval)
    frames = np.array(state.frames(folder))
    return frames[frames["time"] > 0.1 * frames["time"].max()], state


def z_score(values, expected):
    """Of a series' mean, with its error from twenty blocks."""
    means = [block.mean() for block in np.array_split(values, 20)]
    return abs(np.mean(means) - expected) / (np.std(means, ddof=1) / np.sqrt(len(means)))


def worst_beta_error(frames, centre, width):
    """Against the paper's density β^-1 exp(-(β - centre)²/2 width²), written out here."""
    grid = np.linspace(*SPAN.betas, 2001)
    cumulative = cumulative_trapezoid(np.exp(-((grid - centre) ** 2) / (2 * width**2)) / grid, grid, initial=0)
    uniform = np.interp(to_beta(frames["temperature"]), grid, cumulative / cumulative[-1])
    return max(z_score(uniform, 0.5), *(z_score(np.floor(4 * uniform) == quarter, 0.25) for quarter in range(4)))


def worst_energy_error(frames, restrained=True):
    """In each third of the range, 2β(H - min H) should have the mean and variance of χ² with 3N degrees of freedom."""
    temperatures = frames["temperature"]
    strengths = 12 * (temperatures - 293) / (500 - 293)
    if "coupling" in frames.dtype.names:
        strengths = 12 * temperatures / 500 * ((1 / 293 - 1 / temperatures) / (1 / 293 - 1 / 500)) ** 2
    kappa = (strengths * KAPPA * restrained)[:, None, None]
    offsets = frames["xyz"] / 10 - kappa / (K + kappa) * np.array([CENTRE, 0, 0])
    chi2 = to_beta(frames["temperature"]) * ((K + kappa) * offsets**2).sum(axis=(1, 2))
    thirds = np.digitize(frames["temperature"], np.quantile(frames["temperature"], [1 / 3, 2 / 3]))
    freedom = 3 * PARTICLES
    series = [chi2[thirds == third] for third in range(3)]
    return max(max(z_score(x, freedom), z_score((x - freedom) ** 2, 2 * freedom)) for x in series)


@pytest.mark.parametrize("restrained", [False, True])
@pytest.mark.parametrize("walk", [ExactWalk(), LangevinWalk(step=1e-3)], ids=["exact", "langevin"])
def test_one_copy_samples_the_stated_density(tmp_path, monkeypatch, restrained, walk):
    frames, _ = run_wells(tmp_path, monkeypatch, 16_000, restrained=restrained, walk=walk)
    assert worst_beta_error(frames, 0.38, 0.13) < 4
    assert worst_energy_error(frames, restrained) < 4


@pytest.mark.parametrize("restrained", [False, True])
def test_copies_that_exchange_keep_each_windows_density(tmp_path, monkeypatch, restrained):
    frames, state = run_wells(tmp_path, monkeypatch, 8_000, copies=2, restrained=restrained)
    assert 0.3 < state.exchanges_made / state.exchanges_tried < 1
    assert set(frames["window"][frames["copy"] == 0]) == {0, 1}
    assert worst_beta_error(frames[frames["window"] == 0], 0.38, 0.05) < 4
    assert worst_beta_error(frames[frames["window"] == 1], 0.27, 0.13) < 4
    assert worst_energy_error(frames, restrained) < 4


def test_energies_stay_canonical_when_the_thermostat_is_too_weak_to_help(tmp_path, monkeypatch):
    frames, _ = run_wells(tmp_path, monkeypatch, 12_000, friction=0.5)
    assert worst_energy_error(frames) < 4


def test_tempering_the_solute_alone_keeps_every_density_and_the_cold_ensemble(tmp_path, monkeypatch):
    frames, state = run_wells(tmp_path, monkeypatch, 8_000, copies=2, friction=10, solute_only=True)
    assert all(snapshot.temperature == SPAN.coldest for snapshot in state.snapshots)
    assert worst_beta_error(frames[frames["window"] == 0], 0.38, 0.05) < 4
    assert worst_beta_error(frames[frames["window"] == 1], 0.27, 0.13) < 4
    assert worst_energy_error(frames) < 4
    cold = frames[draw_cold_frames(frames, state, PROTOCOLS["explicit"], 2000)[0]]
    cold["temperature"] = SPAN.coldest
    assert z_score(cold["xyz"][..., 0].mean(axis=1), 0) < 4 < z_score(frames["xyz"][..., 0].mean(axis=1), 0)
    assert z_score(to_beta(SPAN.coldest) * K * ((cold["xyz"] / 10) ** 2).sum(axis=(1, 2)), 3 * PARTICLES) < 4


class TestTheseChecksCanFail:
    def test_with_the_solvents_part_scaled_like_the_solutes(self, tmp_path, monkeypatch):
        def uncoupled(linear, coupling, quadratic):
            return Energy(linear + coupling / np.sqrt(to_beta(SPAN.coldest)), 0, quadratic)

        monkeypatch.setattr(heating, "Energy", uncoupled)
        frames, _ = run_wells(tmp_path, monkeypatch, 8_000, solute_only=True)
        assert worst_energy_error(frames) > 5

    def test_with_the_papers_strength_where_the_eased_one_is_measured(self, tmp_path, monkeypatch):
        monkeypatch.setattr(TemperatureRange, "eased_strength", TemperatureRange.strength)
        frames, _ = run_wells(tmp_path, monkeypatch, 4_000, solute_only=True)
        assert worst_energy_error(frames) > 5

    def test_with_the_misprinted_sign_of_gamma(self, tmp_path, monkeypatch):
        monkeypatch.setattr(pcst, "windows", lambda count: (Window(0.38, 0.13, gamma=-1),))
        frames, _ = run_wells(tmp_path, monkeypatch, 16_000)
        assert worst_beta_error(frames, 0.38, 0.13) > 5

    def test_with_the_papers_constant_of_one_for_c(self, tmp_path, monkeypatch):
        monkeypatch.setattr(TemperatureRange, "walk_strength", -1.0)
        frames, _ = run_wells(tmp_path, monkeypatch, 12_000, friction=0.5)
        assert worst_energy_error(frames) > 5

    def test_with_velocities_left_unscaled(self, tmp_path, monkeypatch):
        monkeypatch.setattr(
            OpenMMEngine, "set_temperature", lambda self, kelvin: self._thermostat.setTemperature(kelvin)
        )
        frames, _ = run_wells(tmp_path, monkeypatch, 12_000, friction=0.5)
        assert worst_energy_error(frames) > 5
