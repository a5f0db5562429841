"""A statistical potential of the form of GOAP (Zhou and Skolnick 2011), and its file."""

import zipfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from emenda.arrays import Floats
from emenda.errors import InputError
from emenda.runs.atomic import replacing
from emenda.scoring.pairs import ATOM_TYPES, Tables, typed_atoms
from emenda.structure.model import Structure

FORMAT = 1
QUANTUM = 0.04  # kT; energies are whole multiples of it, so that the tables stay small
_SHIPPED = Path(__file__).with_name("goap.npz")
_UPPER = np.triu_indices(len(ATOM_TYPES))


class Score(NamedTuple):
    """In kT; lower is better. Scores compare only between models with the same atoms."""

    distance: float
    angular: float

    @property
    def goap(self) -> float:
        return self.distance + self.angular


@dataclass(frozen=True, eq=False)
class Potential:
    energies: Tables
    """In units of QUANTUM."""

    def score(self, structure: Structure) -> Score:
        return Score(*(QUANTUM * typed_atoms(structure).energies(structure.xyz, self.energies).sum(axis=0)).tolist())

    def score_frames(self, structure: Structure, frames: Floats) -> Floats:
        """(F,) The total score of each of (F, N, 3) conformations."""
        atoms = typed_atoms(structure)
        return QUANTUM * np.array([atoms.energies(xyz, self.energies).sum() for xyz in frames])

    def save(self, path: Path) -> None:
        distance, direction, twist = self.energies
        with replacing(path) as stream:
            np.savez_compressed(stream, format=FORMAT, distance=distance, direction=direction, twist=twist[_UPPER])


def load_potential(path: Path | None = None) -> Potential:
    """A potential that `emenda train` wrote; by default, the one that ships with Emenda."""
    return _shipped() if path is None else _load(path)


@cache
def _shipped() -> Potential:
    return _load(_SHIPPED)


def _load(path: Path) -> Potential:
    energies = Tables.zeros(np.int8)
    try:
        with np.load(path) as stored:
            if stored["format"] > FORMAT:
                raise InputError(f"{path} was written by a newer Emenda. Upgrade Emenda.")
            energies.distance[:], energies.direction[:] = stored["distance"], stored["direction"]
            energies.twist[_UPPER] = energies.twist[_UPPER[::-1]] = stored["twist"]
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile):
        raise InputError(f"{path} is not a potential. Make one with `emenda train`.") from None
    return Potential(energies)
