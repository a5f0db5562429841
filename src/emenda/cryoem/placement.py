"""Where in a whole map a model belongs, and how sure that is.

The model's mirror image is searched for too. It has the model's size and texture but can be nowhere, so its best score
is what chance gives. If it fits clearly better than the model, the map has the wrong hand.
"""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import KDTree

from emenda.arrays import Flags, Floats, Ints
from emenda.cryoem.maps import Reconstruction
from emenda.cryoem.rigid import Body, Contrast, Poses, molecules_in, search_spacing
from emenda.cryoem.search import improve, scan
from emenda.errors import InputError
from emenda.structure.geometry.vectors import lengths

# Times the mirror image's score. Any right-handed helix fits another better than its mirror image does, so a pose
# that is only likely must also stand out from the other poses.
_SURE, _LIKELY, _STANDING_OUT, _WRONG_HAND = 1.5, 1.22, 1.17, 1.3
_TIED = 0.93  # of the best score
_AS_GOOD = 0.85  # of the best score
_AS_COMPLETE = 0.05  # of the whole model's best score, by which a pose may fall short of it
_ATOMS_SCORED = 3000
_PLAUSIBLE = 0.8  # of the best score, for a start to stay where it is when no pose is clear
_NEARBY, _LOCAL_MARGIN = 12.0, 20.0  # Å
_WELL_DOCKED = 0.7  # Å, as RMSD from the best pose
_TOUCHING, _OVERLAPPING = 2.5, 0.4  # Å, and the share of the atoms
_ANOTHER_POSE, _ON_ITSELF = 4.5, 1.1  # Å from the same atom, and from any atom
_DOMAINS_TRIED, _RIVALS_TRIED = 3, 3
_DECISIVE = 0.03  # of correlation
_TILE, _TILE_OVERLAP = 170, 22  # nodes


@dataclass(frozen=True, eq=False)
class Placement:
    pose: Poses
    """One, for the whole model."""
    over_chance: float
    """Its score as a multiple of the mirror image's best."""
    is_clear: bool
    is_where_given: bool
    """Whether it is the pose nearest to the one that the model came in."""
    copies: int
    """The separate places in which it fits about equally well, as far as the map was searched."""
    rivals: Poses
    """Others in the same density that fit about as well, best first."""

    @property
    def is_guess(self) -> bool:
        """Whether neither the map nor the user has said that the model belongs there."""
        return not self.is_clear and not self.is_where_given


def place(whole: Reconstruction, resolution: float, model: Body, domain_of: Ints) -> Placement:
    """By the first of the model's largest domains that fits clearly. `domain_of` is (N,)."""
    domains = [domain_of == each for each in np.argsort(-np.bincount(domain_of, model.weights))[:_DOMAINS_TRIED]]
    parts = [*domains, np.ones(len(domain_of), bool)] if len(domains) > 1 else domains
    if nearby := _where_given(contrast_about(whole, resolution, model.xyz, _LOCAL_MARGIN), model, parts):
        return nearby
    tried: list[Placement] = []
    for tile in _tiles(whole, resolution, model.centre):
        contrast = Contrast.of(whole.between(*tile, search_spacing(resolution), resolution, order=1))
        for found in filter(None, (_search(contrast, model, part) for part in parts)):
            if found.is_clear:
                return found
            tried.append(found)
    if not tried:
        raise InputError(f"{whole.path} has no density that could hold a protein. Check its voxel size.")
    if min(found.over_chance for found in tried) * _WRONG_HAND <= 1:
        raise InputError(
            f"{whole.path} has the wrong hand: the model's mirror image fits it, and the model does not. Flip the map, "
            "as with `volume flip` in ChimeraX or `relion_image_handler --invert_hand`, and give the flipped one."
        )
    return max(tried, key=lambda found: (found.is_where_given, found.over_chance))


def decided(placement: Placement, fit_of: Callable[[Poses], float]) -> Placement:
    """With rivals put to a closer test: `fit_of` gives the correlation that one pose leads to."""
    if placement.is_where_given or not placement.is_clear or not len(placement.rivals.shifts):
        return placement
    poses = placement.pose.joined(placement.rivals.where(slice(_RIVALS_TRIED)))
    fits = np.array([fit_of(poses.where([each])) for each in range(len(poses.shifts))])
    best, *rivals = [each for each in np.argsort(-fits).tolist() if fits[each] > fits.max() - _DECISIVE]
    return replace(placement, pose=poses.where([best]), rivals=poses.where(rivals))


def contrast_about(whole: Reconstruction, resolution: float, xyz: Floats, margin: float) -> Contrast:
    """Of the part of the map within `margin` Å of the box about (N, 3) atoms."""
    spacing = search_spacing(resolution)
    low = np.maximum(xyz.min(axis=0) - margin, whole.corners.min(axis=0) - 4 * spacing)
    high = np.minimum(xyz.max(axis=0) + margin, whole.corners.max(axis=0) + 4 * spacing)
    return Contrast.of(whole.between(low, np.maximum(high, low + spacing), spacing, resolution, order=1))


