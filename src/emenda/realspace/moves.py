"""The ways in which a chain can grow by one residue: from one peptide plane to the next, in either direction."""

from typing import NamedTuple

import numpy as np

from emenda.arrays import Floats, Ints
from emenda.realspace.growing_kernels import STEP_ATOMS
from emenda.realspace.library import ramachandran_costs
from emenda.realspace.target import KT, Target
from emenda.structure.chemistry.amino_acids import AMINO_ACIDS, CA, CB, C, N
from emenda.structure.geometry.vectors import axes, place

COUNT = 2048
_FLATTENING = 0.75  # rare angles are drawn more often than they occur
_RAREST = 5.5 * KT  # the cost of φ and ψ from which they are never drawn
_TWIST, _BEND = np.radians(6), np.radians(3)  # the spread of ω, and of the angle at Cα
_OTHER, _HELIX, _STRAND = range(3)
_CONTINUING = KT * np.array([0, 3.0, 0.5])  # gained by staying in the same basin


class Moves(NamedTuple):
    geometry: Floats
    """(COUNT, 13, 3), as the kernels describe."""
    basins: Ints
    costs: Floats
    """(3, COUNT) After a residue in each basin: of φ and ψ, and of the step's overlap with itself and its peptide."""


def peptide_frame(near: Floats, ca: Floats, far: Floats) -> Floats:
    """(..., 4, 3) The frame of a peptide, from the Cα that is grown on, its neighbour in the peptide, and the next."""
    return np.concatenate([axes(ca, near, far), ca[..., None, :]], axis=-2)


def draw_moves(
    table: str, is_glycine: bool, forward: bool, is_cis: tuple[bool, bool], target: Target, rng: np.random.Generator
) -> Moves:
    """For a residue whose φ and ψ follow the contour `table`. `is_cis` is for the peptides before it and after it."""
    energies = ramachandran_costs(table)
    chances = np.exp(-_FLATTENING * energies.ravel() / KT) * (energies.ravel() < _RAREST)
    cells = rng.choice(energies.size, COUNT, p=chances / chances.sum())
    phi, psi = (np.array(np.unravel_index(cells, energies.shape)) + 0.5) * 2 * np.pi / len(energies) - np.pi
    omegas = np.where(is_cis, 0.0, np.pi)[:, None] + rng.normal(0, _TWIST, (2, COUNT))
    ideal = AMINO_ACIDS["ALA"].ideal
    n, ca, cb = (np.tile(ideal[atom], (COUNT, 1)) for atom in (N, CA, CB))
    tau = np.radians(111) + rng.normal(0, _BEND, COUNT)
    c = np.linalg.norm(ideal[C]) * np.column_stack([np.cos(tau), np.sin(tau), 0 * tau])
    # Each atom is placed by its bond's length in Å, its angle and its dihedral.
    c_before, n_after = place(c, ca, n, 1.33, np.radians(121.7), phi), place(n, ca, c, 1.33, np.radians(116.6), psi)
    ca_before = place(ca, n, c_before, 1.525, np.radians(116.6), omegas[0])
    o_before = place(ca, n, c_before, 1.231, np.radians(123), omegas[0] + np.pi)
    ca_after = place(ca, c, n_after, 1.458, np.radians(121.7), omegas[1])
    o = place(n, ca, c, 1.231, np.radians(120.4), psi + np.pi)
    if forward:
        old, new = [c_before, o_before, n, ca], [cb, c, o, n_after, ca_after]
        frame, following = peptide_frame(n, ca, c_before), peptide_frame(n_after, ca_after, c)
    else:
        old, new = [c, o, n_after, ca], [cb, c_before, o_before, n, ca_before]
        frame, following = peptide_frame(c, ca, n_after), peptide_frame(c_before, ca_before, n)
    # The Cα is at the origin of both the residue's frame and the peptide's.
    geometry = np.concatenate([np.stack(new, axis=1), peptide_frame(n, ca, c), following], axis=1) @ frame[:, :3].mT
    weights = np.ones(STEP_ATOMS + len(old))
    if is_glycine:
        weights[0] = 0  # it has no Cβ
    overlaps = target.overlap(np.stack(new, axis=1), np.stack(new + old, axis=1)) * weights[:STEP_ATOMS, None] * weights
    overlap = overlaps[..., :STEP_ATOMS].sum(axis=(1, 2)) + 2 * overlaps[..., STEP_ATOMS:].sum(axis=(1, 2))
    phi, psi = np.degrees([phi, psi])
    is_helix, is_strand = (np.abs(phi + 65) < 25) & (np.abs(psi + 40) < 25), (phi < -45) & (psi > 90)
    basins = np.select([is_helix, is_strand], [_HELIX, _STRAND], _OTHER)
    gains = _CONTINUING[:, None] * (np.arange(3)[:, None] == basins)
    costs = energies.ravel()[cells] + target.weight * overlap - gains
    return Moves(geometry.astype(np.float32), basins, costs.astype(np.float32))
