"""Round trips between 293 and 500 K, for the example's villin headpiece under its restraint, with two copies.

python benchmarks/round_trips.py FOLDER [--walk solute|system] [--time 1500] [--platform CPU]

`system` is the walk of version 0.1, which heats the water as well. The same command resumes or extends a run.
"""

import argparse
import time
from dataclasses import replace
from pathlib import Path

from tempered import tempered_run

from emenda.examples.refine import prepare
from emenda.simulation.protocols import PROTOCOLS

EXPLICIT = PROTOCOLS["explicit"]
WALKS = {"solute": EXPLICIT, "system": replace(EXPLICIT.as_in_format_1(), exchange_interval=100)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--walk", choices=WALKS, default="solute")
    parser.add_argument("--time", type=float, default=1500, help="in ps, for each copy")
    parser.add_argument("--platform", default="CPU")
    options = parser.parse_args()
    example, protocol = options.folder / "example", WALKS[options.walk]
    if not example.exists():
        example.mkdir(parents=True)
        prepare(example)
    inputs = example / "start.pdb", [example / "ensemble"]
    run, state = tempered_run(*inputs, options.folder / options.walk, protocol, 2, options.platform)
    print("| Atoms | Simulated, ns | Crossings | CPU seconds for each ns | Round trips for each CPU hour |")
    print("|--:|--:|--:|--:|--:|")
    began, first = time.process_time(), state.moves
    while (now := state.moves * protocol.walk_interval) < options.time - 1e-6:
        run.advance(state, min(now + 50, options.time))
        ns = 2e-3 * state.moves * protocol.walk_interval
        cost = (time.process_time() - began) / (ns * (1 - first / state.moves))
        trips = state.crossings / 2 / (ns * cost / 3600)
        print(
            f"| {len(state.snapshots[0].xyz):,} | {ns:.1f} | {state.crossings} | {cost:.0f} | {trips:.0f} |", flush=True
        )


if __name__ == "__main__":
    main()
