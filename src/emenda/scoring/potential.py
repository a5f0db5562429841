"""A statistical potential of the form of GOAP (Zhou and Skolnick 2011), and its file."""

import zipfile
import zlib
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from emenda.arrays import Floats
from emenda.errors import InputError
from emenda.runs.atomic import replacing
from emenda.scoring.pairs import ATOM_TYPES, Tables, typed_atoms
from emenda.structure.chemistry.templates import BACKBONE
from emenda.structure.geometry.vectors import place
from emenda.structure.model import Structure

FORMAT = 1
QUANTUM = 0.04  # kT; energies are whole multiples of it, so that the tables stay small
_SHIPPED = Path(__file__).with_name("goap.npz")
_BETA_CARBON = 1.53, np.radians(110.5), np.radians(-122.5)  # its bond in Å, N-CA-CB and C-N-CA-CB
_UPPER = np.triu_indices(len(ATOM_TYPES))


class Score(NamedTuple):
    """In kT; lower is better. Missing atoms are allowed for, and a missing residue earns nothing."""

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
        """Of the amino acids of one model."""
        acids = structure.amino_acids
        bare = acids[(structure.atoms_named("CB")[acids] < 0) & (structure.parent_names[acids] != "GLY")]
        if count := len(bare):
            structure = structure.extended(bare, np.full(count, "CB"), np.full(count, "C"), np.full((count, 3), np.nan))
        terms = typed_atoms(structure).energies(_with_beta_carbons(structure, structure.xyz[None]), self.energies)
        return Score(*(QUANTUM * terms[0].sum(axis=0)).tolist())

    def score_frames(self, structure: Structure, frames: Floats) -> Floats:
        """(F,) The total score of each of (F, N, 3) conformations."""
        return QUANTUM * typed_atoms(structure).energies(frames, self.energies).sum(axis=(1, 2))

    def residue_energies(self, structure: Structure, members: Floats) -> Floats:
        """(M, n) The energy, in kT, of each amino acid of `structure` in (M, N, 3) `members`; NaN where it has no Cα.

        Members compare whatever they lack. Only the backbone and Cβ count, and a pair of residues that a member does
        not have takes its mean energy in the members that do.
        """
        main_chain = structure.is_protein & np.isin(structure.atom_names, [*BACKBONE, "CB"])
        backbone = structure.subset(main_chain)
        atoms, present = typed_atoms(backbone), ~np.isnan(members[:, structure.ca, 0])
        kept = np.where(present[:, backbone.residue_of, None], members[:, main_chain], np.nan)
        total, counted = np.zeros((present.shape[1],) * 2, np.float32), present.astype(np.float32)
        energies = atoms.energies(_with_beta_carbons(backbone, kept), self.energies, total).sum(axis=2)
        energies += (1 - counted) @ ((total + total.T) / np.maximum(counted.T @ counted, 1)) / 2
        return np.where(present, QUANTUM * energies, np.nan)

    def save(self, path: Path) -> None:
        distance, direction, twist = self.energies
        with replacing(path) as stream:
            np.savez_compressed(stream, format=FORMAT, distance=distance, direction=direction, twist=twist[_UPPER])


def _with_beta_carbons(structure: Structure, frames: Floats) -> Floats:
    """(F, N, 3) `frames`, with each Cβ that is NaN put where its backbone says: it shows the side chain's way."""
    rows = structure.atoms_named(["C", "N", "CA", "CB"])
    rows = rows[(rows >= 0).all(axis=1)]
    frame, row = np.nonzero(np.isnan(frames[:, rows[:, 3], 0]))
    c, n, ca, cb = rows[row].T
    filled = frames.copy()
    filled[frame, cb] = place(frames[frame, c], frames[frame, n], frames[frame, ca], *_BETA_CARBON)
    return filled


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
    except (OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile, zlib.error):
        raise InputError(f"{path} is not a potential. Make one with `emenda train`.") from None
    return Potential(energies)
