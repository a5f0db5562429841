"""Measured SAXS curves, and the fit of the solvent's two parameters to them."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from emenda.arrays import Floats, Ints
from emenda.errors import InputError
from emenda.observables.kind import Backward, Differentiable, Expectations, Frames, Kind, Predictor
from emenda.observables.measurements import Measurement, UnusableError, curves, stated_values
from emenda.observables.settings import DataSettings
from emenda.observables.sites import Sites
from emenda.observables.size import radius_of_gyration
from emenda.saxs.form_factors import Group, swelling
from emenda.saxs.scattering import PAIRS, Scatterer
from emenda.units import ANGSTROM_PER_NM

_LARGEST_Q = 0.7
"""In 1/Å. Beyond it, water is no longer a continuum."""
_RADII, _CONTRASTS = np.linspace(0.95, 1.05, 101), np.linspace(-0.02, 0.09, 111)
"""What is tried for the factor on the atoms' radii, and for the layer's excess of electrons per Å³."""
_RADIUS_WIDTH, _USUAL_CONTRAST, _CONTRAST_WIDTH = 0.02, 0.035, 0.015
"""Of the priors that keep the solvent from making up for a wrong shape."""
_TOLERATED_MISFIT = 15  # in χ², summed


class Scattering(Predictor):
    """A frame's quantities are the six terms of its intensity, on a grid of q that is fine enough for a spline."""

    def __init__(self, sites: Sites, settings: DataSettings) -> None:
        super().__init__(sites, settings)
        self._size = float(radius_of_gyration(sites.structure, sites.structure.xyz))
        self._atoms, self._groups = _scattering_groups(sites)

    def reviewed(self, measurements: list[Measurement]) -> list[Measurement]:
        """With q in 1/Å."""
        result = list(measurements)
        for rows in curves(measurements):
            curve = [measurements[row] for row in rows]
            if any(each.point is None or each.point < 0 for each in curve):
                raise InputError(f"{curve[0].file}: each point needs its q, or a label that a --per-frame table has.")
            if not curve[0].has_unit and self._is_per_nm(curve):
                self.notes.append(f"{curve[0].file}: by the molecule's size, q is in 1/nm.")
                for row, each in zip(rows, curve, strict=True):
                    result[row] = replace(each, point=(each.point or 0) / ANGSTROM_PER_NM)
        return result

    def prepare(self, measurement: Measurement) -> None:
        if (measurement.point or 0) > _LARGEST_Q:
            raise UnusableError(f"lie beyond q = {_LARGEST_Q} 1/Å")

    def quantities(self, frames: Frames) -> Floats:
        return self._scatterer.terms(frames.xyz[:, self._atoms]).reshape(len(frames.xyz), -1)

    def expectations(self, averages: Floats, weights: Floats) -> Expectations:
        """The solvent is fitted once, to the simulation. The scale and the offset follow the weights."""
        terms = averages.reshape(len(averages), len(PAIRS), -1)
        intensities = np.empty((len(averages), len(self.measurements)), averages.dtype)
        for rows, factors, to_points in self._solvents((weights @ averages).reshape(terms.shape[1:])):
            on_grid = np.einsum("stq,tq->sq", terms, factors.astype(averages.dtype))
            intensities[:, rows] = on_grid @ to_points.astype(averages.dtype)
        return super().expectations(intensities, weights)

    def differentiable(self, near: Floats) -> Differentiable:
        """With the solvent that fits `near`."""
        scatter = self._scatterer.differentiable(near[self._atoms])
        solvents = list(self._solvents(scatter(near[self._atoms])[0]))

        def predict(xyz: Floats) -> tuple[Floats, Backward]:
            (terms, from_terms), intensities = scatter(xyz[self._atoms]), np.empty(len(self.measurements))
            for rows, factors, to_points in solvents:
                intensities[rows] = np.sum(terms * factors, axis=0) @ to_points

            def backward(slopes: Floats, gradient: Floats) -> None:
                by_term = np.sum([factors * (points @ slopes[rows]) for rows, factors, points in solvents], axis=0)
                gradient[self._atoms] += from_terms(by_term)

            return intensities, backward

        return predict

    def _solvents(self, terms: Floats) -> Iterator[tuple[Ints, Floats, Floats]]:
        """For each curve: its rows, the factors that fit it best to `terms` (6, grid), and the map (grid, points)."""
        from scipy.interpolate import CubicSpline  # slow to import

        measured, errors, _ = stated_values(self.measurements)
        q = np.array([each.point for each in self.measurements])
        level = (1, np.zeros(len(self._grid)))  # a curve has no slope at q = 0
        spline = CubicSpline(self._grid, np.eye(len(self._grid)), bc_type=(level, "not-a-knot"))
        for rows in curves(self.measurements):
            to_points = spline(q[rows]).T
            radius, contrast = _best_solvent(terms, self._grid, to_points, measured[rows], errors[rows])
            factors = _factors(np.array(radius), np.array(contrast), self._grid)
            yield rows, factors, to_points / (factors[:, 0] @ terms[:, 0])

    def default_errors(self) -> list[float]:
        """3% of each point, and no less than the scatter of its curve's last points."""
        values = np.array([each.value for each in self.measurements])
        errors = 0.03 * np.abs(values)
        for rows in curves(self.measurements):
            bends = np.diff(values[rows[-20:]], 2)  # these have six times the variance of the noise
            scatter = np.sqrt(np.mean(bends**2) / 6) if len(bends) else 0
            errors[rows] = errors[rows].clip(max(scatter, 1e-4 * errors[rows].max()))
        return list(errors)

    def least_errors(self) -> list[float]:
        return [0] * len(self.measurements)

    @cached_property
    def _grid(self) -> Floats:
        largest = max(*(each.point or 0 for each in self.measurements), 0.05)
        return np.linspace(0, largest, int(largest * max(self._size, 10) / 0.2) + 4)

    @cached_property
    def _scatterer(self) -> Scatterer:
        return Scatterer(self._groups, self._grid, self._size)

    def _is_per_nm(self, curve: list[Measurement]) -> bool:
        """By Guinier's law, the curve's first fall gives a radius, which in the wrong unit is ten times off."""
        q, values = np.array(sorted((each.point, each.value) for each in curve)).T
        count = max(len(q) // 40, 1)
        smooth = np.array([np.median(values[start : start + count]) for start in range(0, len(q), count)])
        q = np.array([np.median(q[start : start + count]) for start in range(0, len(q), count)])
        last = np.argmax(smooth < 0.5 * smooth[0]) or len(q) - 1
        if not 0 < smooth[last] < smooth[0] or q[last] == q[0]:
            raise InputError(f"{curve[0].file} does not tell the unit of q. Write saxs,unit=1/A: or saxs,unit=1/nm:")
        radius = np.sqrt(3 * np.log(smooth[0] / smooth[last]) / (q[last] ** 2 - q[0] ** 2))
        return bool(radius < self._size / np.sqrt(10))


def _scattering_groups(sites: Sites) -> tuple[Ints, list[Group]]:
    """Every heavy atom, with any that the structure lacks placed, and its hydrogens."""
    whole, atoms, groups = sites.whole.structure, [], []
    pairs = whole.bonds.pairs[~whole.is_heavy[whole.bonds.pairs].all(axis=1)]
    hydrogens = np.bincount(pairs.ravel(), minlength=len(whole.xyz))
    for atom in np.flatnonzero(whole.is_heavy).tolist():
        original = int(sites.whole.originals[atom])
        if original < 0 and (placement := sites.whole.placement(atom)):
            original = sites.place(placement)
        if original >= 0:
            atoms.append(original)
            groups.append((str(whole.elements[atom]), int(hydrogens[atom])))
    return np.array(atoms), groups


def _factors(radius: Floats, contrast: Floats, q: Floats) -> Floats:
    """(..., 6, q) What each of the six terms counts in |atoms - swelling·water + contrast·layer|²."""
    parts = np.broadcast_arrays(1.0, -swelling(radius[..., None], q), contrast[..., None])
    return np.stack([parts[a] * parts[b] * (1 if a == b else 2) for a, b in PAIRS], axis=-2)


def _best_solvent(
    terms: Floats, grid: Floats, to_points: Floats, measured: Floats, errors: Floats
) -> tuple[float, float]:
    """The radius and contrast with which mean `terms` (6, grid) fit a curve best, given a scale and an offset."""
    radii, contrasts = (each.ravel() for each in np.meshgrid(_RADII, _CONTRASTS))
    tried = np.einsum("ctq,tq->cq", _factors(radii, contrasts, grid), terms)
    # The offset is projected out, and the best scale has a closed form.
    flat = 1 / errors / np.linalg.norm(1 / errors)
    design, target = to_points / errors, measured / errors
    design, target = design - np.outer(design @ flat, flat), target - (target @ flat) * flat
    norms = np.sum(tried @ (design @ design.T) * tried, axis=1).clip(1e-300)
    chi2 = target @ target - (tried @ (design @ target)).clip(0) ** 2 / norms
    prior = ((radii - 1) / _RADIUS_WIDTH) ** 2 + ((contrasts - _USUAL_CONTRAST) / _CONTRAST_WIDTH) ** 2
    # A misfit beyond the noise is the shape's, and the larger it is, the less the curve can say of the solvent.
    points = len(measured) / (1 + max(chi2.min() - len(measured), 0) / _TOLERATED_MISFIT)
    best = np.argmin(points * np.log(chi2.clip(1e-12)) + prior)
    return radii[best], contrasts[best]


KINDS = [Kind("saxs", "", Scattering, axis="1/Å", fitted="scale and offset", unstated_error=0.02)]
