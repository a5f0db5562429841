"""What a reweighted ensemble of unordered frames says beside its prior, with 95% intervals."""

from dataclasses import dataclass

import numpy as np

from emenda.arrays import Floats
from emenda.observables.agreement import residuals
from emenda.observables.measurements import stated_values
from emenda.observables.roles import Roles
from emenda.results.fit import DataSetFit, Interval, ThetaScan
from emenda.results.reweighting import Details, Distribution, Size, Subset
from emenda.reweighting.entropy import systematic_sample
from emenda.reweighting.frames import FrameWeights, Rows, gather, weighted_sums
from emenda.reweighting.response import Response
from emenda.reweighting.subset import representative_rows

_MOST_BLOCKS = 100
"""Of neighbouring frames, for the bootstrap: if the frames have an order in time after all, they stay together."""
_CANDIDATES = 2000
"""Frames drawn by weight, from which a subset is chosen."""


@dataclass(frozen=True)
class Findings:
    agreement: list[DataSetFit]
    radius_of_gyration: Size | None
    details: Details


@dataclass(frozen=True)
class WeightedFrames:
    """`sizes` are the frames' radii of gyration, if they have coordinates."""

    roles: Roles
    quantities: Rows
    sizes: Floats | None
    prior: Floats
    fit: FrameWeights

    def describe(self, samples: int, rng: np.random.Generator) -> Findings:
        """Each draw weights blocks of frames by the Bayesian bootstrap, measures the data again, and refits."""
        rows = self.quantities if self.sizes is None else _WithColumn(self.quantities, self.sizes)
        count = min(len(self.prior), _MOST_BLOCKS)
        blocks = np.arange(len(self.prior)) * count // len(self.prior)
        draws = np.vstack([np.ones(count), rng.exponential(size=(samples, count))])
        prior, moved = (
            draws @ weighted_sums(rows, each, blocks, count) / (draws @ np.bincount(blocks, each))[:, None]
            for each in (self.prior, self.fit.weights)
        )
        refitted = erring = moved
        if samples:
            response = Response(rows, self.fit, *self._errors())
            refitted, erring = (np.vstack([moved[0], each]) for each in response.draw(moved[0], moved[1:], rng))
        before, after, uncertain = (self.roles.predict(each, prior[0]) for each in (prior, refitted, erring))
        solution, validation = self.fit.solution, self.fit.cross_validation
        strengths = solution.strengths(self.fit.log_prior)
        details = Details(
            observables=self.roles.observables(
                before, uncertain, solution.multipliers, strengths, self.fit.out_of_reach
            ),
            cross_validation=ThetaScan(**vars(validation)) if validation else None,
            cumulative_weights=self._cumulative_weights(),
            sizes=self._size_distribution(),
        )
        size = Size(prior=Interval.of(prior[:, -1]), reweighted=Interval.of(erring[:, -1]))
        return Findings(self.roles.data_set_fits(before, after), None if self.sizes is None else size, details)

    def subset(self, count: int) -> Subset:
        """Frames whose plain averages of the fitted data and of the size are near the ensemble's."""
        rows, shares = systematic_sample(self.fit.weights, _CANDIDATES)
        values, fitted = gather(self.quantities, rows).astype(float), self.roles.fitted
        described = self.fit.tilt.expectations(values[:, : fitted.width])[0] / self.fit.solution.observations.sigma
        if self.sizes is not None:
            spread = self.sizes[rows].std() or 1
            described = np.column_stack([described, self.sizes[rows] * described.std(axis=0).max() / spread])
        chosen = representative_rows(described, shares, min(count, len(rows)))
        predicted = self.roles.predict(values[chosen].mean(axis=0), weighted_sums(self.quantities, self.prior)[0])
        errors = stated_values(fitted.measurements)[1]
        misses = residuals(fitted.measurements, predicted[0, : len(fitted.measurements)])
        return Subset(frames=rows[chosen].tolist(), chi2=float(np.mean((misses / errors) ** 2)))

    def _errors(self) -> tuple[float, Floats | float]:
        """Of the simulation and of the data, as `Response` takes them. Only cross-validation tells the first."""
        if (validation := self.fit.cross_validation) is None:
            return 0.0, 1.0
        scales = validation.error_scales[self.fit.solution.observations.sets]
        # The θ that was chosen stops short of the likeliest, unless the data called for no change at all.
        is_changed = validation.theta < 0.99 * validation.thetas[0]
        likeliest = validation.thetas[np.argmax(validation.scores)] if is_changed else validation.theta
        return float(np.sqrt(np.mean(scales**2) / likeliest)), scales

    def _cumulative_weights(self) -> Distribution:
        counts = np.unique(np.geomspace(1, len(self.prior), 60).round().astype(int))
        prior, reweighted = (np.cumsum(np.sort(each)[::-1])[counts - 1] for each in (self.prior, self.fit.weights))
        return Distribution(at=counts, prior=prior, reweighted=reweighted)

    def _size_distribution(self) -> Distribution | None:
        if self.sizes is None:
            return None
        edges = np.histogram_bin_edges(self.sizes[self.prior > 0], int(np.clip(np.sqrt(len(self.sizes)), 5, 40)))
        prior, reweighted = (
            np.histogram(self.sizes, edges, weights=each, density=True)[0] for each in (self.prior, self.fit.weights)
        )
        return Distribution(at=edges, prior=prior, reweighted=reweighted)


@dataclass(frozen=True)
class _WithColumn:
    """`Rows` with one more column, which is joined on only as they are read."""

    values: Rows
    column: Floats

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: slice) -> Floats:
        return np.column_stack([self.values[rows], self.column[rows]])
