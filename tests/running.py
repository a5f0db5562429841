"""Runs of a few seconds that go through every stage, in processes that can be signalled and killed."""

import multiprocessing
import os
import time
from contextlib import suppress
from dataclasses import replace

import numpy as np
import psutil
import pytest
from molecules import peptide, written

from emenda.cli import main
from emenda.simulation import driver, protocols, solvents, unbiased

FLAGS = {
    "refine": ["--protocol", "explicit", "--time", "2ps", "--platform", "CPU"],
    "simulate": ["--trajectories", "2", "--time", "1ps", "--platform", "CPU"],
}

_FORKS = multiprocessing.get_context("forkserver")  # which spares each run the seconds of its imports
_FORKS.set_forkserver_preload(
    ["pytest", "emenda.workflows.refine.run", "emenda.workflows.simulate", "emenda.report.refine.page"]
)


def shorten(monkeypatch):
    """A box of a hundred waters, short stages, and a checkpoint after every segment."""
    explicit = protocols.PROTOCOLS["explicit"]
    tiny = replace(explicit, clearance=6, cutoff=6, equilibration=0.2, scan=0.2, exchange_interval=0.4)
    monkeypatch.setitem(protocols.PROTOCOLS, "explicit", tiny)
    monkeypatch.setattr(protocols, "can_be_kept_from_turning", lambda xyz: True)  # the box that proteins get
    monkeypatch.setattr(driver, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(solvents, "_CLEARANCE", 6)
    monkeypatch.setattr(solvents, "_AMBER_CUTOFF", 6)
    monkeypatch.setattr(unbiased, "_SEGMENT_SECONDS", 0)


def tiny_command(job, out, *flags):
    """The arguments that run `job` on Ala-Phe-Ala. `flags` are added to those in FLAGS, or take their place."""
    start = out.parent / "start.pdb"
    if not start.exists():
        written(peptide(15, 3), start)
    given = [*FLAGS[job], *flags]
    merged = dict(zip(given[::2], given[1::2], strict=True))
    return [job, start, "--out", out, *(each for pair in merged.items() for each in pair)]


class Run:
    """The shortened command, in a process group of its own."""

    def __init__(self, arguments, log, cores=1):
        self.log = log
        self._process = _FORKS.Process(target=_main, args=(list(map(str, arguments)), log, cores))
        self._process.start()
        self.pid = self._process.pid

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with suppress(ProcessLookupError):
            os.killpg(self.pid, 9)

    def wait(self, seconds=600):
        """Its exit status, or None if it is still running."""
        self._process.join(seconds)
        return self._process.exitcode

    def wait_for(self, condition):
        assert eventually(lambda: condition() or not self._process.is_alive())
        assert condition(), self.log.read_text()

    def kill(self):
        """Kill the command alone. Tells whether all its workers then end by themselves."""
        self._process.kill()
        self._process.join()
        return eventually(lambda: not any(map(self._is_member, psutil.process_iter())), 60)

    def _is_member(self, process):
        with suppress(ProcessLookupError, psutil.Error):
            return os.getpgid(process.pid) == self.pid and process.status() != psutil.STATUS_ZOMBIE
        return False


def finish(arguments, log):
    with Run(arguments, log) as run:
        assert run.wait() == 0, log.read_text()


def eventually(condition, seconds=600):
    end = time.monotonic() + seconds
    while not (met := condition()) and time.monotonic() < end:
        time.sleep(0.02)
    return bool(met)


def outcome(folder):
    """All that a run has computed, bit for bit: frames, models, last states and statistics."""
    names = ("frames.bin", "*.xtc", "model_?.pdb")
    found = {path.name: path.read_bytes() for name in names for path in folder.glob(name)}
    for path in [*folder.glob("checkpoint.npz"), *folder.glob("state/trajectory_*.npz")]:
        with np.load(path) as stored:
            found |= {(path.name, key): array.tobytes() for key, array in stored.items() if "seconds" not in key}
    return found


def _main(arguments, log, cores):
    os.setsid()
    os.environ["LOKY_MAX_CPU_COUNT"] = str(cores)
    stream = os.open(log, os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
    for standard in (1, 2):
        os.dup2(stream, standard)
    shorten(pytest.MonkeyPatch())
    main(arguments)
