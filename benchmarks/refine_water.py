"""What sampling in water adds to `quick`, on twelve small proteins, by the CPU time that it is given.

python benchmarks/refine_water.py DATA WORK [--cases tuning|aside|all|NAME...] [--arms explicit] [--costs 40ps 5 20]

A cost is in core-minutes, shared by two copies, or else a simulated time for each copy. Runs resume, and keep their
frames and their checkpoint at each cost. So `--select-again` tries a change to the selection with no new dynamics.

The arms are `explicit` as shipped; `sbm`, with the quick model's own contacts for a restraint; and `plain`, which is
unrestrained dynamics at 293 K. All have the same selection.
"""

import argparse
import contextlib
import io
import json
import shutil
import time
from dataclasses import replace
from functools import partial
from pathlib import Path
from unittest import mock

from refine_accuracy import interval
from targets import Target, all_targets, unpacked

import emenda
from emenda.restraints.built import tuned_restraint
from emenda.runs.tasks import run_task
from emenda.simulation.checkpoints import CHECKPOINT
from emenda.simulation.protocols import PROTOCOLS
from emenda.tempering.ensemble import TemperatureRange

# Chosen by size before any was run: CASP13's three starts; the four smallest globular targets of `casp` that have one
# fold and are none of those, from their p75 start; and the smallest single chains of three sets of today's predictions.
GROUPS = {
    "official": ["R0974s1", "R1002-D2", "R0986s1"],
    "casp": ["1dtx", "T0967", "T0288", "1aba"],
    "today": ["8U77", "8GAC", "7xqvB", "8WQ5", "T1104-D1"],
}
GROUP_OF = {name: group for group, names in GROUPS.items() for name in names}
ASIDE = ["R0986s1", "1aba", "8WQ5", "T1104-D1"]
SUBSETS = {"all": list(GROUP_OF), "aside": ASIDE, "tuning": [name for name in GROUP_OF if name not in ASIDE]}
MEASURES = {"gdt_ts": 1, "gdt_ha": 1, "lddt": 100}

PLAIN = replace(PROTOCOLS["explicit"], span=TemperatureRange(293, 293.1, max_strength=0), walk_interval=0.4, scan=1)
ARMS = {
    "explicit": contextlib.nullcontext,
    "sbm": partial(
        mock.patch,
        "emenda.workflows.refine.protocols.tuned_restraint",
        lambda reference, members, *_: tuned_restraint(reference, members, None),
    ),
    "plain": partial(mock.patch.dict, PROTOCOLS, explicit=PLAIN),
}


def targets_by_name(data, work):
    targets = {target.name: target for target in all_targets(data, work)}
    for folder in unpacked(data / "predictions" / "casp_refinement.tar.xz", work).iterdir():
        starts = {"standard": folder / "predictions" / "start_1.pdb"}
        targets[folder.name] = Target("official", folder.name, None, folder / "native.pdb", starts, False)
    return targets


def start_of(target):
    return target.starts.get("standard") or target.starts["p75"]


def refined(target, out, **settings):
    """In this process, and with its CPU time for a clock, so that other work on the machine costs it nothing."""
    refine = partial(emenda.refine, start_of(target), target.ensemble or (), out=out, **settings)
    with mock.patch("time.monotonic", time.process_time):
        return run_task(refine)


def sampled(target, folder, cost):
    """A folder that has the run as it was at this cost."""
    if not (kept := folder / f"at {cost}").exists():
        is_time = cost.endswith("s")
        run = folder / (cost if is_time else "run")
        length = {"time": cost} if is_time else {"budget": f"{cost}min"}
        refined(target, run, protocol="explicit", platform="CPU", copies=2, **length)
        (draft := folder / "draft").mkdir(exist_ok=True)
        for path in run.iterdir():
            if path.name == CHECKPOINT:
                shutil.copy(path, draft)
            elif not (draft / path.name).exists():
                (draft / path.name).symlink_to(Path("..", run.name, path.name))
        draft.rename(kept)
    return kept


def accuracy(path, target):
    [found] = emenda.compare(path, target.native)
    return {name: scale * getattr(found, name) for name, scale in MEASURES.items()}


def measure(target, folder, arm, cost):
    quick = folder / "quick" / "model_1.pdb"
    if not quick.exists():
        refined(target, quick.parent)
    with ARMS[arm]():
        shutil.rmtree(out := folder / arm / f"models {cost}", ignore_errors=True)
        refinement = emenda.reselect(sampled(target, folder / arm, cost), out)
    sampling = refinement.results.sampling
    return {
        "start": accuracy(start_of(target), target),
        "quick": accuracy(quick, target),
        "model": accuracy(refinement.models[0], target),
        "ns": sampling.copies * sampling.time_per_copy_ps / 1000,
        "atoms": sampling.atoms,
        "crossings": sampling.crossings,
    }


def print_case(row):
    cells = [" → ".join(f"{row[stage][name]:.1f}" for stage in ("start", "quick", "model")) for name in MEASURES]
    sampling = f"{row['atoms']:,} | {row['ns']:.2f} | {row['crossings']}"
    print(f"| {row['protein']} | {row['arm']} | {row['cost']} | {sampling} | {' | '.join(cells)} |", flush=True)


def print_means(rows):
    print("\n| Arm | Cost | Cases | Count | GDT_TS over quick's | GDT_HA | lDDT × 100 |")
    for arm, cost in dict.fromkeys((row["arm"], row["cost"]) for row in rows):
        for label, names in (SUBSETS | GROUPS).items():
            own = [row for row in rows if (row["arm"], row["cost"]) == (arm, cost) and row["protein"] in names]
            cells = [interval(own, lambda row, key=key: row["model"][key] - row["quick"][key]) for key in MEASURES]
            if own:
                print(f"| {arm} | {cost} | {label} | {len(own)} | {' | '.join(cells)} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--cases", nargs="+", choices=[*SUBSETS, *GROUPS, *GROUP_OF], default=["tuning"])
    parser.add_argument("--arms", nargs="+", choices=ARMS, default=["explicit"])
    parser.add_argument("--costs", nargs="+", default=["40ps", "1", "5", "20"], help="the least first")
    parser.add_argument("--select-again", action="store_true")
    options = parser.parse_args()
    targets, rows = targets_by_name(options.data, options.work), []
    names = [name for given in options.cases for name in (SUBSETS | GROUPS).get(given, [given])]
    print("| Case | Arm | Cost | Atoms | ns | Crossings | GDT_TS: start → quick → model 1 | GDT_HA | lDDT × 100 |")
    for cost, arm, name in ((cost, arm, name) for cost in options.costs for arm in options.arms for name in names):
        record = options.work / "water" / name / arm / f"{cost}.json"
        if options.select_again or not record.exists():
            record.parent.mkdir(parents=True, exist_ok=True)
            with contextlib.redirect_stderr(io.StringIO()):
                record.write_text(json.dumps(measure(targets[name], record.parents[1], arm, cost)))
        rows.append(json.loads(record.read_text()) | {"protein": name, "arm": arm, "cost": cost})
        print_case(rows[-1])
    print_means(rows)


if __name__ == "__main__":
    main()
