"""How unlikely the data are for one conformation, and the gradient of that."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from emenda.arrays import Flags, Floats, Ints
from emenda.observables.forward import ForwardModel, site_name
from emenda.observables.kind import Backward, Differentiable, Predictor
from emenda.observables.measurements import Measurement, curves, grouped, stated_values
from emenda.reweighting.observations import violations

_FREEDOM, _FREEDOM_WITH_FALSE_ONES = 4.0, 1.0
"""Of Student's t. Its long tails let a wrong measurement stay unmet, and the fewer the degrees, the longer they are."""
_FALSE_BEYOND = 3.0  # errors
_FAIR_CHI2_OF_CURVE = 2.0
_STRETCHES = 15
"""About so many independent numbers are in a curve, however many points it has: its Shannon channels."""


class Evaluation(NamedTuple):
    losses: Floats
    """(measurements,) Minus the log of each one's likelihood: 0 where it is met."""
    deviations: Floats
    """(measurements,) The prediction less the measurement, in errors, or 0 where a bound holds."""
    gradient: Floats
    """(atoms, 3) Of the weighted sum of the losses, in 1/Å."""


Evaluator = Callable[[Floats], Evaluation]


class Likelihood:
    """Of a forward model's measurements, for single conformations (atoms, 3) of its structure.

    Attributes
    ----------
    counts
        How much each measurement counts: 1, or less for a point of a curve.
    may_be_false
        Whether each is of a kind that has false ones.
    groups
        A number for each. Those with one number are no test of each other, and so are held out together.
    idle
        Each list of measurements whose forward model has no gradient. They count as met.
    """

    def __init__(self, forward: ForwardModel) -> None:
        self.measurements, self._forward = forward.measurements, forward
        self._measured, self._errors, self._bounds = stated_values(self.measurements)
        unstated = self._measured * [each.kind.unstated_error for each in self.measurements]
        self._errors = np.hypot(self._errors, unstated)
        self.may_be_false = np.array([each.kind.has_false_ones for each in self.measurements])
        self._freedom = np.where(self.may_be_false, _FREEDOM_WITH_FALSE_ONES, _FREEDOM)
        self.counts, names = np.ones(len(self.measurements)), [_group_name(each) for each in self.measurements]
        for rows in curves(self.measurements):
            self.counts[rows] = min(1, _STRETCHES / len(rows))
            for place, row in enumerate(sorted(rows, key=lambda row: self.measurements[row].point or 0)):
                names[row] = f"curve {rows[0]:6} {place * _STRETCHES // len(rows):3}"
        assert forward.sites
        start = forward.sites.completed(forward.sites.structure.xyz[None])[0]
        self.idle = [each.measurements for each in forward.predictors.values() if not each.differentiable(start)]
        self.groups: Ints = np.unique(names, return_inverse=True)[1]

    @cached_property
    def at_residues(self) -> sparse.csr_array:
        """(residues, measurements) How often each measurement between named atoms, as an NOE is, names each residue."""
        sites = self._forward.sites
        assert sites
        local = [(row, each) for row, each in enumerate(self.measurements) if each.kind.needs_atoms]
        ends = np.array([(sites.residue(site), row) for row, each in local for site in each.sites], int).reshape(-1, 2)
        shape = (len(sites.structure.residues), len(self.measurements))
        return sparse.coo_array((np.ones(len(ends)), tuple(ends.T)), shape=shape).tocsr()

    def at(self, xyz: Floats) -> Evaluation:
        """With every measurement."""
        return self.near(xyz, self.counts)(xyz)

    def agrees(self, xyz: Floats) -> bool:
        """Whether each kind in each file is within its errors. Bounds that hold are not counted."""
        deviations = self.at(xyz).deviations
        for rows in grouped(self.measurements, "file", "kind"):
            chi2 = np.sum(deviations[rows] ** 2) / (np.count_nonzero(deviations[rows]) or 1)
            if chi2 > (_FAIR_CHI2_OF_CURVE if self.measurements[rows[0]].kind.axis else 1):
                return False
        return True

    def false_ones(self, xyz: Floats) -> Flags:
        """Those that may be false, and that a conformation misses by far."""
        return self.may_be_false & (np.abs(self.at(xyz).deviations) > _FALSE_BEYOND)

    def near(self, near: Floats, weights: Floats) -> Evaluator:
        """For conformations like `near`, with a weight for each measurement. Those with none fit no tensor or scale."""
        sites, parts, start = self._forward.sites, [], 0
        assert sites
        for (_, is_symmetric), predictor in self._forward.predictors.items():
            rows = slice(start, start + len(predictor.measurements))
            start = rows.stop
            if predict := _on_structure(predictor, near, sites.exchanges if is_symmetric else []):
                fitting = weights[rows] / self._errors[rows] ** 2
                parts.append((rows, _stated(predictor, predict, self._measured[rows], fitting)))

        def evaluate(xyz: Floats) -> Evaluation:
            whole, predicted, backwards = sites.completed(xyz[None])[0], self._measured.copy(), []
            for rows, predict in parts:
                predicted[rows], backward = predict(whole)
                backwards.append((rows, backward))
            deviations = violations((predicted - self._measured) / self._errors, self._bounds)
            ratios = 1 + deviations**2 / self._freedom
            slopes = weights * (1 + 1 / self._freedom) * deviations / ratios / self._errors
            gradient = np.zeros_like(whole)
            for rows, backward in backwards:
                backward(slopes[rows], gradient)
            own, placed = gradient[: len(xyz)], gradient[len(xyz) :]
            sites.placements.add_gradient(xyz, placed, own)
            return Evaluation((self._freedom + 1) / 2 * np.log(ratios), deviations, own)

        return evaluate


