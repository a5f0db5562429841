"""What `simulate` gives back, and its summary.json."""

from dataclasses import asdict, dataclass
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any

from emenda.workflows.simulate.folder import TOPOLOGY, SimulationSetup
from emenda.workflows.simulate.settings import SimulateSettings


@dataclass(frozen=True)
class TrajectoryRecord:
    file: str
    """Its name in the run's folder."""
    round: int
    """Counted from 1."""
    origin: str
    """The model or the frame that it started from."""
    time_ps: float
    frames: int
    share_touching_images: float = 0.0
    """Of a sample of its frames, those in which the protein touches its own periodic image."""


@dataclass(frozen=True)
class Simulation:
    """A finished run of `simulate`."""

    settings: SimulateSettings
    setup: SimulationSetup
    platform: str
    records: tuple[TrajectoryRecord, ...]
    """One for each trajectory."""

    @property
    def folder(self) -> Path:
        return self.settings.out

    @property
    def topology(self) -> Path:
        return self.folder / TOPOLOGY

    @property
    def trajectories(self) -> list[Path]:
        return [self.folder / record.file for record in self.records]

    @property
    def warnings(self) -> list[str]:
        return [
            f"In {record.file} the protein touches its own periodic image in {record.share_touching_images:.0%} of the "
            "frames, so its extended shapes cannot be trusted. The box is made to fit the models: for a larger one, "
            "start a new run with an extended model among them."
            for record in self.records
            if record.share_touching_images
        ]

    @cached_property
    def summary(self) -> dict[str, Any]:
        """What summary.json holds."""
        return {
            "format": self.setup.format,
            "input_sha256": self.setup.input_sha256,
            "spacing_ps": self.setup.spacing_ps,
            "equilibration_ps": self.setup.equilibration_ps,
            "job": "simulate",
            "versions": {name: version(name) for name in ("emenda", "openmm", "numpy")},
            "settings": self.settings.model_dump(mode="json"),
            "seed": self.settings.seed,
            "platform": self.platform,
            "trajectories": [asdict(record) for record in self.records],
            "warnings": self.warnings,
        }
