"""The ensemble-based model (EBM): contacts whose wells follow the distances in an ensemble of predictions."""

from dataclasses import replace

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.spatial import KDTree

from emenda.arrays import Flags, Floats, Ints
from emenda.restraints.shadow import far_in_sequence
from emenda.restraints.terms import Restraint, Terms
from emenda.structure.model import Structure

HISTOGRAM_EDGES = np.linspace(0, 15, 51)  # Å
PEAK_WINDOW = 3  # peaks kept on each side of the start's
OTHER_PEAK_WEIGHT = 0.5  # the start's own has 1
MEAN_HEIGHT = 0.53  # kJ/mol

HISTOGRAM_CENTRES = (HISTOGRAM_EDGES[1:] + HISTOGRAM_EDGES[:-1]) / 2
_BIN_WIDTH = HISTOGRAM_EDGES[1]
_WIDTH_LIMITS = (_BIN_WIDTH / 2, 3.0)
_FIT_STEPS = 25
_CA_RADIUS, _SMOOTHING, _MINOR_PEAK = 12.0, 0.8, 0.25


def ensemble_based_model(sbm: Restraint, ensemble: Floats) -> Restraint:
    """The SBM with Gaussian wells for its contacts, from (M, N, 3) coordinates with NaN for missing atoms.

    A contact on which the ensemble has nothing to say keeps its Lennard-Jones term.
    """
    pairs, start = sbm.contacts.atoms, sbm.contacts.values
    histograms = distance_histograms(ensemble, pairs)
    peaks = find_peaks(histograms, above=1)
    if not peaks.any():
        return sbm
    wells, heights = fitted_wells(pairs, histograms, peaks, peak_weights(peaks, start))
    wells = wells._replace(strengths=wells.strengths * MEAN_HEIGHT / heights.mean())
    return replace(sbm, contacts=sbm.contacts.where(~peaks.any(axis=1)), wells=wells)


def weighted_model(structure: Structure, traces: Floats, weights: Floats) -> Terms:
    """Wells for the tuned protocol, between all Cα atoms that are near in `structure`, from weighted (M, n, 3) traces.

    They are as deep in sum as the SBM's contacts, but wider and fewer, so they slow the walk and the step far less.
    """
    pairs = KDTree(structure.xyz[structure.ca]).query_pairs(_CA_RADIUS, output_type="ndarray")
    pairs = pairs[far_in_sequence(structure, structure.ca[pairs], 3)]
    histograms = gaussian_filter1d(
        distance_histograms(traces, pairs, weights), _SMOOTHING / _BIN_WIDTH, mode="constant"
    )
    histograms *= 100 / histograms.sum(axis=1).max(initial=1e-9)  # the fit is tuned to counts
    peaks = find_peaks(histograms, above=_MINOR_PEAK * histograms.max(axis=1, keepdims=True))
    wells, _ = fitted_wells(structure.ca[pairs], histograms, peaks, peaks * 1.0)
    return wells._replace(strengths=wells.strengths * (2 * len(structure.xyz) / 3) / max(wells.strengths.sum(), 1e-9))


def fitted_wells(pairs: Ints, histograms: Floats, peaks: Flags, weights: Floats) -> tuple[Terms, Floats]:
    """A well for each peak that has weight, and its height before weighting."""
    heights, widths = fit_gaussians(histograms, peaks)
    kept = pair, peak = np.nonzero(weights)
    return Terms.of(pairs[pair], HISTOGRAM_CENTRES[peak], (weights * heights)[kept], widths[kept]), heights[kept]


def distance_histograms(ensemble: Floats, pairs: Ints, weights: Floats | None = None) -> Floats:
    """(P, bins) How many members have each pair at each distance."""
    counts = np.zeros((len(pairs), len(HISTOGRAM_CENTRES)))
    for xyz, weight in zip(ensemble, np.ones(len(ensemble)) if weights is None else weights, strict=True):
        distances = np.linalg.norm(xyz[pairs[:, 0]] - xyz[pairs[:, 1]], axis=1)
        rows = np.flatnonzero(distances < HISTOGRAM_EDGES[-1])
        counts[rows, (distances[rows] / _BIN_WIDTH).astype(int).clip(max=len(HISTOGRAM_CENTRES) - 1)] += weight
    return counts


def find_peaks(histograms: Floats, above: Floats | float) -> Flags:
    """The local maxima that are higher than `above`. A plateau counts once."""
    padded = np.pad(histograms, ((0, 0), (1, 1)))
    return (histograms > above) & (histograms > padded[:, :-2]) & (histograms >= padded[:, 2:])


def peak_weights(peaks: Flags, start: Floats) -> Floats:
    """The paper's wᵢ: most for the peak nearest the start's distance, and none outside the window about it."""
    nearest = np.where(peaks, np.abs(HISTOGRAM_CENTRES - start[:, None]), np.inf).argmin(axis=1)
    rank = peaks.cumsum(axis=1)
    apart = np.abs(rank - np.take_along_axis(rank, nearest[:, None], axis=1))
    return peaks * np.select([apart == 0, apart <= PEAK_WINDOW], [1, OTHER_PEAK_WEIGHT])


def fit_gaussians(histograms: Floats, peaks: Flags) -> tuple[Floats, Floats]:
    """The least-squares height and width of a Gaussian on each peak, both in the shape of `peaks`."""
    heights, widths = np.zeros((2, *peaks.shape))
    counts = peaks.sum(axis=1)
    for count in np.unique(counts[counts > 0]):
        rows = np.flatnonzero(counts == count)
        where = rows[:, None], np.nonzero(peaks[rows])[1].reshape(-1, count)
        heights[where], widths[where] = _fit(histograms[rows], HISTOGRAM_CENTRES[where[1]], histograms[where])
    return heights, widths


def _fit(histograms: Floats, centres: Floats, peak_counts: Floats) -> tuple[Floats, Floats]:
    """Levenberg-Marquardt on the logarithms, for thousands of histograms at once."""
    offsets = (HISTOGRAM_CENTRES - centres[..., None]) ** 2
    logs = np.log(np.stack([peak_counts, np.full_like(centres, _BIN_WIDTH)], axis=1))

    def evaluate(logs: Floats) -> tuple[Floats, Floats]:
        heights, widths = np.exp(logs[:, 0, :, None]), np.exp(logs[:, 1, :, None])
        curves = heights * np.exp(-np.minimum(offsets / widths**2 / 2, 50))
        return histograms - curves.sum(axis=1), np.concatenate([curves, curves * offsets / widths**2], axis=1)

    residuals, jacobian = evaluate(logs)
    damping = np.ones(len(logs))
    for _ in range(_FIT_STEPS):
        normal = jacobian @ jacobian.mT + damping[:, None, None] * np.eye(jacobian.shape[1])
        trial = logs + np.linalg.solve(normal, jacobian @ residuals[..., None]).reshape(logs.shape).clip(-1, 1)
        trial[:, 1] = trial[:, 1].clip(*np.log(_WIDTH_LIMITS))
        trial_residuals, trial_jacobian = evaluate(trial)
        better = (trial_residuals**2).sum(axis=1) < (residuals**2).sum(axis=1)
        logs[better], residuals[better], jacobian[better] = (
            trial[better],
            trial_residuals[better],
            trial_jacobian[better],
        )
        damping = np.maximum(damping * np.where(better, 0.3, 5), 1e-6)
    return np.exp(logs[:, 0]), np.exp(logs[:, 1])
