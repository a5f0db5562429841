"""A label on a residue: where its conformers lie in each frame, and how much room each has."""

from typing import NamedTuple

import numpy as np
from numba import njit

from emenda.arrays import Floats, Ints
from emenda.labels.conformers import LENNARD_JONES, SOFTENING, Label
from emenda.observables.measurements import Site, UnusableError
from emenda.observables.placing import Placement, Placements
from emenda.observables.sites import Sites
from emenda.structure.geometry.vectors import axes, lengths

_KT = 0.5922  # kcal/mol, at 298 K
_MOST_HELD, _CELL = 100, 7.0  # conformers, and Å
_REACH = 5.0
"""In Å. Atoms that are further from every conformer are not felt."""


class Spot(NamedTuple):
    """Where a label is: on a residue's backbone or, if the data name one, at an atom."""

    residue: int
    atom: int = -1


class Cloud(NamedTuple):
    centres: Floats
    """(frames, conformers, 3) in Å."""
    weights: Floats
    """(frames, conformers), which sum to one in each frame."""
    room: Floats
    """(frames,) The partition function: about 1 for a free label, and 0 for a buried one."""


def spots(sites: Sites, site: Site) -> list[Spot]:
    """One for each like chain, if the site names none."""
    if site.atom:
        return [Spot(residue, sites.nuclei_in(residue, site.atom)[0].atom) for residue in sites.copies(site)]
    if not all(sites.atoms_of[residue].keys() >= {"N", "CA", "C"} for residue in sites.copies(site)):
        raise UnusableError("have a label on no amino acid: name the atom that stands for it")
    return [Spot(residue) for residue in sites.copies(site)]


def cloud(sites: Sites, label: Label, spot: Spot, xyz: Floats) -> Cloud:
    """The label takes the place of the residue's side chain, and feels every other residue's heavy atoms."""
    xyz = np.ascontiguousarray(xyz, np.float32)
    if spot.atom >= 0:
        return Cloud(xyz[:, [spot.atom]], np.ones((len(xyz), 1), np.float32), np.ones(len(xyz)))
    structure, backbone = sites.structure, sites.atoms_of[spot.residue]
    origins = np.ascontiguousarray(xyz[:, backbone["CA"]])
    bases = np.ascontiguousarray(axes(origins, xyz[:, backbone["N"]], xyz[:, backbone["C"]]), np.float32)
    others = np.flatnonzero(structure.is_heavy & (structure.residue_of != spot.residue))
    symbols, places = np.unique(structure.elements[others], return_inverse=True)
    table = np.array([LENNARD_JONES.get(symbol, LENNARD_JONES["C"]) for symbol in symbols]).reshape(-1, 2)
    radii, depths = table[places].T
    count, points = len(label.atoms), label.atoms.reshape(-1, 3)
    middle = (points.min(axis=0) + points.max(axis=0)) / 2
    own = np.vstack([points.T, np.tile(label.radii, count), np.tile(np.sqrt(label.depths), count)]).astype(np.float32)
    energies = _energies(
        xyz,
        origins,
        bases,
        others,
        np.array([SOFTENING * radii, np.sqrt(depths)], np.float32),
        own,
        np.append(middle, lengths(points - middle).max() + _REACH).astype(np.float32),
    )
    energies = energies.reshape(len(xyz), count, -1).sum(axis=2, dtype=float)
    lowest = energies.min(axis=1)
    weights = label.weights / label.weights.sum() * np.exp((lowest[:, None] - energies) / _KT)
    totals = weights.sum(axis=1)
    centres = label.centres.astype(np.float32) @ bases + origins[:, None]
    return Cloud(centres, (weights / totals[:, None]).astype(np.float32), totals * np.exp(-lowest / _KT))


