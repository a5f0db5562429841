"""The ways from a refinement's inputs to its models."""

from abc import ABC, abstractmethod
from dataclasses import replace

from emenda.consensus.outline import restraint_outline
from emenda.consensus.quick import Weighing, quick_candidates, weigh
from emenda.errors import InputError
from emenda.restraints.built import BuiltRestraint, published_restraint, tuned_restraint
from emenda.runs.progress import note
from emenda.runs.stopping import Deadline, telling_how_to_go_on
from emenda.selection.blind import MODEL_COUNT, Candidate
from emenda.simulation.checkpoints import has_begun
from emenda.simulation.particles import particles_of
from emenda.simulation.protocols import PROTOCOLS
from emenda.simulation.pulling import Pull
from emenda.workflows.refine.finishing import Finisher
from emenda.workflows.refine.folder import Setup
from emenda.workflows.refine.inputs import RefineInputs
from emenda.workflows.refine.results import Refinement
from emenda.workflows.refine.selecting import hint_to_select, select_models
from emenda.workflows.refine.settings import RefineSettings
from emenda.workflows.refine.setup import set_up
from emenda.workflows.refine.tempering import begin, run_time, tempering

_NO_EVIDENCE = (
    "With no ensemble, map or data, the quick protocol only repairs and relaxes the start. "
    "Give other predictions with --ensemble, or use --protocol explicit."
)


class RefineProtocol(ABC):
    """Making one refuses the settings that it cannot honour."""

    def __init__(self, settings: RefineSettings) -> None:
        self.settings = settings

    def check(self, inputs: RefineInputs) -> None:  # noqa: B027
        """Refuse inputs that it cannot use, before the folder is made."""

    @abstractmethod
    def run(self, inputs: RefineInputs, finisher: Finisher, deadline: Deadline) -> Refinement:
        """Begin or resume the run in the folder, which the caller holds."""


class Quick(RefineProtocol):
    """The ensemble's consensus, moved by any guides, with no solvent."""

    def __init__(self, settings: RefineSettings) -> None:
        if settings.time or settings.budget:
            flag = "--time" if settings.time else "--budget"
            raise InputError(f"{flag} is for dynamics in water, which quick has none of. Use --protocol explicit.")
        super().__init__(settings)

    def run(self, inputs: RefineInputs, finisher: Finisher, deadline: Deadline) -> Refinement:
        candidates, weighing = _candidates(inputs, self.settings.seed, MODEL_COUNT)
        models = finisher.relaxed(candidates)
        best = inputs.repaired.structure.moved(models[0].xyz)
        setup = set_up(inputs, self.settings, best, restraint_outline(weighing, best.xyz), weighing)
        has_evidence = len(weighing.evidence) > 1 or inputs.guidance.guides
        results = setup.results.changed(warnings=[] if has_evidence else [_NO_EVIDENCE])
        return finisher.finish(setup, results, models)


class Tempered(RefineProtocol):
    """Tempering in water under a restraint, and models from the cold frames."""

    @abstractmethod
    def restraint(self, inputs: RefineInputs) -> tuple[BuiltRestraint, Weighing]:
        """With the members' weights, by which the confidence is judged."""

    def pull(self, inputs: RefineInputs, setup: Setup) -> Pull | None:
        """The forces of the data, if it takes any."""
        return None

    def run(self, inputs: RefineInputs, finisher: Finisher, deadline: Deadline) -> Refinement:
        settings, folder = self.settings, self.settings.out
        with telling_how_to_go_on(lambda: hint_to_select(folder)), tempering(settings, deadline) as run:
            if not has_begun(folder):
                built, weighing = self.restraint(inputs)
                setup = set_up(inputs, settings, built.structure, built.outline(), weighing)
                begin(run, built, run_time(settings), inputs.guidance.guides)
            else:
                setup = Setup.load(folder)
                if inputs.native:
                    inputs.native.refuse_if_member(setup)
                note(f"Resuming {folder}.")
            state = run.prepared(settings.copies)
            replace(run, pull=self.pull(inputs, setup)).advance(state, run_time(settings))
        return select_models(setup, state, finisher, run.platform)


class Explicit(Tempered):
    """From the quick protocol's model, under a restraint of the members as it weighed them."""

    def restraint(self, inputs: RefineInputs) -> tuple[BuiltRestraint, Weighing]:
        [best, *_], weighing = _candidates(inputs, self.settings.seed, 1)
        reference = inputs.repaired.structure.moved(inputs.relax(best.xyz))
        # A guide can take the model where no member has been, and their restraint would pull it back.
        weights = None if best.is_fitted else weighing.weights.mean(axis=1)
        return tuned_restraint(reference, weighing.evidence.xyz, weights), weighing

    def pull(self, inputs: RefineInputs, setup: Setup) -> Pull | None:
        return inputs.guidance.pull(setup.reference)


class Paper(Tempered):
    """As published."""

    def __init__(self, settings: RefineSettings) -> None:
        if settings.map:
            raise InputError("--protocol paper stays as published, and so takes no --map. Use quick or explicit.")
        super().__init__(settings)

    def check(self, inputs: RefineInputs) -> None:
        """Its force field knows fewer ligands than the one that relaxes."""
        particles_of(inputs.repaired.structure, PROTOCOLS["paper"].force_field).system()

    def restraint(self, inputs: RefineInputs) -> tuple[BuiltRestraint, Weighing]:
        repaired = inputs.repaired
        built = published_restraint(repaired.structure, repaired.ideal.structure, inputs.ensemble.xyz)
        return built, weigh(inputs.evidence, self.settings.seed)


def protocol_for(settings: RefineSettings) -> RefineProtocol:
    by_name: dict[str, type[RefineProtocol]] = {"quick": Quick, "explicit": Explicit, "paper": Paper}
    return by_name[settings.protocol](settings)


def _candidates(inputs: RefineInputs, seed: int, count: int) -> tuple[list[Candidate], Weighing]:
    """Best first. Guides go on from the best consensus alone, and a map always moves it."""
    count = 1 if inputs.map else count
    candidates, weighing = quick_candidates(inputs.evidence, seed, count, inputs.fixed, inputs.ensemble.names)
    return inputs.guidance.follow(inputs.repaired.structure, candidates, inputs.relax, seed), weighing
