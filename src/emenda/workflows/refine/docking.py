"""From the map's flags to a model that lies in the map."""

from dataclasses import dataclass

import numpy as np

from emenda.arrays import Flags, Floats
from emenda.consensus.evidence import Evidence
from emenda.consensus.quick import quick_candidates
from emenda.cryoem.docking import Docking, dock
from emenda.cryoem.maps import DensityMap, Reconstruction
from emenda.cryoem.spectra import estimate_resolution
from emenda.results.maps import DomainMove, MapPlacement
from emenda.runs.progress import progress
from emenda.structure.confidence import StatedConfidence
from emenda.structure.labels import stretches
from emenda.workflows.refine.settings import RefineSettings

_MOST_PAES = 10


@dataclass(frozen=True, eq=False)
class DockedMap:
    density: DensityMap
    """The part of the map about the model."""
    docking: Docking
    placement: MapPlacement


def dock_in_map(
    whole: Reconstruction,
    evidence: Evidence,
    stated: list[StatedConfidence],
    members: Floats,
    fixed: Flags | None,
    settings: RefineSettings,
) -> DockedMap:
    """The ensemble's consensus is docked, as it is the best model so far. `stated` begins with the start's."""
    resolution = settings.resolution or estimate_resolution(whole)
    [best], _ = quick_candidates(evidence, settings.seed, 1, fixed)
    model = evidence.structure.moved(best.xyz)
    plddt = np.fmax.reduce([each.plddt for each in stated])
    paes = [each.pae for each in stated if each.pae is not None][:_MOST_PAES]
    with progress("Placing the start in the map", None):
        docking = dock(model, whole, resolution, plddt, np.fmin.reduce(paes) if paes else None, members, fixed)
    labels, found = [str(residue) for residue in model.residues], docking.placement
    placement = MapPlacement(
        resolution=resolution,
        resolution_from="given" if settings.resolution else "map",
        is_where_given=found.is_where_given,
        moved=round(float(found.pose.moves(model.xyz)[0]), 1),
        over_chance=round(found.over_chance, 2),
        is_clear=found.is_clear,
        copies=found.copies,
        rivals=found.rivals,
        domains=[
            DomainMove(residues=stretches(labels, move.residues), moved=round(move.rmsd, 1), turned=round(move.degrees))
            for move in docking.moves
        ],
    )
    return DockedMap(
        whole.around(np.concatenate([docking.placed.xyz, docking.assembly.xyz]), resolution), docking, placement
    )
