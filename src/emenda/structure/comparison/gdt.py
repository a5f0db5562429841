"""The search over superpositions behind GDT and TM-score."""

import hashlib
import math
from functools import lru_cache

import numpy as np

from emenda.arrays import Floats, Ints
from emenda.structure.kernels import kernel, kernel_part

GDT_CUTOFFS = np.array([0.5, 1, 2, 4, 8], np.float32)  # Å
_RADII = np.array([0.7, 1.3, 2.4, 4.4, 8.4], np.float32)  # Å; a fit is repeated on the residues within each
_STARTS = 12  # about so many fragments of each size
_ROUNDS, _POLISHING_ROUNDS = 8, 10
_PADDING = 16  # rows of this many points leave the vector loops no remainder
_REMEMBERED = 1 << 14
# The rows of the work table: x, y and z of the model, the same of the reference, and then one number for each residue.
_PADDED, _WEIGHTS, _SQUARES, _SEEDED, _BEST, _ROWS = range(6, 12)
# The places in the results, after the count for each cutoff.
_D0, _TM_SUM, _RESULTS = range(5, 8)


def best_fits(model: Floats, reference: Floats, length: int) -> tuple[Floats, float, float]:
    """The largest share of `length` residues that any superposition brings within each cutoff; TM-score; and RMSD.

    Fits begin from fragments of many sizes and places. Each is repeated on the residues that it brings close.
    """
    n = len(model)
    table, results = np.zeros((_ROWS, math.ceil(n / _PADDING) * _PADDING), np.float32), np.zeros(_RESULTS, np.float32)
    table[:3, :n], table[3:6, :n] = (model - model[n // 2]).T, (reference - reference[n // 2]).T
    table[_PADDED, n:] = 1e12  # a squared distance that keeps the padding out of every fit and count
    results[_D0] = max(1.24 * math.cbrt(length - 15) - 1.8, 0.5)  # the TM-score's scale of distances
    _search(table, n, _fragments(n), _codes(table.shape[1]).copy(), results)
    shares = results.astype(float) / length
    return shares[:_D0], float(shares[_TM_SUM]), math.sqrt(table[_SQUARES, :n].sum() / n)


@lru_cache(maxsize=64)
def _fragments(n: int) -> Ints:
    """(F, 2) The first residue of each and the one after its last. Their sizes halve, from all `n` down to four."""
    sizes = [n]
    while sizes[-1] > 4:
        sizes.append(max(sizes[-1] // 2, 4))
    steps = [max(1, size // 4, (n - size) // _STARTS) for size in sizes]
    return np.array(
        [(at, at + size) for size, step in zip(sizes, steps, strict=True) for at in range(0, n - size + 1, step)]
    )


@lru_cache(maxsize=64)
def _codes(count: int) -> Ints:
    """Many starts lead to the same sets of residues, which are recognised by a sum of these random codes.

    After them comes the room for the sums that have been seen.
    """
    codes = np.frombuffer(hashlib.shake_128().digest(4 * count), np.int32)
    return np.append(codes, np.zeros(_REMEMBERED, np.int32))


@kernel()
def _search(table: Floats, n: int, fragments: Ints, codes: Ints, results: Floats) -> int:
    """Fills `results`, and leaves in `table` the squared distances of the fit to all residues."""
    padded = table.shape[1]
    for fragment in range(len(fragments)):
        first, end = fragments[fragment, 0], fragments[fragment, 1]
        for i in range(padded):
            table[_WEIGHTS, i] = (first <= i) & (i < end)
        _fit_and_tally(table, results)
        for i in range(padded):
            table[_SEEDED, i] = table[_SQUARES, i]
        for level in range(len(_RADII)):
            for repeat in range(_ROUNDS):
                latest, limit = np.uintp(_SQUARES if repeat else _SEEDED), _RADII[level] * _RADII[level]
                chosen, code = np.int32(0), np.int32(level + 1)
                for i in range(padded):
                    close = table[latest, i] < limit
                    table[_WEIGHTS, i] = close
                    chosen, code = np.int32(chosen + close), np.int32(code + codes[i] * close)
                seen = padded + (code & (_REMEMBERED - 1))
                if chosen < 3 or codes[seen] == code:
                    break
                codes[seen] = code
                _fit_and_tally(table, results)
    for remaining in range(_POLISHING_ROUNDS, -1, -1):  # these weights climb the TM-score; the last give the RMSD
        for i in range(padded):
            nearness = np.float32(1) / (np.float32(1) + table[_BEST, i] / (results[_D0] * results[_D0]))
            table[_WEIGHTS, i] = nearness * nearness if remaining else np.float32(i < n)
        _fit_and_tally(table, results)
    return 0


@kernel_part
def _fit_and_tally(table: Floats, results: Floats) -> None:
    """Superpose the model under the weights, write the squared distances, and raise the results where it is better."""
    total = ax = ay = az = bx = by = bz = xx = xy = xz = yx = yy = yz = zx = zy = zz = np.float32(0)
    weights, squares = table[_WEIGHTS], table[_SQUARES]
    for i in range(len(weights)):
        w = weights[i]
        x, y, z, p, q, r = w * table[0, i], w * table[1, i], w * table[2, i], table[3, i], table[4, i], table[5, i]
        total, ax, ay, az, bx, by, bz = total + w, ax + x, ay + y, az + z, bx + w * p, by + w * q, bz + w * r
        xx, xy, xz, yx, yy, yz = xx + x * p, xy + x * q, xz + x * r, yx + y * p, yy + y * q, yz + y * r
        zx, zy, zz = zx + z * p, zy + z * q, zz + z * r
    ax, ay, az = ax / total, ay / total, az / total
    m = _rotation(
        (xx - ax * bx, xy - ax * by, xz - ax * bz),
        (yx - ay * bx, yy - ay * by, yz - ay * bz),
        (zx - az * bx, zy - az * by, zz - az * bz),
    )
    bx, by, bz = bx / total, by / total, bz / total
    for i in range(len(weights)):
        x, y, z = table[0, i] - ax, table[1, i] - ay, table[2, i] - az
        p = m[0][0] * x + m[0][1] * y + m[0][2] * z + bx - table[3, i]
        q = m[1][0] * x + m[1][1] * y + m[1][2] * z + by - table[4, i]
        r = m[2][0] * x + m[2][1] * y + m[2][2] * z + bz - table[5, i]
        squares[i] = p * p + q * q + r * r + table[_PADDED, i]
    for level in range(len(GDT_CUTOFFS)):
        count, limit = np.float32(0), GDT_CUTOFFS[level] * GDT_CUTOFFS[level]
        for i in range(len(squares)):
            count += np.float32(squares[i] <= limit)
        if count > results[level]:
            results[level] = count
    tm_sum, scale = np.float32(0), results[_D0] * results[_D0]
    for i in range(len(squares)):
        tm_sum += scale / (scale + squares[i])
    if tm_sum > results[_TM_SUM]:
        results[_TM_SUM] = tm_sum
        for i in range(len(squares)):
            table[_BEST, i] = squares[i]


@kernel_part
def _rotation(row_x: tuple, row_y: tuple, row_z: tuple) -> tuple:
    """The best rotation for a covariance matrix, row by row, from the top eigenvector of Horn's matrix."""
    (xx, xy, xz), (yx, yy, yz), (zx, zy, zz) = row_x, row_y, row_z
    a, b, c, d = np.float64(xx) + yy + zz, np.float64(yz) - zy, np.float64(zx) - xz, np.float64(xy) - yx
    e, f, g = np.float64(xx) - yy - zz, np.float64(xy) + yx, np.float64(zx) + xz
    h, i, j = np.float64(yy) - xx - zz, np.float64(yz) + zy, np.float64(zz) - xx - yy
    # The characteristic polynomial is λ⁴ + c2·λ² + c1·λ + c0.
    c2 = -0.5 * (a * a + e * e + h * h + j * j) - (b * b + c * c + d * d + f * f + g * g + i * i)
    minors = _minor(e, f, g, h, i, j) + _minor(a, c, d, h, i, j) + _minor(a, b, d, e, g, j) + _minor(a, b, c, e, f, h)
    w, x, y, z = _cofactors((a, b, c, d, e, f, g, h, i, j))
    c1, c0 = -minors, a * w + b * x + c * y + d * z
    top = np.sqrt(-1.5 * c2)
    for _ in range(30):
        step = (((top * top + c2) * top + c1) * top + c0) / ((4 * top * top + 2 * c2) * top + c1 + 1e-30)
        top -= step
        if abs(step) <= 1e-10 * top:
            break
    a, e, h, j = a - top, e - top, h - top, j - top
    # Any row of the adjugate is the eigenvector. That of its largest component is the accurate one.
    w, x, y, z = _cofactors((a, b, c, d, e, f, g, h, i, j))
    if abs(_minor(a, c, d, h, i, j)) > abs(w):
        x, w, y, z = _cofactors((e, b, f, g, a, c, d, h, i, j))
    if abs(_minor(a, b, d, e, g, j)) > max(abs(w), abs(x)):
        y, w, x, z = _cofactors((h, c, f, i, a, b, d, e, g, j))
    if abs(_minor(a, b, c, e, f, h)) > max(abs(w), abs(x), abs(y)):
        z, w, x, y = _cofactors((j, d, g, i, a, b, c, e, f, h))
    k, single = 2 / (w * w + x * x + y * y + z * z + 1e-300), np.float32
    return (
        (single(1 - k * (y * y + z * z)), single(k * (x * y - w * z)), single(k * (x * z + w * y))),
        (single(k * (x * y + w * z)), single(1 - k * (x * x + z * z)), single(k * (y * z - w * x))),
        (single(k * (x * z - w * y)), single(k * (y * z + w * x)), single(1 - k * (x * x + y * y))),
    )


@kernel_part
def _minor(a: float, b: float, c: float, d: float, e: float, f: float) -> float:
    """The determinant of the symmetric 3×3 matrix with this upper triangle."""
    return a * (d * f - e * e) - b * (b * f - e * c) + c * (b * e - d * c)


@kernel_part
def _cofactors(upper: tuple) -> tuple[float, float, float, float]:
    """The cofactors of the first row of the symmetric 4×4 matrix with this upper triangle."""
    _, b, c, d, e, f, g, h, i, j = upper
    return (
        _minor(e, f, g, h, i, j),
        -(b * (h * j - i * i) - f * (c * j - i * d) + g * (c * i - h * d)),
        b * (f * j - i * g) - e * (c * j - i * d) + g * (c * g - f * d),
        -(b * (f * i - h * g) - e * (c * i - h * d) + f * (c * g - f * d)),
    )
