"""Side chains by their density: the best rotamer of each residue, and how well any amino acid would fit there."""

import numpy as np
from scipy.spatial import KDTree

from emenda.arrays import Floats, Ints
from emenda.realspace import growing_kernels as kernels
from emenda.realspace.library import rotamers
from emenda.realspace.moves import peptide_frame
from emenda.realspace.target import Target
from emenda.structure.chemistry.amino_acids import AMINO_ACIDS, CA, CB, C, N
from emenda.structure.geometry.vectors import axes
from emenda.structure.model import Structure

_REACH, _BONDED = 9.0, 2.6  # Å from a Cα: to what its side chain can touch, and to the atoms of its peptides
_MOST_NEAR = 160
_DOUBTFUL = 0.5  # the weight of other side chains, while the register is in doubt
_IDEAL = AMINO_ACIDS["ALA"].ideal
_CB = axes(*_IDEAL[[CA, N, C]]) @ (_IDEAL[CB] - _IDEAL[CA])


class Packer:
    """For the standard amino acids of one molecule in one map."""

    def __init__(self, structure: Structure, target: Target) -> None:
        self._structure, self._target = structure, target
        self._backbones = structure.atoms_named(["N", "CA", "C", "CB"])
        self.grid = np.ascontiguousarray(-2 * target.weight * target.values, np.float32)
        """What an atom of weight 1 costs where it meets no other."""
        self.side_chains = {
            residue: structure.atoms_named(AMINO_ACIDS[name].atoms)[residue, CB + 1 :]
            for residue, name in enumerate(structure.residue_names)
            if name in AMINO_ACIDS
        }
        """Each residue's atoms beyond Cβ."""
        self._weights = {structure.residue_names[at]: target.atom_weights[own] for at, own in self.side_chains.items()}
        self.libraries = {name: self._library(rotamers(name).xyz, name) for name in self._weights}
        """For each amino acid, the atoms of its rotamers, and their costs with their own overlap."""

    def repacked(self, xyz: Floats, residues: Ints) -> Floats:
        """(N, 3) with the best rotamer for each of `residues` in turn, and its Cβ in place."""
        target, residue_of, local = self._target, self._structure.residue_of, xyz - self._target.origin
        frames = self._frames(local, residues)
        for residue, frame in zip(residues, frames, strict=True):
            own, name = self.side_chains[residue], self._structure.residue_names[residue]
            if (cb := self._backbones[residue, 3]) >= 0:
                local[cb] = frame[3] + _CB @ frame[:3]
            if len(own):
                squares = np.vecdot(local - frame[3], local - frame[3])
                squares[own] = np.inf
                near = np.flatnonzero(squares < _REACH**2)
                can_clash = (np.abs(residue_of[near] - residue) > 1) | (squares[near] > _BONDED**2)
                listed = np.array([*local[near].T, target.atom_weights[near], kernels.CONTACT**2 * can_clash])
                [local[own]], _ = self._best(frame[None], listed[None], self.libraries[name], self._weights[name])
        return local + target.origin

    def costs(self, xyz: Floats, residues: Ints) -> dict[str, Floats]:
        """For each amino acid of the molecule, (n,) the cost of its best rotamer on the backbone of `residues`."""
        structure, target, local = self._structure, self._target, xyz - self._target.origin
        frames = self._frames(local, residues)
        distances, near = KDTree(local).query(frames[:, 3], min(_MOST_NEAR, len(local)))
        is_side_chain, is_own = structure.is_side_chain[near], structure.residue_of[near] == residues[:, None]
        weights = target.atom_weights[near] * np.where(is_side_chain, _DOUBTFUL * ~is_own, 1)
        contacts = kernels.CONTACT**2 * (~is_side_chain & (distances > _BONDED))
        listed = np.stack([*np.moveaxis(local[near], -1, 0), weights, contacts], axis=1)
        found = {}
        for name, (atoms, _) in self.libraries.items():
            with_cb = np.concatenate([atoms, np.tile(_CB, (len(atoms), 1, 1))], axis=1)
            library, weights = self._library(with_cb, name), np.append(self._weights[name], 1)
            found[name] = np.zeros(len(residues)) if name == "GLY" else self._best(frames, listed, library, weights)[1]
        return found

    def _frames(self, xyz: Floats, residues: Ints) -> Floats:
        return peptide_frame(*xyz[self._backbones[residues, :3].T]).astype(np.float32)

    def _library(self, xyz: Floats, name: str) -> tuple[Floats, Floats]:
        weights = np.append(self._weights[name], 1)[: xyz.shape[1]]
        costs = rotamers(name).costs + self._target.weight * self._target.overlap(xyz, xyz) @ weights @ weights
        return np.ascontiguousarray(xyz, np.float32), costs.astype(np.float32)

    def _best(
        self, frames: Floats, near: Floats, library: tuple[Floats, Floats], weights: Floats
    ) -> tuple[Floats, Floats]:
        target, weights = self._target, np.outer(weights, [1, 0]).astype(np.float32)
        near = np.ascontiguousarray(near, np.float32)
        return kernels.best_rotamers(
            self.grid, target.spacing, target.reach, target.weight, frames, *library, weights, near
        )
