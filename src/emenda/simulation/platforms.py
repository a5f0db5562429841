"""Which of OpenMM's platforms to run on."""

from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from functools import cache

import openmm

from emenda.errors import InputError
from emenda.runs.executors import executor_for
from emenda.runs.progress import note
from emenda.runs.stopping import Deadline

GPU_PLATFORMS = ("CUDA", "HIP", "OpenCL")


@contextmanager
def engines_for(tasks: int, wanted: str, scheduler: str | None, deadline: Deadline) -> Iterator[tuple[Executor, str]]:
    """An executor for dynamics, and its workers' platform: on a cluster, this machine may not be like theirs."""
    gpu = scheduler is None and choose_platform(wanted) in GPU_PLATFORMS
    with executor_for(tasks, gpu, scheduler) as executor:
        [platform] = deadline.results([executor.submit(choose_platform, wanted)])
        note(f"Platform: {platform}.")
        yield executor, platform


@cache
def choose_platform(wanted: str = "auto") -> str:
    """The fastest platform that works on this machine, or the one wanted if it does."""
    if wanted != "auto":
        if fault := _fault(wanted):
            raise InputError(f"--platform {wanted} does not work here ({fault}). Leave it out to use the fastest.")
        return wanted
    return next((name for name in GPU_PLATFORMS if not _fault(name)), "CPU")


def make_context(system: openmm.System, integrator: openmm.Integrator, platform: str) -> openmm.Context:
    """On the CPU a context takes one core, which makes it repeatable; copies take the other cores."""
    properties = {}
    if platform in GPU_PLATFORMS:
        properties["Precision"] = "mixed"
    elif platform == "CPU":
        properties["Threads"] = "1"
    return openmm.Context(system, integrator, openmm.Platform.getPlatformByName(platform), properties)


def _fault(platform: str) -> str | None:
    system = openmm.System()
    system.addParticle(1)
    try:
        make_context(system, openmm.VerletIntegrator(0.001), platform)
    except openmm.OpenMMException as error:
        return str(error)
    return None
