"""Every position and orientation of a rigid body in a map, and of its mirror image.

A ball of atoms from the body's core is the probe. Its score in every orientation, at every node that lies within a
molecule, is one product of two matrices. The best of those poses are then improved with the whole body.
"""

from collections.abc import Callable

import numpy as np
from scipy.spatial import KDTree

from emenda.arrays import Flags, Floats, Ints
from emenda.cryoem.maps import DensityMap
from emenda.cryoem.rigid import Body, Contrast, Poses, climb, even_rotations

_RADIUS = 7  # of the probe, in steps of the scan
_STRIDE = 2  # nodes for each step
_ORIENTATIONS = 2000  # about 19° apart
_NODES_AT_ONCE = 2048
_SCANNED, _CLIMBED, _FINISHED = 1200, 200, 70  # the poses of each hand that go on from each stage
_SAME_POSE = 2.0  # Å, as RMSD

Costs = Callable[[Poses], Floats]
"""(P,) What to take off each pose's score."""


def scan(contrast: Contrast, body: Body, within: tuple[Floats, float] | None = None) -> Poses:
    """Rough poses, all over the map or with the body's core `within` a ball that has this centre and radius."""
    grid, step = contrast.coarse, _STRIDE * contrast.coarse.spacing
    values = grid.values[::_STRIDE, ::_STRIDE, ::_STRIDE]
    nodes = np.argwhere(contrast.is_inside[::_STRIDE, ::_STRIDE, ::_STRIDE] & (values > 0))
    if within is not None:
        nodes = nodes[np.linalg.norm(grid.origin + step * nodes - within[0], axis=1) < within[1]]
    centre, rotations = _core(body, contrast.scale), even_rotations(_ORIENTATIONS)
    offsets, even, odd = _templates(Body((body.xyz - centre) / step, body.weights), rotations)
    padded = np.pad(values, _RADIUS + 1)
    strides = np.array([padded[0].size, padded.shape[2], 1])
    flat, starts, jumps = padded.ravel(), (nodes + _RADIUS + 1) @ strides, offsets @ strides
    best, scores = np.zeros((2, len(nodes)), int), np.zeros((2, len(nodes)))
    for first in range(0, len(nodes), _NODES_AT_ONCE):
        block = slice(first, first + _NODES_AT_ONCE)
        ahead, behind = flat[starts[block, None] + jumps], flat[starts[block, None] - jumps]
        # Inversion keeps the even part of a template and negates the odd, so the mirror image costs nothing.
        alike, unlike = (ahead + behind) @ even, (ahead - behind) @ odd
        for hand, table in enumerate((alike + unlike, alike - unlike)):
            best[hand, block] = table.argmax(axis=1)
            scores[hand, block] = table[np.arange(len(table)), best[hand, block]]
    own, mirrored = (
        Poses.about(centre, sign * rotations[turns[chosen]], grid.origin + step * nodes[chosen])
        for sign, turns, chosen in zip((1, -1), best, np.argsort(-scores)[:, :_SCANNED], strict=True)
    )
    return own.joined(mirrored)


def improve(contrast: Contrast, body: Body, poses: Poses, costs: Costs | None = None) -> tuple[Poses, Floats]:
    """The distinct best poses that rough ones lead to, best first, and their scores less any `costs`."""
    # Each has its map, the number of atoms that it scores, and the number of poses of each hand that it keeps.
    stages: list[tuple[DensityMap, int, int]] = [
        (contrast.coarse, 250, _CLIMBED),
        (contrast.fine, 600, _FINISHED),
        (contrast.fine, 3000, _FINISHED),
    ]
    for grid, atom_count, kept in stages:
        poses, scores = climb(grid, body.thinned(atom_count), poses)
        scores = scores if costs is None else scores - costs(poses)
        order = _distinct(poses.of(body.thinned(12).xyz), scores, _SAME_POSE * contrast.scale)
        is_mirrored = poses.is_mirrored[order]
        order = order[_rank_in_class(is_mirrored) < kept]
        poses, scores = poses.where(order), scores[order]
    return poses, scores


def _core(body: Body, scale: float) -> Floats:
    """The atom with most trusted weight about it, near and far: it lies in strong density if any does."""
    candidates, points = body.thinned(300).xyz, body.thinned(3000)
    squares = ((candidates[:, None] - points.xyz) ** 2).sum(axis=-1) / scale**2
    wide, narrow = (np.exp(-squares / (2 * sigma**2)) @ points.weights for sigma in (11, 2.2))
    return candidates[np.argmax(wide * narrow**0.3)]


def _templates(body: Body, rotations: Floats) -> tuple[Ints, Floats, Floats]:
    """The (K, 3) nodes of half a ball, and (K, P) twice the even and the odd part of the probe in each orientation."""
    side = np.arange(-_RADIUS, _RADIUS + 1)
    cube = np.stack(np.meshgrid(side, side, side, indexing="ij"), axis=-1).reshape(-1, 3)
    half = cube[len(cube) // 2 :]
    half = half[np.linalg.norm(half, axis=1) <= _RADIUS]
    # The probe on a grid twice as fine, so that the nearest node will do.
    empty = np.zeros((4 * _RADIUS + 3,) * 3, np.float32)
    probe = DensityMap(empty, np.full(3, -_RADIUS - 0.5), 0.5, 1).spread(*body).smoothed(0.4).values
    turned = half.astype(np.float32) @ rotations.astype(np.float32).transpose(2, 0, 1).reshape(3, -1)
    strides = np.array([probe[0].size, len(probe), 1], np.float32)
    jumps = (np.rint(2 * turned).reshape(len(half), -1, 3) @ strides).astype(int)
    ahead, behind = probe.ravel()[probe.size // 2 + jumps], probe.ravel()[probe.size // 2 - jumps]
    even = ahead + behind
    even[0] /= 2  # the centre is its own opposite
    return half, even, ahead - behind


def _distinct(landmarks: Floats, scores: Floats, limit: float) -> Ints:
    """Best first, the poses whose (P, n, 3) landmarks are not within an RMSD of `limit` of a better pose's."""
    points = landmarks.reshape(len(scores), -1) / np.sqrt(landmarks.shape[1])
    first, second = KDTree(points).query_pairs(limit, output_type="ndarray").T
    worse = np.where(scores[first] < scores[second], first, second)
    order = np.argsort(-scores, kind="stable")
    return order[~np.isin(order, worse)]


def _rank_in_class(flags: Flags) -> Ints:
    """For each flag, how many before it have the same value."""
    return np.where(flags, np.cumsum(flags), np.cumsum(~flags)) - 1
