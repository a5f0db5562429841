"""What a refinement is given, read once and checked before any folder is touched."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from emenda.arrays import Flags
from emenda.consensus.bridges import refuted_disulfides
from emenda.consensus.evidence import Evidence, gather_evidence
from emenda.consensus.quick import taking_part
from emenda.consensus.start import choose_start
from emenda.cryoem.maps import Reconstruction
from emenda.errors import InputError
from emenda.guides.guide import Guidance
from emenda.runs.folder import file_digest, job_of
from emenda.scoring.potential import Potential, load_potential
from emenda.simulation.relaxation import Relaxer
from emenda.simulation.repair import Repair, repair
from emenda.structure.chemistry.connectivity import disulfides
from emenda.structure.confidence import StatedConfidence
from emenda.structure.ensemble import COPY, Ensemble, ensemble_of, stated_confidence
from emenda.structure.files.collections import parse_models
from emenda.structure.files.predictors import Companions
from emenda.structure.files.sources import Digest, files_in, walk
from emenda.structure.labels import chosen_residues
from emenda.structure.model import Structure
from emenda.structure.reading import Unreadable, read_structures
from emenda.structure.screening import has_backbone
from emenda.workflows.refine.docking import DockedMap, dock_in_map, read_maps
from emenda.workflows.refine.guidance import guides_for
from emenda.workflows.refine.native import Native
from emenda.workflows.refine.settings import RefineSettings

_NAMED_IN_NOTES = 8


@dataclass(frozen=True, eq=False)
class RefineInputs:
    repaired: Repair
    relax: Relaxer
    stated: StatedConfidence
    """What the start says of its own accuracy."""
    fixed: Flags | None
    """(N,) The atoms that must not move."""
    ensemble: Ensemble
    map: DockedMap | None
    guidance: Guidance
    native: Native | None
    identity: dict[str, Any]
    """What may not change when a run is taken up again, by the names that users know."""
    notes: tuple[str, ...]
    seed: int

    @cached_property
    def evidence(self) -> Evidence:
        """The members that take part, with the start as it was given: repair would hide the faults that tell of it."""
        stated = [self.stated, *self.ensemble.stated]
        evidence = gather_evidence(self.repaired.ideal.structure, self.ensemble.xyz, self.guidance.potential, stated)
        misfits = self.guidance.misfits(evidence.structure, evidence.xyz)
        return taking_part(replace(evidence, misfits=misfits), self.seed)


def read_inputs(start: Path | None, settings: RefineSettings) -> RefineInputs:
    """With a map, the start is first moved into it as a rigid body."""
    potential, digest, companions = load_potential(settings.potential), Digest(), Companions()
    native = Native(settings.native) if settings.native else None
    models: Iterable[Structure | Unreadable]
    files = member_files(settings.ensemble, settings.out)
    models = parse_models(digest.noting(walk(files)), companions)
    if native:
        models = map(native.unless_copy, models)
    if start is None:
        models = list(models)
        given, notes = _chosen_start(models, settings.ensemble, companions, potential)
    else:
        given, notes = _first_model(start)
    if native:
        native.check(given)
    maps = read_maps(settings)
    relatives = (model for model in parse_models(walk(files)) if isinstance(model, Structure))
    repaired = repair(given, settings.drop_ligands, drop=settings.drop, smiles=settings.smiles, relatives=relatives)
    ensemble = ensemble_of(models, repaired.structure, settings.ensemble, companions)
    stated = stated_confidence(given, repaired.structure, Companions.beside(start) if start else companions)
    fixed = fixed_atoms(repaired.structure, settings.fix)
    identity = {
        "START": start and file_digest(start),
        "--ensemble": digest.hex(),
        "--map": settings.map and file_digest(settings.map),
        "--half-map": [file_digest(half.path) for half in maps[1:]],
        "--resolution": settings.resolution,
        "--protocol": settings.protocol,
        "--copies": settings.copies,
        "--seed": settings.seed,
        "--fix": settings.fix,
        **settings.ligand_identity,
        "--potential": settings.potential and file_digest(settings.potential),
    }
    notes += [*repaired.notes, *ensemble_notes(ensemble, repaired.structure)]
    inputs = RefineInputs(
        repaired=repaired,
        relax=Relaxer(repaired.ideal, repaired.structure),
        stated=stated,
        fixed=fixed,
        ensemble=ensemble,
        map=None,
        guidance=Guidance(potential),
        native=native,
        identity=identity,
        notes=tuple(notes),
        seed=settings.seed,
    )
    is_built_on_start = fixed is not None or settings.protocol == "paper"
    if not is_built_on_start:
        inputs = _without_refuted_disulfides(inputs)
    if maps:
        inputs = _in_map(inputs, maps, settings)
    return _guided(inputs, settings)


def _in_map(inputs: RefineInputs, maps: list[Reconstruction], settings: RefineSettings) -> RefineInputs:
    ideal, stated = inputs.repaired.ideal, [inputs.stated, *inputs.ensemble.stated]
    docked = dock_in_map(maps, ideal, inputs.evidence, stated, inputs.ensemble.xyz, inputs.fixed, settings)
    pose = docked.docking.placement.pose
    given, mended = (each.moved(pose.of(each.xyz)[0]) for each in (ideal.structure, inputs.repaired.structure))
    repaired = replace(inputs.repaired, structure=mended, ideal=replace(ideal, structure=given))
    return replace(inputs, repaired=repaired, relax=Relaxer(repaired.ideal, mended), map=docked)


def _guided(inputs: RefineInputs, settings: RefineSettings) -> RefineInputs:
    guides = guides_for(
        inputs.repaired.structure,
        map_file=str(settings.map),
        density=inputs.map.density if inputs.map else None,
        settings=settings,
        docking=inputs.map.docking if inputs.map else None,
        fixed=inputs.fixed,
        halves=inputs.map.halves if inputs.map else None,
    )
    if not guides:
        return inputs
    notes = (*inputs.notes, *(line for guide in guides for line in guide.notes))
    return replace(inputs, guidance=replace(inputs.guidance, guides=guides), notes=notes)


def _without_refuted_disulfides(inputs: RefineInputs) -> RefineInputs:
    """Such a bridge would tear the better fold."""
    start = inputs.repaired.ideal.structure
    if not len(disulfides(start)):
        return inputs
    refuted = refuted_disulfides(inputs.evidence)
    if not len(refuted):
        return inputs
    opened = repair(replace(start, bonds=start.bonds.where(~np.isin(start.bonds.pairs, refuted).all(axis=1))))
    names = [" and ".join(str(start.residues[index]) for index in pair) for pair in start.residue_of[refuted]]
    notes = [f"The disulfide between {each} is left open: the best-supported member has them apart." for each in names]
    return replace(
        inputs,
        repaired=replace(opened, faults=inputs.repaired.faults),
        relax=Relaxer(opened.ideal, opened.structure),
        notes=(*inputs.notes, *notes),
    )


def fixed_atoms(structure: Structure, residues: str | None) -> Flags | None:
    """(N,) Those of the residues that --fix names."""
    return chosen_residues(structure, residues, "--fix")[structure.residue_of] if residues else None


def member_files(paths: Sequence[Path], out: Path | None = None) -> list[Path]:
    """The files in `paths`, less those of `out` and of any run inside a folder: results are no evidence."""
    files = [file for path in paths for file in files_in(path, skip=lambda folder: job_of(folder) is not None)]
    if out is None or job_of(out) is None:
        return files
    return [file for file in files if not file.resolve().is_relative_to(out.resolve())]


def ensemble_notes(ensemble: Ensemble, start: Structure) -> Iterator[str]:
    """What to tell the user of the members that were read, and of those that were left out."""
    if len(ensemble):
        partial = int(np.isnan(ensemble.xyz[:, start.ca, 0]).any(axis=1).sum())
        count = "1 member" if len(ensemble) == 1 else f"{len(ensemble)} members"
        yield f"The ensemble has {count}" + (f", {partial} of them partial." if partial else ".")
    faulty = [(name, why) for name, why in ensemble.left_out.items() if not why.startswith(COPY)]
    for name, why in faulty[:_NAMED_IN_NOTES]:
        yield f"Left out {name}: {why.rstrip('.')}."
    if len(faulty) > _NAMED_IN_NOTES:
        yield f"Left out {len(faulty) - _NAMED_IN_NOTES} more, which summary.json lists."


def _first_model(start: Path) -> tuple[Structure, list[str]]:
    models = read_structures(start)
    first, second = next(models), next(models, None)
    notes = [] if second is None else [f"{start} holds several models. The first is the start."]
    return first, notes


def _chosen_start(
    models: list[Structure | Unreadable], paths: Sequence[Path], companions: Companions, potential: Potential
) -> tuple[Structure, list[str]]:
    if not paths:
        raise InputError("There is nothing to refine. Give a START, or --ensemble for one to be chosen from.")
    usable = [model for model in models if isinstance(model, Structure) and has_backbone(model)]
    if not usable:
        raise InputError(f"--ensemble {paths[0]} has no model with a backbone to start from. Give a START.")
    chosen = choose_start(usable, companions, potential)
    return chosen, [f"No start was given, so {chosen.name} is used: the evidence for it is the strongest."]
