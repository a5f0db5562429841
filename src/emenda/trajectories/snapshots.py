"""Chosen frames of some trajectories, as the models of a PDB file."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from emenda.arrays import Floats, Ints
from emenda.structure.geometry.vectors import superposed
from emenda.structure.model import Structure
from emenda.structure.writing import pdb_text
from emenda.trajectories.reading import TrajectoryReader


def pick_frames(reader: TrajectoryReader, paths: Sequence[Path], lengths: Sequence[int], frames: Ints) -> Floats:
    """(frames, atoms, 3), by their places among the frames of all the files in turn."""
    wanted, places = np.unique(frames, return_inverse=True)
    starts = np.cumsum([0, *lengths])
    files = np.searchsorted(starts, wanted, side="right") - 1
    return np.concatenate(
        [reader.pick(paths[each], wanted[files == each] - starts[each]) for each in np.unique(files)]
    )[places]


def models_text(structure: Structure, xyz: Floats, central_first: bool = False) -> str:
    """The frames are superposed on the structure. `central_first` sorts them by their distance from their mean."""
    core = structure.ca if len(structure.ca) > 2 else np.arange(xyz.shape[1])
    xyz = superposed(xyz, structure.xyz - structure.xyz[core].mean(axis=0), core)
    if central_first:
        xyz = xyz[np.argsort(np.sum((xyz - xyz.mean(axis=0))[:, core] ** 2, axis=(1, 2)))]
    return pdb_text(structure, frames=xyz)
