"""Density on an even, upright grid, and the MRC or CCP4 file that it is cut from."""

import itertools
import math
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

import gemmi
import numpy as np
from scipy import fft, ndimage
from scipy.spatial import KDTree

from emenda.arrays import Floats, Ints
from emenda.errors import InputError
from emenda.runs.atomic import write_bytes

MAX_VOXELS = 1024**3
SIGMA_PER_RESOLUTION = 0.225
"""The width of the Gaussian whose transform falls to 1/e at a resolution of 1."""
_MARGIN = 14.0  # Å around a model, for parts that must move
_POINTS_PER_RESOLUTION = 3.5
_FINEST_SPACING = 0.6  # Å
_MOST_POINTS = 220**3
_SAMPLE_SIZE = 10**6
# Words of the header, for x, y and z or for columns, rows and sections.
_SIZE_WORDS, _START_WORDS, _SAMPLING_WORDS, _ORIGIN_WORDS = (1, 2, 3), (5, 6, 7), (8, 9, 10), (50, 51, 52)


@dataclass(frozen=True, eq=False)
class DensityMap:
    values: Floats
    """Indexed by x, y and z."""
    origin: Floats
    spacing: float
    resolution: float

    @property
    def sigma(self) -> float:
        """The width of one atom, in Å."""
        return SIGMA_PER_RESOLUTION * self.resolution

    def at(self, xyz: Floats) -> Floats:
        """(N,) The values at (N, 3) points, by trilinear interpolation."""
        return ndimage.map_coordinates(self.values, ((xyz - self.origin) / self.spacing).T, order=1)

    def box(self, xyz: Floats, margin: float) -> tuple[slice, ...]:
        """The nodes within `margin` Å of the box about (N, 3) points."""
        low = np.maximum((xyz.min(axis=0) - margin - self.origin) // self.spacing, 0).astype(int)
        high = np.maximum((xyz.max(axis=0) + margin - self.origin) // self.spacing + 2, 0).astype(int)
        return tuple(map(slice, low, high))

    def cropped(self, xyz: Floats, margin: float) -> "DensityMap":
        """To the nodes that `box` gives."""
        box = self.box(xyz, margin)
        origin = self.origin + self.spacing * np.array([side.start for side in box])
        return DensityMap(self.values[box], origin, self.spacing, self.resolution)

    def blurred(self, resolution: float) -> "DensityMap":
        """As it would be at `resolution`, if that is worse than its own."""
        extra = SIGMA_PER_RESOLUTION * np.sqrt(max(resolution**2 - self.resolution**2, 0))
        values = self.smoothed(extra).values
        resolution = max(resolution, self.resolution)
        stride = max(int(resolution / _POINTS_PER_RESOLUTION / self.spacing + 0.2), 1)
        return DensityMap(values[::stride, ::stride, ::stride], self.origin, self.spacing * stride, resolution)

    def smoothed(self, sigma: float) -> "DensityMap":
        """By a Gaussian of that width in Å."""
        return self.holding(ndimage.gaussian_filter(self.values, sigma / self.spacing, mode="constant", truncate=3))

    def holding(self, values: Floats) -> "DensityMap":
        """The same grid with other values."""
        return replace(self, values=values)

    def spread(self, xyz: Floats, weights: Floats | float = 1.0) -> "DensityMap":
        """The same grid with (N, 3) points in it, each shared among the eight nodes about it."""
        places, values = (xyz - self.origin) / self.spacing, np.zeros(self.values.shape, np.float32)
        for corner in itertools.product((0, 1), repeat=3):
            nodes = np.floor(places).astype(int) + corner
            shares = weights * np.prod(1 - np.abs(places - nodes), axis=1)
            inside = ((nodes >= 0) & (nodes < values.shape)).all(axis=1)
            np.add.at(values, tuple(nodes[inside].T), shares[inside].astype(np.float32))
        return self.holding(values)

    def nodes_near(self, xyz: Floats, reach: float) -> tuple[Ints, Ints]:
        """The (K, 3) indices of those within `reach` Å of (N, 3) points, and (K,) the point that is nearest to each."""
        side = 2 * math.ceil(reach / self.spacing) + 1
        nodes = np.argwhere(ndimage.maximum_filter(self.spread(xyz).values > 0, side))
        gaps, nearest = KDTree(xyz).query(self.origin + self.spacing * nodes, distance_upper_bound=reach)
        return nodes[np.isfinite(gaps)], nearest[np.isfinite(gaps)]

    def frequencies(self) -> Floats:
        """In 1/Å, of each term of the real Fourier transform of `values`."""
        *first, last = self.values.shape
        x, y, z = np.ix_(*(np.fft.fftfreq(count) for count in first), np.fft.rfftfreq(last))
        return (np.sqrt(x**2 + y**2 + z**2) / self.spacing).astype(np.float32)


@dataclass(frozen=True, eq=False)
class Reconstruction:
    """A whole map on the grid of its file, with the solvent at 0 and the densest voxel at 1."""

    path: Path
    values: Floats
    """Indexed by x, y and z."""
    to_space: Floats
    """(3, 3) From a column of indices to Å."""
    origin: Floats

    @property
    def voxel(self) -> float:
        """The longest side of one, in Å."""
        return float(np.linalg.norm(self.to_space, axis=0).max())

    @property
    def corners(self) -> Floats:
        """(8, 3) Of its box, in Å."""
        return self.origin + _corners(np.zeros(3), np.array(self.values.shape) - 1.0) @ self.to_space.T

    def around(self, xyz: Floats, resolution: float) -> DensityMap:
        """The part about (N, 3) atoms, on a grid that is fine enough to fit them in."""
        low, high = xyz.min(axis=0) - _MARGIN, xyz.max(axis=0) + _MARGIN
        coarsest = float(np.cbrt(np.prod(high - low) / _MOST_POINTS))
        spacing = max(resolution / _POINTS_PER_RESOLUTION, _FINEST_SPACING, coarsest)
        counts = np.array([fft.next_fast_len(math.ceil(side / spacing), real=True) for side in high - low])
        low = (low + high - spacing * counts) / 2
        return self.between(low, low + spacing * (counts - 1.5), spacing, resolution)

    def on(self, grid: DensityMap) -> DensityMap:
        """The part on the grid of another map."""
        high = grid.origin + grid.spacing * (np.array(grid.values.shape) - 1.5)
        return self.between(grid.origin, high, grid.spacing, grid.resolution)

    def between(self, low: Floats, high: Floats, spacing: float, resolution: float, order: int = 3) -> DensityMap:
        """The box with those corners, by splines of that `order`. What lies outside the file is solvent."""
        shape, to_index = tuple(np.ceil((high - low) / spacing).astype(int) + 1), np.linalg.inv(self.to_space)
        reach = (_corners(low - 3 * spacing, high + 3 * spacing) - self.origin) @ to_index.T
        first = np.maximum(reach.min(axis=0) - 2, 0).astype(int)
        part = self.values[tuple(map(slice, first, np.maximum(reach.max(axis=0) + 4, 0).astype(int)))]
        # Voxels that are far finer than the new grid are pooled, or their noise would be aliased into it.
        pool = np.maximum(spacing / np.linalg.norm(self.to_space, axis=0) + 0.25, 1).astype(int)
        if (part.shape < pool).any():
            return DensityMap(np.zeros(shape, np.float32), low, spacing, resolution)
        part = _pooled(part, pool)
        matrix = (to_index * spacing / pool[:, None]).round(9)
        offset = (to_index @ (low - self.origin) - first - (pool - 1) / 2) / pool
        if np.count_nonzero(matrix) == 3:
            matrix = matrix.diagonal()  # for SciPy's faster way
        return DensityMap(ndimage.affine_transform(part, matrix, offset, shape, order=order), low, spacing, resolution)


def read_reconstruction(path: Path) -> Reconstruction:
    """From an MRC or CCP4 file, whatever the order of its axes, and the scale, offset and sign of its values."""
    values, to_space, origin = _read(path)
    if values.min() == values.max():
        raise InputError(f"{path} is empty: all its values are the same. Give the reconstruction, not a blank mask.")
    stride = math.ceil(np.cbrt(values.size / _SAMPLE_SIZE))
    sample = values[::stride, ::stride, ::stride].astype(float)
    level = np.median(sample)
    # Molecules lie on the side of the longer tail, which is the lower one if the contrast is inverted.
    is_inverted = ((ndimage.uniform_filter(sample) - sample.mean()) ** 3).sum() < 0 and values.min() < level
    values -= level
    values /= values.min() if is_inverted else np.abs(values).max()
    return Reconstruction(path, values, to_space, origin)


def write_map(density: DensityMap, path: Path) -> None:
    """As an MRC file."""
    a, b, c = density.spacing * np.array(density.values.shape)
    cell = gemmi.UnitCell(a, b, c, 90, 90, 90)
    stored = gemmi.Ccp4Map()
    stored.grid = gemmi.FloatGrid(density.values.astype(np.float32), cell, gemmi.SpaceGroup("P1"))
    stored.update_ccp4_header()
    for word, value in zip(_ORIGIN_WORDS, density.origin, strict=True):
        stored.set_header_float(word, value)
    with tempfile.TemporaryDirectory() as folder:  # gemmi writes only to a named file
        stored.write_ccp4_map(str(draft := Path(folder, "map.mrc")))
        write_bytes(path, draft.read_bytes())


def _read(path: Path) -> tuple[Floats, Floats, Floats]:
    """Values by x, y and z; the matrix from their indices to Å; and where the first one lies."""
    try:
        _refuse_huge(path)
        stored = gemmi.read_ccp4_map(str(path))
        stored.setup(0, gemmi.MapSetup.ReorderOnly)
        first = np.array([stored.header_i32(word) for word in _START_WORDS])
        sampling = np.array([stored.header_i32(word) for word in _SAMPLING_WORDS])
        if not stored.grid.unit_cell.is_crystal() or (sampling <= 0).any():
            raise ValueError("its header gives no voxel size")
        to_space = np.array(stored.grid.unit_cell.orth.mat.tolist()) / sampling
        if not np.isfinite(to_space).all() or np.linalg.det(to_space) <= 0:
            raise ValueError("its header gives no voxel size")
        if min(stored.grid.shape) < 4:
            raise ValueError("it is an image, not a volume")
    except MemoryError:
        raise InputError(f"{path} is too large for this machine's memory. Crop it around the model.") from None
    except (OSError, EOFError, RuntimeError, ValueError) as error:
        raise InputError(
            f"{path} cannot be read as a map: {error}. Give an MRC or CCP4 file, cropped if huge."
        ) from None
    # MRC files place themselves by the origin words, which gemmi ignores; CCP4 files, by their first indices.
    origin = np.nan_to_num([stored.header_float(word) for word in _ORIGIN_WORDS], posinf=0, neginf=0)
    values = stored.grid.array
    if not np.isfinite(values.min()) or not np.isfinite(values.max()):
        np.nan_to_num(values, copy=False, posinf=0, neginf=0)
    return values, to_space, origin if origin.any() else to_space @ first


def _refuse_huge(path: Path) -> None:
    """From the header alone, before any room is taken for the values."""
    header = gemmi.read_ccp4_header(str(path))
    if math.prod(abs(header.header_i32(word)) for word in _SIZE_WORDS) > MAX_VOXELS:
        raise ValueError("its header gives more than 1024³ voxels")


def _corners(low: Floats, high: Floats) -> Floats:
    return np.array(list(itertools.product(*zip(low, high, strict=True))))


def _pooled(values: Floats, sizes: Ints) -> Floats:
    """The means of whole blocks of these three sizes."""
    for axis, size in reversed(list(enumerate(sizes.tolist()))):
        if size > 1:
            rows = np.moveaxis(values, axis, 0)
            end = len(rows) // size * size
            values = np.moveaxis(rows[:end].reshape(-1, size, *rows.shape[1:]).mean(axis=1), 0, axis)
    return values
