"""The first half of a refinement's results: what it was given, and the restraint that it made of that."""

import numpy as np

from emenda.arrays import Floats
from emenda.consensus.quick import Weighing
from emenda.results.refinement import Member, Members, RestraintOutline, Results, Start
from emenda.runs.folder import FORMAT
from emenda.structure.model import Structure
from emenda.workflows.refine.folder import Setup
from emenda.workflows.refine.inputs import RefineInputs
from emenda.workflows.refine.model_files import write_model
from emenda.workflows.refine.settings import RefineSettings


def set_up(
    inputs: RefineInputs,
    settings: RefineSettings,
    reference: Structure,
    restraint: RestraintOutline,
    weighing: Weighing,
) -> Setup:
    """Write it to the run's folder. `reference` is the structure that the restraint is about."""
    weights = weighing.shares(len(inputs.ensemble) + 1)
    start, identity = inputs.repaired.structure, inputs.identity
    results = Results(
        format=FORMAT,
        protocol=settings.protocol,
        seed=settings.seed,
        settings=settings.as_json(),
        input_sha256={"start": identity["START"], "ensemble": identity["--ensemble"], "map": identity["--map"]},
        start=Start(
            file=start.name,
            residues=[str(start.residues[index]) for index in start.amino_acids],
            geometry_faults=inputs.repaired.faults.counts(),
            weight=round(weights[0], 5),
        ),
        ensemble=_members(inputs, weights),
        restraint=restraint,
        placement=inputs.map.placement if inputs.map else None,
        notes=list(inputs.notes),
    )
    given = inputs.repaired.ideal.structure
    setup = Setup(settings.out, results, given, reference, inputs.map.density if inputs.map else None, weighing.members)
    write_model(start, settings.out, "start")
    setup.save()
    return setup


def _members(inputs: RefineInputs, weights: Floats) -> Members:
    ensemble = inputs.ensemble
    coverages = 1 - np.isnan(ensemble.xyz[:, inputs.repaired.structure.ca, 0]).mean(axis=1)
    members = [
        Member(name=name, weight=round(share, 5), coverage=round(coverage, 3))
        for name, share, coverage in zip(ensemble.names, weights[1:].tolist(), coverages.tolist(), strict=True)
    ]
    return Members(members=members, left_out=ensemble.left_out)
