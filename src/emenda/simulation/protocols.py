"""The settings of PCST in explicit water. Times are in ps and lengths in Å."""

from dataclasses import dataclass, field, replace
from typing import Literal

from emenda.tempering.ensemble import TemperatureRange
from emenda.tempering.walk import ExactWalk, LangevinWalk, Walk


@dataclass(frozen=True)
class Protocol:
    force_field: str
    box: Literal["cube", "dodecahedron"]
    clearance: float
    """Between the protein and its images."""
    cutoff: float
    hydrogen_mass: float | None
    timestep: float
    friction: float
    walk: Walk
    walk_interval: float
    exchange_interval: float
    fading: float
    default_time: float
    equilibration: float = 50.0
    """At constant pressure, to fix the volume that the walk then keeps."""
    scan: float = 60.0
    """Up through the temperatures and down again, for a first estimate of the mean energy."""
    span: TemperatureRange = field(default_factory=TemperatureRange)

    def for_run_of(self, time: float) -> "Protocol":
        """With a preparation that does not dwarf a short run."""
        share = time / 5
        return replace(self, equilibration=min(max(share, 2), self.equilibration), scan=min(max(share, 1), self.scan))

    def steps(self, time: float) -> int:
        return max(1, round(time / self.timestep))


PROTOCOLS = {
    "paper": Protocol(
        force_field="ff99SB-ILDN",
        box="cube",
        clearance=20,
        cutoff=10,
        hydrogen_mass=None,
        timestep=0.002,
        friction=1,
        walk=LangevinWalk(),
        walk_interval=0.04,
        exchange_interval=10_000,
        fading=0.1,
        default_time=1_000_000,
    ),
    "explicit": Protocol(
        force_field="ff14SB",
        box="dodecahedron",
        clearance=12,
        cutoff=9,
        hydrogen_mass=3,
        timestep=0.004,
        friction=5,
        walk=ExactWalk(),
        walk_interval=0.2,
        exchange_interval=100,
        fading=1,
        default_time=100_000,
    ),
}
