"""Making the engine for a system and a platform, in whichever process runs a segment."""

from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import openmm
from openmm import unit

from emenda.simulation.cpu.engine import CpuEngine
from emenda.simulation.cpu.topology import NotCovered
from emenda.simulation.engine import Dynamics, Engine
from emenda.simulation.openmm.engine import OpenMMEngine
from emenda.simulation.systems import load_system

_STEPS_PER_VOLUME_MOVE = 50


def make_engine(system: openmm.System, dynamics: Dynamics, platform: str) -> Engine:
    """Emenda's own on the platform "CPU", if it covers the system, and otherwise OpenMM's."""
    if platform == "CPU":
        with suppress(NotCovered):
            return CpuEngine(system, dynamics)
    return OpenMMEngine(system, dynamics, platform)


@dataclass(frozen=True)
class EngineSettings:
    """What a worker needs to make an engine. It is small, so every segment carries it."""

    system_file: Path
    dynamics: Dynamics
    platform: str
    barostat_temperature: float | None = None
    """If it is given, the engine holds the pressure at 1 bar."""

    def engine(self) -> Engine:
        """One that this process keeps between segments, since reading and compiling a system takes seconds."""
        return _kept_engine(self, self.system_file.stat().st_mtime_ns)


def forget_engine() -> None:
    """Drop the kept engine, which a blow-up may have left in any state."""
    _kept_engine.cache_clear()


@lru_cache(maxsize=1)
def _kept_engine(settings: EngineSettings, written: int) -> Engine:
    """`written` is only a key of the cache, so that a system's file is read again if it has changed."""
    system = load_system(settings.system_file)
    if settings.barostat_temperature is not None:
        system.addForce(openmm.MonteCarloBarostat(1 * unit.bar, settings.barostat_temperature, _STEPS_PER_VOLUME_MOVE))
    return make_engine(system, settings.dynamics, settings.platform)