def held_cloud(sites: Sites, label: Label, spot: Spot, xyz: Floats) -> tuple[Placements, Cloud]:
    """The `cloud` of one frame (atoms, 3), and its centres as atoms that move with the residue.

    Of a label with very many conformers, those that lie close together become one.
    """
    found = cloud(sites, label, spot, xyz[None])
    if spot.atom >= 0:
        return Placements.of([Placement(spot.atom, spot.atom, spot.atom, (0, 0, 0), on_bisector=False)]), found
    centres, weights = label.centres, found.weights[0].astype(float) + 1e-30
    if len(centres) > _MOST_HELD:
        cells = np.unique(centres // _CELL, axis=0, return_inverse=True)[1]
        sums = np.column_stack([np.bincount(cells, weights * each) for each in centres.T])
        weights = np.bincount(cells, weights).astype(float)
        centres = sums / weights[:, None]
    ca, n, c = (sites.atoms_of[spot.residue][name] for name in ("CA", "N", "C"))
    placements = Placements.of(Placement(ca, n, c, centre, on_bisector=False) for centre in centres.tolist())
    return placements, Cloud(placements.placed(xyz[None]), weights[None].astype(np.float32), found.room)


@njit(cache=True, fastmath=True, error_model="numpy")
def _energies(
    xyz: Floats, origins: Floats, bases: Floats, others: Ints, parameters: Floats, own: Floats, ball: Floats
) -> Floats:
    """The Lennard-Jones energy of each of a label's points, (frames, points), with the `others` in a `ball` about it.

    `origins` and `bases` are the residue's Cα and axes in each frame. The points and the ball are given on those axes.
    `parameters` has the others' radii and the roots of their depths; `own` has the points' x, y and z, and the same.
    """
    result, local = np.zeros((len(xyz), own.shape[1]), np.float32), np.empty(3, np.float32)
    x, y, z, radii, roots = own[0], own[1], own[2], own[3], own[4]
    for f in range(len(xyz)):
        energies = result[f]
        for other, atom in enumerate(others):
            dx, dy, dz = (
                xyz[f, atom, 0] - origins[f, 0],
                xyz[f, atom, 1] - origins[f, 1],
                xyz[f, atom, 2] - origins[f, 2],
            )
            for axis in range(3):
                local[axis] = bases[f, axis, 0] * dx + bases[f, axis, 1] * dy + bases[f, axis, 2] * dz
            u, v, w, radius, root = local[0], local[1], local[2], parameters[0, other], parameters[1, other]
            if (u - ball[0]) ** 2 + (v - ball[1]) ** 2 + (w - ball[2]) ** 2 < ball[3] ** 2:
                for p in range(len(x)):  # this loop runs on vectors
                    square = max((x[p] - u) ** 2 + (y[p] - v) ** 2 + (z[p] - w) ** 2, np.float32(0.25))
                    ratio = (radii[p] + radius) ** 2 / square
                    sixth = ratio * ratio * ratio
                    energies[p] += roots[p] * root * sixth * (sixth - np.float32(2))
    return result


@njit(cache=True, fastmath=True)
def distance_histograms(first: Cloud, second: Cloud, step: float, bins: int) -> Floats:
    """(frames, bins) The distances between two labels, each shared between the two nearest multiples of `step` Å."""
    result = np.zeros((len(first.weights), bins), np.float32)
    places = np.empty(second.weights.shape[1], np.float32)
    for f in range(len(result)):
        x, y, z = second.centres[f, :, 0].copy(), second.centres[f, :, 1].copy(), second.centres[f, :, 2].copy()
        for i in np.flatnonzero(first.weights[f] > 1e-7):
            u, v, w = first.centres[f, i]
            for j in range(len(x)):
                places[j] = min(
                    np.sqrt((x[j] - u) ** 2 + (y[j] - v) ** 2 + (z[j] - w) ** 2) / np.float32(step), bins - 2
                )
            for j in range(len(x)):
                below, weight = np.uint32(places[j]), first.weights[f, i] * second.weights[f, j]
                share = weight * (places[j] - np.float32(below))
                result[f, below] += weight - share
                result[f, below + np.uint32(1)] += share
    return result
