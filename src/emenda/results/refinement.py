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