def _group_name(measurement: Measurement) -> str:
    """All the couplings of a residue speak of the same few angles."""
    if measurement.kind.family == "j":
        return f"j {measurement.sites[0].chain} {measurement.sites[0].number}"
    return site_name(measurement)


def _on_structure(predictor: Predictor, near: Floats, exchanges: list[Ints]) -> Differentiable | None:
    """The predictor's own function, averaged over the `exchanges` of a symmetric oligomer's chains."""
    sites = predictor.sites
    first = predictor.differentiable(sites.completed(near[None])[0])
    if first is None or not exchanges:
        return first
    others = [predictor.differentiable(sites.completed(near[None, order])[0]) or first for order in exchanges]

    def predict(xyz: Floats) -> tuple[Floats, Backward]:
        results = [other(sites.completed(xyz[None, order])[0]) for other, order in zip(others, exchanges, strict=True)]
        values, backward_of_first = first(xyz)

        def backward(slopes: Floats, gradient: Floats) -> None:
            slopes = slopes / (1 + len(exchanges))
            backward_of_first(slopes, gradient)
            for (_, backward_of_other), order in zip(results, exchanges, strict=True):
                exchanged = np.zeros_like(gradient)
                backward_of_other(slopes, exchanged)
                sites.placements.add_gradient(xyz[order], exchanged[len(order) :], exchanged)
                gradient[order] += exchanged[: len(order)]

        return np.mean([values, *(each for each, _ in results)], axis=0), backward

    return predict


def _stated(predictor: Predictor, predict: Differentiable, measured: Floats, weights: Floats) -> Differentiable:
    """In the measurements' own units, with any tensors and scales fitted by least squares with these `weights`."""
    fitted_rows = predictor.fitted_rows()

    def stated(xyz: Floats) -> tuple[Floats, Backward]:
        values, backward_of_values = predict(xyz)
        is_basis, fits = values.ndim == 2, []
        linear = np.zeros(len(values)) if is_basis else values.astype(float)
        for rows in fitted_rows:
            basis = values[rows] if is_basis else predictor.basis(rows, linear[None, rows])[0]
            linear[rows], to_basis = _least_squares(basis, measured[rows], weights[rows])
            fits.append((rows, to_basis))
        result = predictor.to_stated(linear)

        def backward(slopes: Floats, gradient: Floats) -> None:
            slopes = slopes * predictor.stated_slopes(linear, result)
            by_value = np.zeros(values.shape) if is_basis else slopes
            for rows, to_basis in fits:
                by_basis = to_basis(slopes[rows])
                by_value[rows] = by_basis if is_basis else by_basis[:, 0]
            backward_of_values(by_value, gradient)

        return result, backward

    return stated


def _least_squares(basis: Floats, measured: Floats, weights: Floats) -> tuple[Floats, Callable[[Floats], Floats]]:
    """The best sum of the columns of `basis`, and the chain rule from it to `basis` (Golub and Pereyra 1973)."""
    weighted = basis * weights[:, None]
    normal = weighted.T @ basis
    inverse = np.linalg.inv(normal + np.diag(1e-12 * normal.diagonal() + 1e-100))
    coefficients = inverse @ (measured @ weighted)
    predicted = basis @ coefficients

    def backward(slopes: Floats) -> Floats:
        shift = inverse @ (slopes @ basis)
        return np.outer(slopes - weighted @ shift, coefficients) + np.outer(weights * (measured - predicted), shift)

    return predicted, backward