def _where_given(here: Contrast, model: Body, parts: list[Flags]) -> Placement | None:
    """If one of the model's `parts` fits clearly about where it lies, the rest of the map need not be searched."""
    if not here.is_inside.any():
        return None
    for part in parts:
        found = _search(here, model, part, within=(model.where(part).centre, _NEARBY * here.scale))
        if found and found.is_where_given and found.is_clear:
            is_docked = found.pose.moves(model.xyz[part])[0] < _WELL_DOCKED * here.scale
            pose = Poses.unmoved() if is_docked else found.pose
            return replace(found, pose=pose, copies=1, rivals=found.rivals.where([]))
    return None


def _search(
    contrast: Contrast, model: Body, part: Flags, within: tuple[Floats, float] | None = None
) -> Placement | None:
    """For the atoms that are flagged in `part`. None if there is no density to search."""
    body = model.where(part)
    rough = scan(contrast, body, within)
    if not len(rough.shifts):
        return None
    given, [given_score] = contrast.nearest(body.thinned(_ATOMS_SCORED), Poses.unmoved())
    poses, scores = improve(contrast, body, rough.joined(given))
    chance = max(scores[poses.is_mirrored].max(initial=0), 1e-3)
    poses, scores = poses.where(~poses.is_mirrored), scores[~poses.is_mirrored]
    best = max(scores[0], 1e-3)
    equals = poses.where(scores >= min(_AS_GOOD * best, scores[0]))
    stands_out = best >= _STANDING_OUT * scores[scores < _TIED * best].max(initial=0)
    is_clear = bool(best >= (_LIKELY if stands_out else _SURE) * chance)
    stays = given_score >= (_AS_GOOD if is_clear else _PLAUSIBLE) * best
    pose = given if stays else _most_complete(contrast, model, equals)
    copies, rivals = _others(body.thinned(_ATOMS_SCORED), pose, equals, contrast.scale)
    return Placement(pose, float(best / chance), is_clear, bool(stays), copies, rivals)


def _most_complete(contrast: Contrast, model: Body, poses: Poses) -> Poses:
    """Of those in which all of the model fits best, the one nearest to where it was given."""
    scores = contrast.scores(model.thinned(_ATOMS_SCORED), poses)
    distances = np.linalg.norm(poses.of(model.centre[None])[:, 0] - model.centre, axis=1)
    is_among_best = scores >= scores.max() - _AS_COMPLETE * abs(scores.max())
    return poses.where([int(np.where(is_among_best, distances, np.inf).argmin())])


def _others(body: Body, chosen: Poses, equals: Poses, scale: float) -> tuple[int, Poses]:
    """The number of copies, and the chosen pose's rivals. A symmetric model that is turned onto itself is neither."""
    places, rivals = [KDTree(chosen.of(body.xyz)[0])], []
    landmarks = body.thinned(200).xyz
    for xyz in equals.of(landmarks):
        gaps = [tree.query(xyz)[0] for tree in places]
        overlaps = [(each < _TOUCHING).mean() > _OVERLAPPING for each in gaps]
        if not any(overlaps):
            places.append(KDTree(xyz))
        is_apart = lengths(xyz - chosen.of(landmarks)[0]).mean() > _ANOTHER_POSE * scale
        rivals.append(overlaps[0] and is_apart and np.median(gaps[0]) > _ON_ITSELF * scale)
    return len(places), equals.where(np.array(rivals))


def _tiles(whole: Reconstruction, resolution: float, point: Floats) -> Iterator[tuple[Floats, Floats]]:
    """The corners of boxes that cover all of the density, nearest to `point` first. Most maps need one."""
    spacing = search_spacing(resolution)
    overview = whole.between(whole.corners.min(axis=0), whole.corners.max(axis=0), 3 * spacing, resolution, order=1)
    dense = overview.origin + overview.spacing * np.argwhere(molecules_in(overview))
    if not len(dense):
        return
    low, high = dense.min(axis=0) - 10 * spacing, dense.max(axis=0) + 10 * spacing
    counts = np.ceil((high - low) / (_TILE * spacing)).astype(int)
    side, overlap = (high - low) / counts, _TILE_OVERLAP * spacing
    corners = [low + side * place for place in itertools.product(*map(range, counts))]
    for corner in sorted(corners, key=lambda each: np.linalg.norm(each + side / 2 - point)):
        if ((dense >= corner) & (dense < corner + side)).all(axis=1).any():
            yield np.maximum(corner - overlap, low), np.minimum(corner + side + overlap, high)
