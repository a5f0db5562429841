"""A model docked in a whole map: first as one body, and then domain by domain."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from emenda.arrays import Flags, Floats
from emenda.cryoem.assembly import Assembly, assemble
from emenda.cryoem.domains import split
from emenda.cryoem.hinges import closed
from emenda.cryoem.maps import Reconstruction
from emenda.cryoem.placement import Placement, contrast_about, decided, place
from emenda.cryoem.rigid import Body
from emenda.structure.geometry.vectors import lengths, superposed, superposition
from emenda.structure.model import Structure

_UNTRUSTED, _TRUSTED = 40, 75  # pLDDT
_MARGIN = 50.0  # Å about the model, in which its domains are looked for


class Move(NamedTuple):
    residues: Flags
    rmsd: float
    degrees: float


@dataclass(frozen=True, eq=False)
class Docking:
    placement: Placement
    placed: Structure
    """The model, moved as one body."""
    assembly: Assembly
    held: Flags

    @cached_property
    def moves(self) -> list[Move]:
        """Of the groups of residues that left that pose."""
        found = []
        for group in np.setdiff1d(self.assembly.group_of, [0]):
            residues = self.assembly.group_of == group
            before, after = (xyz[residues[self.placed.residue_of]] for xyz in (self.placed.xyz, self.assembly.xyz))
            turn = Rotation.from_matrix(superposition(before, after)[0]).magnitude()
            found.append(Move(residues, float(np.sqrt(np.mean(lengths(after - before) ** 2))), float(np.degrees(turn))))
        return sorted(found, key=lambda move: move.residues.argmax())

    def arranged(self, model: Structure) -> tuple[Floats, Flags]:
        """A conformation with its domains where they were found to belong, as `closed` gives it."""
        xyz, group_of = model.xyz.copy(), self.assembly.group_of
        for group in np.setdiff1d(group_of, [0]):
            atoms = group_of[model.residue_of] == group
            xyz[atoms] = superposed(xyz[atoms], self.assembly.xyz[atoms])
        return closed(model, xyz, self.assembly.is_anchored, self.held)


def dock(
    model: Structure,
    whole: Reconstruction,
    resolution: float,
    plddt: Floats | None = None,
    pae: Floats | None = None,
    members: Floats | None = None,
    held: Flags | None = None,
    fit_of: Callable[[Structure], float] | None = None,
) -> Docking:
    """`plddt` is (R,), and the rest are as for `split` and `assemble`. Doubtful residues count less.

    `fit_of` gives the correlation that a placed model can be brought to. It decides between rival poses.
    """
    trust = np.ones(len(model.residues)) if plddt is None else np.interp(plddt, [_UNTRUSTED, _TRUSTED], [0.05, 1])
    weights = np.nan_to_num(trust, nan=1)[model.residue_of]
    domain_of, piece_of = split(model, pae, members, resolution)
    placement = place(whole, resolution, Body(model.xyz, weights), domain_of[model.residue_of])
    if fit_of is not None:
        placement = decided(placement, lambda pose: fit_of(model.moved(pose.of(model.xyz)[0])))
    placed = model.moved(placement.pose.of(model.xyz)[0])
    contrast = contrast_about(whole, resolution, placed.xyz, _MARGIN)
    held = np.zeros(len(weights), bool) if held is None else held
    levels = [] if placement.is_guess else [domain_of, piece_of]
    return Docking(placement, placed, assemble(contrast, placed, weights, levels, held), held)
