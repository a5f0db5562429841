"""The settings of PCST in explicit water. Times are in ps and lengths in Å."""

from dataclasses import dataclass, field, replace

from emenda.arrays import Floats
from emenda.simulation.boxes import Shape, can_be_kept_from_turning
from emenda.simulation.engine import Dynamics
from emenda.simulation.heating import Heating, SoluteHeating, SystemHeating
from emenda.simulation.platforms import GPU_PLATFORMS
from emenda.tempering.ensemble import TemperatureRange
from emenda.tempering.walk import ExactWalk, LangevinWalk, Walk


@dataclass(frozen=True)
class Protocol:
    force_field: str
    box: Shape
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
    tempers_solute: bool = False
    """Whether the walk heats the solute alone, and not the water."""
    bounds_contacts: bool = False
    """Whether the restraint's Lennard-Jones contacts become Gaussian wells."""
    evening: float = 0.0
    """How hard the walk is pushed toward the temperatures that it has visited too little."""
    long_step: float | None = None
    """The step on a CPU, within which bonded terms take two. Water's hydrogens are then made heavy as well."""
    span: TemperatureRange = field(default_factory=TemperatureRange)

    def for_run_of(self, time: float) -> "Protocol":
        """With a preparation that does not dwarf a short run."""
        share = time / 5
        return replace(self, equilibration=min(max(share, 2), self.equilibration), scan=min(max(share, 1), self.scan))

    def on(self, platform: str) -> "Protocol":
        """For a new run. A GPU gains little from a fitted box, and its restraint on turning is untested there."""
        return replace(self, box="dodecahedron") if self.box == "fitted" and platform in GPU_PLATFORMS else self

    def for_solute(self, xyz: Floats) -> "Protocol":
        """For a new run, of these heavy atoms."""
        return replace(self, box="dodecahedron") if self.box == "fitted" and not can_be_kept_from_turning(xyz) else self

    def as_in_format_1(self) -> "Protocol":
        """For a stored run whose system has no scalable solute, and light water."""
        plain = replace(self, tempers_solute=False, evening=0.0, long_step=None)
        return replace(plain, box="dodecahedron", friction=5, span=TemperatureRange())

    @property
    def heating(self) -> Heating:
        return SoluteHeating(self.span) if self.tempers_solute else SystemHeating(self.span)

    def dynamics(self, on_gpu: bool) -> Dynamics:
        """A GPU has little to gain from inner steps, which cost it nearly as much as whole ones."""
        if self.long_step is None or on_gpu:
            return Dynamics(self.timestep, self.friction)
        return Dynamics(self.long_step, self.friction, inner_steps=2)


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
        box="fitted",
        clearance=12,
        cutoff=9,
        hydrogen_mass=3,
        timestep=0.004,
        friction=1,
        walk=ExactWalk(),
        walk_interval=0.2,
        exchange_interval=10,
        fading=1,
        default_time=100_000,
        equilibration=20,
        scan=40,
        tempers_solute=True,
        bounds_contacts=True,
        evening=10,
        long_step=0.2 / 33,
        span=TemperatureRange(max_strength=3),
    ),
}
