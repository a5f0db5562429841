"""Relaxation dispersion in fast exchange, from a Markov model's processes (Olsson and Noé 2017)."""

import numpy as np

_SECONDS_PER_PS = 1e-12


def exchange_rates(
    kind: str, fields: np.ndarray, frequency: float, timescales: np.ndarray, amplitudes: np.ndarray
) -> np.ndarray:
    """R_ex in 1/s at each field.

    Parameters
    ----------
    kind
        "r1rho" or "cpmg".
    fields
        Spin-lock strengths ν₁, or CPMG frequencies, in Hz.
    frequency
        The nucleus's Larmor frequency, in MHz.
    timescales
        Of the model's processes, in ps.
    amplitudes
        (δ·l)² of each process, with δ the states' shifts in ppm and l its left eigenvector.
    """
    times, fields = timescales * _SECONDS_PER_PS, np.asarray(fields, float)[:, None]
    if kind == "r1rho":
        quenching = 1 / (1 + (2 * np.pi * fields * times) ** 2)
    else:
        delay = 1 / (4 * fields)
        quenching = 1 - times / delay * np.tanh(delay / times)
    return (2 * np.pi * frequency) ** 2 * quenching @ (amplitudes * times)


def fit_curve(exchange: np.ndarray, measured: np.ndarray, errors: np.ndarray) -> tuple[float, float]:
    """R₂⁰ and α of R = R₂⁰ + α·R_ex, neither negative."""
    from scipy.optimize import nnls  # slow to import, and most jobs have no curves

    size = exchange.max() or 1.0
    baseline, scale = nnls(np.column_stack([1 / errors, exchange / size / errors]), measured / errors)[0]
    return float(baseline), float(scale / size)
