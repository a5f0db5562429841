"""From the map's flags to a model that lies in the map."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from emenda.arrays import Flags, Floats
from emenda.consensus.evidence import Evidence
from emenda.consensus.quick import quick_candidates
from emenda.cryoem.docking import Docking, dock
from emenda.cryoem.halves import Halves, check_halves, halves_about
from emenda.cryoem.maps import DensityMap, Reconstruction, read_reconstruction
from emenda.cryoem.spectra import estimate_resolution, half_map_resolution
from emenda.errors import InputError
from emenda.guides.docking import fit_when_bent
from emenda.results.maps import DomainMove, MapPlacement, ResolutionSource
from emenda.runs.progress import progress
from emenda.structure.confidence import StatedConfidence
from emenda.structure.files.sources import as_paths
from emenda.structure.geometry.ideal import IdealGeometry
from emenda.structure.labels import stretches
from emenda.workflows.refine.settings import RefineSettings

_MOST_PAES = 10


@dataclass(frozen=True, eq=False)
class DockedMap:
    density: DensityMap
    """The part of the map about the model."""
    docking: Docking
    halves: Halves | None
    placement: MapPlacement


def read_maps(settings: RefineSettings) -> list[Reconstruction]:
    """The map, if there is one, and then its halves."""
    if settings.map is None:
        if settings.resolution or settings.half_map:
            flag = "--resolution" if settings.resolution else "--half-map"
            raise InputError(f"{flag} belongs to a map. Give that too, as in --map emd.mrc.")
        return []
    whole, *halves = map(read_reconstruction, [settings.map, *as_paths(settings.half_map)])
    if settings.resolution and whole.voxel > settings.resolution:
        raise InputError(
            f"{whole.path} has voxels of {whole.voxel:.3g} Å, which cannot show a --resolution of "
            f"{settings.resolution:g} Å. Correct that, or the voxel size in the file's header."
        )
    if halves:
        check_halves(whole, halves)
    return [whole, *halves]


def dock_in_map(
    maps: list[Reconstruction],
    ideal: IdealGeometry,
    evidence: Evidence,
    stated: list[StatedConfidence],
    members: Floats,
    fixed: Flags | None,
    settings: RefineSettings,
) -> DockedMap:
    """The ensemble's consensus is docked, as it is the best model so far. `stated` begins with the start's."""
    whole, *halves = maps
    resolution, source = _resolution(settings.resolution, whole, halves)
    [best], _ = quick_candidates(evidence, settings.seed, 1, fixed)
    model = evidence.structure.moved(best.xyz)
    # A residue or a contact is trusted if any member is sure of it.
    plddt = np.fmax.reduce([each.plddt for each in stated])
    paes = [each.pae for each in stated if each.pae is not None][:_MOST_PAES]
    fit_of = partial(fit_when_bent, whole, resolution, ideal)
    with progress("Placing the start in the map", None):
        docking = dock(model, whole, resolution, plddt, np.fmin.reduce(paes) if paes else None, members, fixed, fit_of)
    labels, found = [str(residue) for residue in model.residues], docking.placement
    placement = MapPlacement(
        resolution=resolution,
        resolution_from=source,
        is_where_given=found.is_where_given,
        moved=round(float(found.pose.moves(model.xyz)[0]), 1),
        over_chance=round(found.over_chance, 2),
        is_clear=found.is_clear,
        copies=found.copies,
        rivals=len(found.rivals.shifts),
        domains=[
            DomainMove(residues=stretches(labels, move.residues), moved=round(move.rmsd, 1), turned=round(move.degrees))
            for move in docking.moves
        ],
    )
    density = whole.around(np.concatenate([docking.placed.xyz, docking.assembly.xyz]), resolution)
    return DockedMap(density, docking, halves_about(density, whole, halves) if halves else None, placement)


def _resolution(
    given: float | None, whole: Reconstruction, halves: list[Reconstruction]
) -> tuple[float, ResolutionSource]:
    if given:
        return given, "given"
    if len(halves) == 2:
        return half_map_resolution(*halves), "half maps"
    return estimate_resolution(whole), "map"
