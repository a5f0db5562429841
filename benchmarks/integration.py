"""Whether `explicit`'s 6 fs step and fitted box sample what a 2 fs step in a dodecahedron does.

python benchmarks/integration.py FOLDER [--rows 2fs-293 ...] [--time PS]

Zwitterionic Ala5 in water at 1 bar, with no restraint, at both ends of the walk. To pass, mean energies must agree
within half a spread, their spreads within 10%, densities within 0.3%, and populations within two standard errors.
The fitted box has other water and other images, so there only the solvated energy and the populations compare. A run's
errors are from ten blocks. Populations change so slowly that those are too small, so they are also pooled over the runs
of each step and of each box, with errors from the thirds of each run. The same command resumes or extends the runs.

Left alone, a residue enters the α basin once in a ns. So every row has the same bias on ψ, which lowers the barrier,
and each residue's own bias is weighted out of its populations.

Ala5 is too thin for `explicit` to give it a fitted box, so that is forced here. A stretch that blows up is counted, and
run again with other random numbers.
"""

import argparse
import itertools
import tempfile
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import numpy as np
import openmm
from force_fields import extended_chain
from tempered import tempered_run

from emenda.errors import SimulationError
from emenda.runs.atomic import read_arrays, write_arrays
from emenda.simulation.checkpoints import SYSTEM
from emenda.simulation.cpu.topology import read_topology
from emenda.simulation.engine import Snapshot
from emenda.simulation.factory import make_engine
from emenda.simulation.protocols import PROTOCOLS
from emenda.simulation.repair import repair
from emenda.simulation.systems import load_system
from emenda.structure.geometry.vectors import measure
from emenda.structure.reading import read_structure
from emenda.tempering.ensemble import TemperatureRange, to_beta

SHIPPED = replace(PROTOCOLS["explicit"], equilibration=10, scan=1, span=TemperatureRange(max_strength=0))
STEPS = {"2fs": {"long_step": None, "timestep": 0.002, "hydrogen_mass": None}, "6fs": {}}


class Row(NamedTuple):
    step: str
    box: str
    temperature: float
    time: float
    seed: int = 0


ROWS = {
    "2fs-293": Row("2fs", "dodecahedron", 293, 6000),
    "6fs-293": Row("6fs", "dodecahedron", 293, 6000),
    "2fs-fitted-293": Row("2fs", "fitted", 293, 6000),
    "2fs-fitted-293-again": Row("2fs", "fitted", 293, 6000, seed=1),
    "fitted-293": Row("6fs", "fitted", 293, 6000),
    "fitted-293-again": Row("6fs", "fitted", 293, 6000, seed=1),
    "2fs-500": Row("2fs", "dodecahedron", 500, 2000),
    "6fs-500": Row("6fs", "dodecahedron", 500, 2000),
    "fitted-500": Row("6fs", "fitted", 500, 2000),
}
INTERVAL, PER_SAVE = 1.0, 50  # ps between samples, and samples between checkpoints
BIAS, BASIN = {1: 2.2, 2: 4.0}, np.radians(160)  # k by n, for k (1 + cos n(ψ - ψ₀)) in kJ/mol at 293 K
COLUMNS = {
    "Total": 0,
    "Solute": 1,
    "Solute with water": 1,
    "Solvated": 1,
    "Density, g/cm³": 4,
    "α": 3,
    "β": 3,
    "PPII": 3,
}


def backbone_dihedrals(structure):
    """The heavy atoms of φ in residues 2 to 5, and of ψ in residues 1 to 4."""
    n, ca, c = structure.atoms_named(["N", "CA", "C"]).T
    return np.column_stack([c[:-1], n[1:], ca[1:], c[1:]]), np.column_stack([n[:-1], ca[:-1], c[:-1], n[1:]])


def biased_engine(run, psi_particles, bias):
    """And the system's mass."""
    system, torsions = load_system(run.folder / SYSTEM), openmm.PeriodicTorsionForce()
    for particles, (n, k) in itertools.product(psi_particles.tolist(), bias.items()):
        torsions.addTorsion(*particles, n, n * BASIN, k)
    system.addForce(torsions)
    system.addForce(openmm.MonteCarloBarostat(1, run.protocol.span.coldest, 50))
    return make_engine(system, run.protocol.dynamics(on_gpu=False), "CPU"), read_topology(system).masses.sum()


