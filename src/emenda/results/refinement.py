"""All that is known of a refinement. `Results` is summary.json, key for key."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator

from emenda.results.maps import MapFit, MapPlacement
from emenda.results.record import IF_ANY, Record
from emenda.results.sampling import ColdEnsemble, Sampling, Selection


class Start(Record):
    file: str
    residues: list[str]
    """The labels of the residues to which each model's `confidence` and `movement` belong."""
    geometry_faults: dict[str, int]
    """As given, by kind of fault."""
    weight: float | None
    """Its share of the ensemble's weight."""
    goap: float | None = None


class Member(Record):
    name: str
    weight: float
    coverage: float
    """The share of the start's residues that it has."""


class Members(Record):
    members: list[Member]
    left_out: dict[str, str]
    """The reason for each file or model that is not a member."""


class Well(Record):
    centre: float
    height: float
    width: float


class ContactFit(Record):
    """The ensemble's distances between atoms `i` and `j`, counted from 1, and the wells that were fitted to them."""

    i: int
    j: int
    atoms: list[str]
    distance: float
    """In the reference structure."""
    wells: list[Well]
    bins: list[float]
    histogram: list[float]
    depths: Annotated[list[float], IF_ANY] = []
    """In place of wells, the restraint's depth at each bin."""


class RestraintOutline(Record):
    kind: str
    contact_count: int
    terms: dict[str, int]
    """How many there are of each form."""
    examples: list[ContactFit]


class Interface(Record):
    between: list[str]
    """Two chains, or a chain and a ligand."""
    confidence: float


class Model(Record):
    file: str
    origin: str
    """How it was made, in words."""
    goap: float
    """The statistical potential, in kT. Lower is better."""
    rmsd_to_start: float
    geometry_faults: dict[str, int]
    mean_confidence: float
    confidence: list[float]
    """By residue, 0-100. With no ensemble it is the start's pLDDT or, if that has none, zero throughout."""
    movement: list[float]
    """Of each Cα from the start, in Å."""
    difference: str = ""
    """From model 1, in words that follow "differs"."""
    other_confidence: dict[str, float] = {}
    """Of the nucleotides, ligands and caps, by their labels."""
    interfaces: list[Interface] = []


class DataPoints(Record):
    """Each measurement of a data set, with what the start and model 1 predict for it."""

    measured: list[float]
    before: list[float]
    after: list[float]
    places: list[float]
    """Along a curve, in the unit `axis`. Empty for other data."""
    axis: str
    bound: int
    """+1 if the measurements are only upper limits, and -1 if only lower ones."""


class Miss(Record):
    label: str
    measured: float
    predicted: float
    deviation: float
    """The size of the miss, as a multiple of the measurement's error."""


# By how the name of a kind begins. Others are shown as they are spelled.
_KIND_NAMES = {
    "rdc": "RDCs",
    "noe": "NOEs",
    "3j": "J couplings",
    "ccr": "cross-correlated rates",
    "s2": "order parameters",
    "shift": "chemical shifts",
    "pre": "PREs",
    "saxs": "SAXS curve",
    "deer": "DEER data",
    "fret": "FRET efficiencies",
    "crosslink": "cross-links",
    "rg": "radius of gyration",
    "rh": "hydrodynamic radius",
}


class DataFit(Record):
    """The misfit to one kind of measurement in one file, of the start and of model 1."""

    file: str
    kind: str
    role: Literal["fit", "validate"]
    count: int
    measure: str
    """Q, χ², RMS or, for cross-links, how many are unmet."""
    before: float
    after: float
    unmet: Annotated[dict[str, float], IF_ANY] = {}
    """The cross-links that model 1 does not meet, each with its length there, in Å."""
    unit: str = ""
    points: Annotated[DataPoints | None, IF_ANY] = None
    misses: Annotated[list[Miss], IF_ANY] = []
    """Model 1's largest, worst first. A curve has none."""

    @property
    def title(self) -> str:
        """Such as "held-out J couplings (3j_hn_ha)"."""
        family, _, detail = self.kind.partition("_")
        name = _KIND_NAMES.get(family, family) + (f" ({self.kind})" if detail else "")
        return f"{'fitted' if self.role == 'fit' else 'held-out'} {name}"

    @property
    def measure_in_words(self) -> str:
        in_unit = f" in {self.unit}" if self.unit else ""
        return {"Q": "Q factor", "RMS": f"RMS miss{in_unit}", "unmet": "number unmet"}.get(self.measure, self.measure)

    @property
    def style(self) -> str:
        """The format in which `before` and `after` are shown."""
        return ".0f" if self.measure == "unmet" else ".1f" if max(self.before, self.after) >= 99 else "#.3g"

    @property
    def unmet_in_words(self) -> str:
        return ", ".join(f"{label} ({length:.0f} Å)" for label, length in self.unmet.items())


class Accuracy(Record):
    """Of one structure against the native, as `emenda compare` gives it."""

    gdt_ts: float
    gdt_ha: float
    rmsd: float
    lddt: float
    tm_score: float
    dockq: float | None = None
    ligand_rmsd: float | None = None


class NativeComparison(Record):
    """The paper's columns."""

    file: str
    initial: Accuracy
    best_sampled: Accuracy
    top1: Accuracy
    top5: Accuracy
    top5_rank: int
    models: list[Accuracy]
    superposed: str
    """The file of the native in the models' frame."""

    @property
    def gain(self) -> float:
        """Of model 1 over the start, in GDT_TS."""
        return self.top1.gdt_ts - self.initial.gdt_ts


class Results(Record):
    """Those of a run that has not finished, as in setup.json, have no `models`."""

    format: int
    protocol: str
    seed: int
    settings: dict[str, Any]
    """The flags, under the names that the version which ran gave them."""
    input_sha256: dict[str, str | None]
    start: Start
    ensemble: Members
    restraint: RestraintOutline
    notes: list[str]
    warnings: list[str] = []
    caveat: Annotated[str, IF_ANY] = ""
    """What a reader must know before all else, such as that the inputs are synthetic."""
    versions: dict[str, str] = {}
    models: list[Model] = []
    """Best first."""
    sampling: Annotated[Sampling | None, IF_ANY] = None
    selection: Annotated[Selection | None, IF_ANY] = None
    # The first release wrote {} for none.
    room_temperature_ensemble: Annotated[ColdEnsemble | None, IF_ANY, BeforeValidator(lambda x: x or None)] = None
    placement: Annotated[MapPlacement | None, IF_ANY] = None
    map: Annotated[MapFit | None, IF_ANY] = None
    data: Annotated[list[DataFit], IF_ANY] = []
    native: Annotated[NativeComparison | None, IF_ANY] = None

    @property
    def has_confidence(self) -> bool:
        return bool(self.models) and any(self.models[0].confidence)

    def accuracies(self) -> dict[str, Accuracy]:
        """Against any native: of the start, each model and the best frame in water, by their names."""
        if self.native is None:
            return {}
        models = {f"model {rank}": each for rank, each in enumerate(self.native.models, 1)}
        frames = {"best frame": self.native.best_sampled} if self.sampling else {}
        return {"start": self.native.initial} | models | frames
