"""What a tempered run has sampled, and how models were selected from it."""

from emenda.results.record import Record


class Exchanges(Record):
    tried: int
    made: int


class Walk(Record):
    """One copy at up to 600 of its frames: the time in ps, the temperature in K, and the window that it held."""

    time: list[float]
    temperature: list[float]
    window: list[int]


class WindowTimes(Record):
    """For each bin of temperature, the time that a window spent there, and the share that it should have."""

    time_ps: list[float]
    expected_share: list[float]


class Sampling(Record):
    platform: str | None = None
    time_per_copy_ps: float
    copies: int
    atoms: int
    frames: int
    ns_per_day: float
    """Summed over the copies."""
    crossings: int
    """From one end of the range of temperatures to the other."""
    exchanges: Exchanges
    walks: list[Walk]
    temperature_edges: list[float]
    windows: list[WindowTimes]

    @property
    def is_short(self) -> bool:
        """Whether there has been less than one round trip for each copy."""
        return self.crossings < 2 * self.copies


class Cluster(Record):
    frames: int
    scores: list[float]
    """Of a sample of its frames. Lower is better."""


class Blend(Record):
    """How much of the way from quick's model to the average of the frames model 1 went, as a mean over residues."""

    share: float
    possible_share: float
    """With endless sampling. It is small if the prediction is surer than a force field."""

    @property
    def is_sure(self) -> bool:
        """Whether the prediction is so sure that no sampling would change it much."""
        return self.possible_share < 0.1

    @property
    def longer_helps(self) -> bool:
        return not self.is_sure and self.share < 0.9 * self.possible_share


class Selection(Record):
    max_temperature: float
    cold_frames: int
    """How many were at or below `max_temperature`."""
    frames_used: int
    hottest_frame_used: float
    clusters: list[Cluster]
    """Best first."""
    blend: Blend | None = None
    """Where model 1 is not a cluster's average."""


class ColdEnsemble(Record):
    """Structures of the unrestrained protein at `temperature`, drawn by their weights from so many `frames`."""

    file: str
    temperature: float
    frames: int
    effective_size: float
