"""Limited-memory BFGS (Nocedal and Wright, Numerical Optimization, algorithm 7.4).

SciPy's takes longer over each step than our energies do, and cannot limit how far a step moves an atom.
"""

from collections import deque
from collections.abc import Callable

import numpy as np

from emenda.arrays import Floats

_MEMORY = 6
_LONGEST_STEP = 0.3  # Å
_FIRST_SCALE = 1e-4  # Å² mol/kJ: about the inverse of an atom's stiffness
_SUFFICIENT_DECREASE = 1e-4
_MOST_HALVINGS = 12

Preconditioner = Callable[[Floats], Floats]
"""It multiplies a flat gradient by a guess at the inverse Hessian, of any scale."""


def minimise(
    energy: Callable[[Floats], tuple[float, Floats]],
    x: Floats,
    iterations: int,
    tolerance: float,
    preconditioner: Preconditioner = np.asarray,
) -> Floats:
    """`energy` gives its value and gradient at a flat `x`. It stops early when no derivative is above `tolerance`."""
    value, gradient = energy(x)
    history: deque[tuple[Floats, Floats, float]] = deque(maxlen=_MEMORY)
    for _ in range(iterations):
        if np.abs(gradient).max() < tolerance:
            break
        step = -_inverse_hessian_times(gradient, history, preconditioner)
        step *= min(1, _LONGEST_STEP / np.abs(step).max())
        for _ in range(_MOST_HALVINGS):
            new_value, new_gradient = energy(x + step)
            if new_value <= value + _SUFFICIENT_DECREASE * (step @ gradient):
                break
            step /= 2
        else:
            break
        change = new_gradient - gradient
        if (curvature := float(step @ change)) > 0:
            history.append((step, change, curvature))
        x, value, gradient = x + step, new_value, new_gradient
    return x


def _inverse_hessian_times(
    gradient: Floats, history: deque[tuple[Floats, Floats, float]], preconditioner: Preconditioner
) -> Floats:
    if not history:
        return _FIRST_SCALE * gradient
    result, shares = gradient.copy(), []
    for step, change, curvature in reversed(history):
        shares.append(step @ result / curvature)
        result -= shares[-1] * change
    _, change, curvature = history[-1]
    result = preconditioner(result) * (curvature / (change @ preconditioner(change)))
    for (step, change, curvature), share in zip(history, reversed(shares), strict=True):
        result += (share - change @ result / curvature) * step
    return result
