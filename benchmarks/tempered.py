"""Tempered runs in this process, set up as `emenda refine --protocol explicit` does it. They resume."""

import math

from emenda.consensus.quick import weigh
from emenda.restraints.built import tuned_restraint
from emenda.runs.executors import InlineExecutor
from emenda.runs.stopping import Deadline
from emenda.simulation.checkpoints import has_begun
from emenda.simulation.pcst import Tempering
from emenda.workflows.refine.inputs import read_inputs
from emenda.workflows.refine.settings import RefineSettings
from emenda.workflows.refine.tempering import begin


def tempered_run(start, ensemble, folder, protocol, copies, platform="CPU"):
    """The run in `folder`, and its checkpoint."""
    folder.mkdir(parents=True, exist_ok=True)
    run = Tempering(folder, protocol, platform, 0, InlineExecutor(), Deadline())
    if not has_begun(folder):
        inputs = read_inputs(start, RefineSettings(out=folder, ensemble=ensemble, drop_ligands=True))
        weighing = weigh(inputs.evidence, seed=0)
        restraint = tuned_restraint(inputs.repaired.structure, weighing.evidence.xyz, weighing.weights.mean(axis=1))
        begin(run, restraint, math.inf)
    return run, run.prepared(copies)
