"""How an ensemble agrees with data before and after it is reweighted. `augment` and `reweight` both store these."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import JsonValue, PlainSerializer, PlainValidator

from emenda.errors import InputError
from emenda.results.record import Record
from emenda.runs.atomic import damaged, read_json

FORMAT = 2
SUMMARY, DETAILS, WEIGHTS = "summary.json", "details.json", "weights.npz"


def _stored(values: Any) -> Any:
    return np.where(np.isfinite(values), values, np.array(None)).tolist()


Array = Annotated[np.ndarray, PlainValidator(lambda given: np.array(given, float)), PlainSerializer(_stored)]
Number = Annotated[float, PlainValidator(lambda given: float(np.array(given, float))), PlainSerializer(_stored)]
"""What does not exist is NaN here, and null in the file."""
Role = Literal["fit", "validate"]


class Interval(Record):
    """An estimate, and the ends of its 95% interval."""

    value: Array
    low: Array
    high: Array

    @classmethod
    def of(cls, values: np.ndarray) -> Self:
        """Along the first axis: the estimate, and then any posterior draws."""
        low, high = central_interval(values[1:]) if len(values) > 1 else np.full((2, *values.shape[1:]), np.nan)
        return cls(value=values[0], low=low, high=high)


def central_interval(samples: Any, level: float = 0.95) -> np.ndarray:
    # Weibull's quantiles hold one more draw with probability `level`, however few the samples are.
    return np.quantile(samples, [(1 - level) / 2, (1 + level) / 2], axis=0, method="weibull")


class Misfit(Record):
    rms: Number
    chi2: Number
    """For each measurement."""
    q: Number


class DataSetFit(Record):
    """Of the measurements of one kind in one file and medium."""

    file: str
    kind: str
    medium: str
    role: Role
    count: int
    unit: str
    prior: Misfit
    reweighted: Misfit
    log_bayes_factor: float | None
    """Of the reweighted ensemble against the prior, in nats, for held-out data."""


class Observable(Record):
    """A row of intervals.csv."""

    file: str
    kind: str
    role: Role
    experiment: float
    sigma: float
    label: str
    prior: Number
    prior_low: Number
    prior_high: Number
    reweighted: Number
    reweighted_low: Number
    reweighted_high: Number
    residue: int | None
    partner: int | None = None
    """The residue of its second site. For a PRE, the first is the label and this is the proton."""
    medium: str = ""
    is_bound: bool = False
    point: float | None = None
    axis: str = ""
    """Of a point of a curve: its place, and that place's unit."""
    multiplier: float | None = None
    strength: float | None = None
    """The multiplier times the observable's spread: a change of energy, in kT."""
    out_of_reach: bool | None = None

    @property
    def side(self) -> int:
        """+1 for an upper bound, -1 for a lower one, and 0 for a value. Early files tell a bound by its kind alone."""
        if self.kind.endswith("_lower"):
            return -1
        return int(self.is_bound or self.kind.endswith("_upper"))

    @property
    def curve(self) -> str | None:
        """What tells its curve from others of its kind in its file. None if it is no point of a curve."""
        if self.point is None and self.kind not in ("r1rho", "cpmg"):
            return None
        return self.label.rpartition(" at ")[0].strip()

    def deviation_of(self, predicted: float) -> float:
        """How many errors a prediction lies above the measurement. A bound that holds has none."""
        excess = predicted - self.experiment
        return 0.0 if excess * self.side < 0 else excess / self.sigma

    @property
    def deviation(self) -> float:
        """That which is left after reweighting."""
        return self.deviation_of(self.reweighted)


class ThetaScan(Record):
    """What cross-validation tried, and chose."""

    theta: float
    error_scales: Array
    thetas: Array
    scores: Array
    kept: Array


class Provenance(Record):
    """The head of summary.json."""

    format: int = FORMAT
    job: str
    versions: dict[str, str]
    settings: dict[str, JsonValue]
    seed: int
    trajectories: dict[str, list[str]]
    """The files of each simulation. A lone one has no name."""
    inputs: dict[str, dict[str, str]]
    """The SHA-256 of each file, under its flag."""
    notes: list[str] = []

    @classmethod
    def in_folder(cls, folder: Path) -> Self:
        if not (folder / SUMMARY).exists():
            raise InputError(f"{folder} has no results yet. Wait for its run, or repeat its command.")
        stored = read_json(folder / SUMMARY)
        if not isinstance(stored, dict) or not isinstance(stored.get("format"), int):
            raise damaged(folder / SUMMARY)
        if stored["format"] > FORMAT:
            raise InputError(f"{folder} was written by a newer Emenda (format {stored['format']}). Upgrade Emenda.")
        return cls.read(folder / SUMMARY)
