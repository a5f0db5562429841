"""The CPU engine against GROMACS, on one core and by CPU time, for three proteins that it was not tuned on.

python benchmarks/dynamics.py DATA [--work FOLDER] [--rounds 3] [--only T0974s1] [--largest]

`gmx` must be on the PATH. For AVX2 alone, set NUMBA_CPU_NAME=x86-64-v3 and NUMBA_CPU_FEATURES=+avx2,+fma.

"Equal" is a step of 4 fs with the same atoms, cutoff and Ewald's α, and no restraint. GROMACS gets the coarsest grid on
which its force error is under 0.001. "Shipped" is `explicit` with its 6 fs step, fitted box, restraint, walk, frames
and checkpoints, against GROMACS in the dodecahedron of the same clearance, at 4 fs with PME on every second step.

With --largest, Emenda alone steps the last protein in enough water for 200,000 atoms.
"""

import argparse
import copy
import lzma
import multiprocessing
import tarfile
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import openmm
from gromacs import Gromacs
from tempered import tempered_run

from emenda.simulation.checkpoints import SYSTEM, load_checkpoint
from emenda.simulation.cpu.engine import CpuEngine
from emenda.simulation.driver import ns_per_day
from emenda.simulation.engine import Dynamics
from emenda.simulation.forces import STRENGTH
from emenda.simulation.platforms import make_context
from emenda.simulation.protocols import PROTOCOLS
from emenda.simulation.systems import load_system

PROTEINS = {
    "T0974s1": "casp/T0974s1.tar.xz",
    "T0951": "casp/T0951.tar.xz",
    "SASDJG5": "measurements/saxs/SASDJG5/SASDJG5.pdb.xz",
}
SHIPPED = replace(PROTOCOLS["explicit"], equilibration=2, scan=0.2)
EQUAL = SHIPPED.as_in_format_1()
WORK = 6e6  # atoms times steps in one timing
LARGEST_ERROR = 1e-3


def structure_text(source):
    if source.name.endswith(".pdb.xz"):
        return lzma.decompress(source.read_bytes())
    with tarfile.open(source) as archive:
        return archive.extractfile(next(each for each in archive if each.name.endswith("/starts/p90.pdb"))).read()


def tight_ewald_forces(system, state):
    system = copy.deepcopy(system)
    next(each for each in system.getForces() if isinstance(each, openmm.NonbondedForce)).setEwaldErrorTolerance(1e-5)
    context = make_context(system, openmm.VerletIntegrator(0.001), "CPU")
    context.setPeriodicBoxVectors(*state.box / 10)
    context.setPositions(state.xyz / 10)
    context.setParameter(STRENGTH, 0)
    return context.getState(forces=True).getForces(asNumpy=True)._value / 10


def cpu_seconds(function, *arguments):
    began = time.process_time()
    function(*arguments)
    return time.process_time() - began


def cost_of_a_worker(folder):
    """Its seconds for a step, and its peak in MB, imports included."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(step_alone, [folder])


def step_alone(folder):
    engine = CpuEngine(load_system(folder / SYSTEM), Dynamics(EQUAL.timestep, EQUAL.friction))
    engine.load(load_checkpoint(folder).snapshots[0], seed=1)
    engine.step(1)
    return cpu_seconds(engine.step, 40) / 40, int(
        Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]
    ) / 1024


def compare(start, folder, rounds):
    state = tempered_run(start, [], folder / "equal", EQUAL, copies=1)[1].snapshots[0]
    run, walk = tempered_run(start, [], folder / "shipped", SHIPPED, copies=1)
    system = load_system(folder / "equal" / SYSTEM)
    exact = tight_ewald_forces(system, state)

    def error(forces):
        return np.linalg.norm(forces - exact) / np.linalg.norm(exact)

    engine = CpuEngine(system, Dynamics(EQUAL.timestep, EQUAL.friction))
    engine.load(state, seed=1)
    engine.set_parameter(STRENGTH, 0)
    own_error = error(engine.forces())
    peer = Gromacs(system, state, folder / "gromacs")
    for spacing in np.arange(0.15, 0.09, -0.01):
        if (peer_error := error(peer.forces(fourierspacing=spacing))) < LARGEST_ERROR:
            break
    equal, best = peer.timer("equal", fourierspacing=spacing), peer.timer("best", fourierspacing=spacing, mts="yes")

    steps, interval = 100 * max(2, round(WORK / len(exact) / 100)), SHIPPED.walk_interval
    engine.step(1)
    run.advance(walk, (walk.moves + 1) * interval)  # which reads the system
    segment, seconds = interval * int(min(run.segment_length(walk.snapshots[0]), 10) / interval), []
    for _ in range(rounds):
        shipped = cpu_seconds(run.advance, walk, walk.moves * interval + segment)
        seconds.append([cpu_seconds(engine.step, steps), equal(steps), shipped, best(steps)])
    ours, theirs, shipped, their_best = np.median(seconds, axis=0)
    speeds = ns_per_day(segment, shipped), ns_per_day(steps * EQUAL.timestep, their_best)
    return [
        f"{len(exact):,}",
        f"{own_error:.1e}, {peer_error:.1e}",
        f"{1e3 * ours / steps:.2f}, {1e3 * theirs / steps:.2f}",
        f"{theirs / ours:.2f}×",
        f"{len(walk.snapshots[0].xyz):,}",
        f"{speeds[0]:.0f}, {speeds[1]:.0f}",
        f"{speeds[0] / speeds[1]:.2f}×",
        f"{cost_of_a_worker(folder / 'equal')[1]:.0f}",
    ]


def time_largest(start, folder):
    state = tempered_run(start, [], folder, replace(EQUAL, clearance=58, equilibration=0.4), copies=1)[1]
    seconds, memory = cost_of_a_worker(folder)
    print(f"\n{len(state.snapshots[0].xyz):,} atoms: {1e3 * seconds:.1f} ms a step, and {memory:.0f} MB.")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--work", type=Path, help="keeps the prepared systems for the next time")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", nargs="*", choices=PROTEINS, default=list(PROTEINS))
    parser.add_argument("--largest", action="store_true")
    options = parser.parse_args()
    print("Where there are two, the first is Emenda's figure and the second GROMACS's.\n")
    print("| Protein | Atoms | Force error | ms a step | Equal | Atoms, fitted | ns/day | Shipped | Peak MB |")
    print("|---" + "|--:" * 8 + "|")
    with tempfile.TemporaryDirectory() as scratch:
        for name in options.only:
            folder = (options.work or Path(scratch)).resolve() / name
            folder.mkdir(parents=True, exist_ok=True)
            (folder / "start.pdb").write_bytes(structure_text(options.data / PROTEINS[name]))
            print("|", " | ".join([name, *compare(folder / "start.pdb", folder, options.rounds)]), "|", flush=True)
        if options.largest:
            time_largest(folder / "start.pdb", folder / "largest")


if __name__ == "__main__":
    main()
