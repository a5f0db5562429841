"""Kill runs with SIGKILL at random moments, repeat the command, and compare the end with an undisturbed run's.

python benchmarks/kills.py refine 50
python benchmarks/kills.py simulate 50
"""

import random
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from running import Run, finish, outcome, tiny_command

# A stage lasts until its file is there.
STAGES = {
    "refine": {
        "reading and restraints": "setup.json",
        "solvating": "system.xml.gz",
        "equilibrating": "checkpoint.npz",
        "tempering and selecting": "model_1.pdb",
        "writing results": "report.html",
    },
    "simulate": {
        "setting up": "setup.json",
        "equilibrating": "trajectory_0001.xtc",
        "round 1 and choosing starts": "state/round_2.xml.gz",
        "round 2": "summary.json",
    },
}


def main(job, wanted, scratch):
    rng, log, stages = random.Random(0), scratch / "log", STAGES[job]
    kills, orphans, runs, same = Counter(), 0, 0, 0

    def command(folder):
        return tiny_command(job, folder, *["--rounds", "2"] * (job == "simulate"))

    def stage_of(folder):
        return next((name for name, file in stages.items() if not (folder / file).exists()), "leaving")

    spans, order = Counter(), [*stages, "leaving"].index
    with Run(command(reference := scratch / "reference"), log, cores=2) as run:
        while (began := time.monotonic()) and run.wait(0.01) is None:
            spans[stage_of(reference)] += time.monotonic() - began
    assert run.wait() == 0, log.read_text()

    while kills.total() < wanted:
        folder, runs = scratch / f"run{runs}", runs + 1
        for stage in sorted(2 * list(stages), key=order):  # two kills aimed at each
            if kills.total() == wanted or order(stage) < order(stage_of(folder)):
                continue
            with Run(command(folder), log, cores=2) as run:
                while order(stage_of(folder)) < order(stage):
                    assert run.wait(0.005) is None, log.read_text()
                if run.wait(rng.uniform(0, spans[stage])) is None:
                    orphans += not run.kill()
                    kills[stage_of(folder)] += 1
                assert run.wait() in (0, -9), log.read_text()
        finish(command(folder), log)
        same += outcome(folder) == outcome(reference)
        print(f"{kills.total()} kills; {same} of {runs} runs end bit for bit the same; {orphans} left workers")
    print(dict(kills))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(sys.argv[1], int(sys.argv[2]), Path(folder))
