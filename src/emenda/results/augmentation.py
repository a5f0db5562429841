"""All that is known of an augmentation. `Summary` is summary.json and `Details` is details.json. Times are in ps."""

from typing import Generic, TypeVar

from pydantic import ConfigDict

from emenda.results.fit import FORMAT, Array, DataSetFit, Interval, Observable, Provenance, ThetaScan
from emenda.results.record import Record

T = TypeVar("T")

_BY_MODEL = ConfigDict(
    alias_generator=lambda name: name.replace("prior", "msm").replace("reweighted", "amm"),
    validate_by_name=True,
    serialize_by_alias=True,
)


class ModelFit(DataSetFit):
    """In the file, the prior is `msm` and the reweighted ensemble is `amm`."""

    model_config = _BY_MODEL


class ModelObservable(Observable):
    model_config = _BY_MODEL


class Both(Record, Generic[T]):
    msm: T
    amm: T

    def items(self) -> list[tuple[str, T]]:
        return [("MSM", self.msm), ("AMM", self.amm)]


class Pathway(Record):
    route: list[str]
    share: float


class SimulationSummary(Record):
    name: str
    trajectories: int
    frames: int
    dropped_states: list[int]
    dropped_frames: int
    timescales_level: bool | None
    chapman_kolmogorov_passed: bool | None
    """Either is None if the trajectories cannot tell."""
    theta: float
    kept: float
    """exp(-KL) of the frames' weights in the AMM from those in the MSM."""
    frame_theta: float | None = None
    """None if the frames of a state weigh the same."""
    kept_by_states: float | None = None
    """The same of the populations alone."""
    kept_of_raw_frames: float | None = None
    """The same from equal weights."""
    effective_frames: float | None = None
    out_of_reach: list[str]
    agreement: list[ModelFit]
    divergence_of_amm_from_msm: float
    metastable_populations: Both[Interval]
    timescales_ps: Both[Interval]
    passage_times_ps: Both[Interval]
    pathways: Both[list[Pathway]]


class Comparison(Record):
    simulations: list[str]
    shared_states: int
    shared_population: list[float]
    jensen_shannon: Both[Interval]


class Summary(Provenance):
    timestep_ps: float
    lag_ps: float
    states: int
    metastable_states: dict[str, list[int]]
    simulations: list[SimulationSummary]
    comparisons: list[Comparison]


class TimescalesByLag(Record):
    lags: Array
    timescales: Array
    low: Array | None = None
    high: Array | None = None
    """The ends of their 95% intervals."""


class StayingTest(Record):
    """The Chapman-Kolmogorov test: the chance of staying in each metastable state, (times, states)."""

    multiples: list[int]
    predicted: Array
    observed: Array
    errors: Array
    times: Array


class Maps(Both[Array]):
    """Probabilities on a grid over the two slowest coordinates, and the place of each metastable state on it."""

    edges: Array
    centres: list[Array | None]


class Curve(Record):
    """Of relaxation dispersion."""

    rows: list[int]
    """Its points among the observables."""
    label: str
    fields: list[float]
    scales: Both[float]


class SimulationDetails(Record):
    observables: list[ModelObservable]
    populations: Both[Interval]
    fluxes: Both[Array]
    cross_validation: ThetaScan | None
    implied_timescales: TimescalesByLag
    chapman_kolmogorov: StayingTest
    maps: Maps | None
    curves: list[Curve]


class Details(Record):
    format: int = FORMAT
    simulations: list[SimulationDetails]