def samples(start, folder, row):
    """For each ps: three energies, the density, and φ, ψ and the weight of each inner residue.

    And the number of atoms, and of blow-ups.
    """
    protocol, temperature = replace(SHIPPED, box=row.box, **STEPS[row.step]), row.temperature
    with mock.patch("emenda.simulation.protocols.can_be_kept_from_turning", return_value=True):
        run, state = tempered_run(start, [], folder, protocol, copies=1)
    cold, dynamics = protocol.span.coldest, protocol.dynamics(on_gpu=False)
    phi, psi = (state.saved_particles[atoms] for atoms in backbone_dihedrals(repair(read_structure(start)).structure))
    bias = {n: k * cold / temperature for n, k in BIAS.items()}  # as the barrier is scaled
    engine, mass = biased_engine(run, psi, bias)

    def sample():
        protocol.heating.apply(engine, temperature)
        engine.step(dynamics.steps(INTERVAL))
        total, snapshot, parts = engine.energy(), engine.snapshot(), protocol.heating.measure(engine)
        energies = total, parts.linear, parts.coupling / np.sqrt(to_beta(cold))
        density = 1.66054 * mass / np.linalg.det(snapshot.box)
        phis, psis = measure(snapshot.xyz, phi[:-1]), measure(snapshot.xyz, psi[1:])
        weights = np.exp(to_beta(cold) * sum(k * np.cos(n * (psis - BASIN)) for n, k in bias.items()))
        return [*energies, density, *np.degrees(phis), *np.degrees(psis), *weights]

    snapshot, rows, blow_ups, file = state.snapshots[0], [], 0, folder / "samples.npz"
    if file.exists():
        stored = read_arrays(file)
        rows, blow_ups, snapshot = list(stored.pop("rows")), stored.pop("blow_ups", 0), Snapshot(**stored)
    while len(rows) * INTERVAL < row.time:
        engine.load(snapshot, seed=len(rows) + row.seed + 1_000_000 * blow_ups)
        try:
            rows += [sample() for _ in range(PER_SAVE)]
        except SimulationError:
            blow_ups += 1
            continue
        snapshot = engine.snapshot()
        write_arrays(file, rows=rows, blow_ups=blow_ups, **snapshot._asdict())
    return np.array(rows), len(snapshot.xyz), blow_ups


def is_helical(psi):
    return (psi > -120) & (psi < 60)


def energies_in(rows, scale):
    """(samples, 4) The last is the solute's with half of that with water, in which the images' field cancels."""
    return np.column_stack([rows[:, :3], scale * rows[:, 1] + np.sqrt(scale) * rows[:, 2] / 2])


def means(rows, scale):
    """A value for each of `COLUMNS`. Populations leave out φ > 0, which is rare and lasts for ns."""
    phi, psi, weights = np.split(rows[:, 4:], 3, axis=1)
    weights, helical = weights * ((phi < 0) | (phi > 130)), is_helical(psi)
    polyproline = ~helical & (phi > -100) & (phi < 0)
    basins = helical, ~helical & ~polyproline, polyproline
    populations = [np.average(basin, weights=weights) for basin in basins]
    return [*energies_in(rows, scale).mean(axis=0), rows[:, 3].mean(), *populations]


def with_errors(runs, scale, blocks):
    """A cell for each of `COLUMNS`."""
    parts = [means(block, scale) for rows in runs for block in np.array_split(rows, blocks)]
    errors = np.std(parts, axis=0, ddof=1) / np.sqrt(len(parts))
    cells = zip(means(np.concatenate(runs), scale), errors, COLUMNS.values(), strict=True)
    return [f"{mean:,.{digits}f} ± {error:.{digits}f}" for mean, error, digits in cells]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rows", nargs="*", choices=ROWS, default=list(ROWS))
    parser.add_argument("--time", type=float, help="in ps, in place of each row's own")
    options, pools = parser.parse_args(), defaultdict(list)
    print("| Row | Atoms | ns | " + " | ".join(COLUMNS) + " | Changes in α | Spreads of the energies | Blow-ups |")
    with tempfile.TemporaryDirectory() as scratch:
        (start := Path(scratch, "ala5.pdb")).write_text(extended_chain(5))
        for name in options.rows:
            row = ROWS[name]._replace(time=options.time or ROWS[name].time)
            rows, atoms, blow_ups = samples(start, options.folder / name, row)
            settled, scale = rows[len(rows) // 20 :], SHIPPED.span.coldest / row.temperature
            spreads = ", ".join(f"{spread:.1f}" for spread in energies_in(settled, scale).std(axis=0))
            changes = np.count_nonzero(np.diff(is_helical(settled[::10, 7:10]), axis=0))  # 10 ps apart
            cells = " | ".join(with_errors([settled], scale, 10))
            ns = len(rows) * INTERVAL / 1000
            print(f"| {name} | {atoms:,} | {ns:g} | {cells} | {changes} | {spreads} | {blow_ups} |", flush=True)
            for setting in (row.step, row.box):
                pools[row.temperature, setting].append(settled)
    print("\n| K | All runs with | Runs | α | β | PPII |")
    for (temperature, setting), runs in sorted(pools.items()):
        print(f"| {temperature:g} | {setting} | {len(runs)} | {' | '.join(with_errors(runs, 1, 3)[-3:])} |")


if __name__ == "__main__":
    main()
