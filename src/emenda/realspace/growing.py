"""A stretch of chain grown afresh in the density that the rest of the model leaves: a beam search.

Each residue takes φ and ψ from its contour and its best rotamer, so the side chains' density decides the register.
"""

from functools import cache, partial
from typing import NamedTuple

import numpy as np

from emenda.arrays import Flags, Floats, Ints
from emenda.realspace import growing_kernels as kernels
from emenda.realspace.energy import Prior
from emenda.realspace.growing_kernels import MOST_ATOMS, NEXT_CA, STEP_ATOMS
from emenda.realspace.moves import COUNT, Moves, draw_moves, peptide_frame
from emenda.realspace.packing import Packer
from emenda.realspace.target import Target
from emenda.structure.model import Structure

_TRIED, _KEPT = 40, 4  # moves for each path
_GROUPS = 12  # no one place may hold more than its share of the paths
_CLOSING, _OUT_OF_REACH, _STRAYING = 3.0, 6.0, 6.0  # kJ/mol/Å²
_SPANS = (0.0, 3.8, 6.8)  # Å that none, one and two residues can cover
_RISE = 3.0  # Å for each further one
_SIDE_CHAIN_CLASH = 0.2  # side chains can make way
_AHEAD = 3  # residues beyond the band whose density is free
_STALE = 0.25  # Å that an atom may lie from where it was stamped
_CIS_PROLINE = "rama8000-cispro"


class Search(NamedTuple):
    width: int
    """The paths that are kept at each step."""
    band: int
    """By how many residues the register may shift."""
    caution: float
    """At 1, an atom gains nothing from density above its own, so a path is not lured by what later residues need."""
    stray: float
    """How far a Cα may lie from the old trace for free, in Å."""


class _Ends(NamedTuple):
    """The growing ends of B paths."""

    frames: Floats
    """(B, 4, 3) Of their last peptides."""
    costs: Floats
    basins: Ints


class _Paths:
    """The S steps through a stretch, of which the first is the peptide that stays, and what each path put there."""

    def __init__(self, steps: Ints, xyz: Floats, weights: Floats, width: int) -> None:
        self.steps, self.old, self.weights = steps, xyz[steps].astype(np.float32), weights.astype(np.float32)
        self.is_closed = bool(steps[-1, NEXT_CA] >= 0)
        """Whether the chain goes on after the stretch, so that the paths must meet it."""
        self.atoms = np.zeros((len(steps), width, MOST_ATOMS, 3), np.float32)
        self.parents = np.zeros((len(steps), width), int)
        self.atoms[0, 0] = self.old[0]

    def goal(self, left: int) -> Floats:
        """Where the paths must end, how far from there they may be with so many steps `left`, and the price."""
        span = _SPANS[min(left, 2)] + _RISE * max(left - 2, 0)
        price = _OUT_OF_REACH if self.is_closed else 0.0
        return np.array([*self.old[-1, NEXT_CA], span, price], np.float32)

    def detours(self, step: int, atoms: Floats, search: Search) -> Floats:
        """(K,) The price of leaving the old trace, or in the end of missing the peptide that stays."""
        left = len(self.steps) - 1 - step
        if left == 0:
            price = _CLOSING if self.is_closed else 0.0
            return price * ((atoms - self.old[-1])[:, 1:STEP_ATOMS] ** 2).sum(axis=(1, 2))
        shift = min(search.band, left // 2 + 1) if self.is_closed else search.band
        window = slice(max(step - shift, 0), step + shift + 1)
        trace = self.old[window, NEXT_CA][self.steps[window, NEXT_CA] >= 0]
        return _STRAYING * np.maximum(kernels.distances(atoms[:, NEXT_CA], trace) - search.stray, 0) ** 2

    def first(self) -> Floats:
        """(S, MOST_ATOMS, 3) The atoms of the path that ended best."""
        places = [0]
        for parents in self.parents[:0:-1]:
            places.append(parents[places[-1]])
        return self.atoms[np.arange(len(places)), places[::-1]]


class Grower:
    """For one molecule in one map."""

    def __init__(
        self, prior: Prior, target: Target, packer: Packer, expected: Floats, rng: np.random.Generator
    ) -> None:
        """`expected` is (N,): the density that each atom should have."""
        self._target, self._packer, self._rng = target, packer, rng
        self._structure = structure = prior.ideal.structure
        self._expected = expected
        self._steps = {forward: _steps(structure, packer, forward) for forward in (True, False)}
        self._tables = np.full(len(structure.residues), "rama8000-general-noGPIVpreP", object)
        self._tables[structure.residue_of[prior.backbones[:, 2]]] = np.array(prior.table_names)[prior.backbones[:, 5]]
        self._draw_moves = cache(partial(draw_moves, target=target, rng=rng))
        self._is_main_chain = ~structure.is_side_chain | (structure.atom_names == "CB")
        clashes = np.where(self._is_main_chain, 1, _SIDE_CHAIN_CLASH)
        self._scales = np.column_stack([2 * target.weight * target.atom_weights, clashes])
        self._grid, self._stamped = packer.grid.copy(), np.full((len(structure.xyz), 3), np.nan)

    def grow(self, xyz: Floats, residues: Ints, forward: bool, search: Search) -> Floats:
        """(N, 3) with `residues` built again in the order given. The first must follow on from one that stays.

        The last is drawn to the next that stays, if the chain goes on.
        """
        target, residue_of, sense = self._target, self._structure.residue_of, 1 if forward else -1
        steps, local = self._steps[forward][[residues[0] - sense, *residues]], xyz - target.origin
        steps[0, 0] = steps[0, STEP_ATOMS:] = -1
        curvatures = search.caution / (4 * target.weight * self._expected[steps])
        paths = _Paths(
            steps, local, np.stack([target.atom_weights[steps] * (steps >= 0), curvatures], -1), search.width
        )
        near, far = (3, 1) if forward else (1, 3)
        ends = _Ends(
            peptide_frame(*paths.old[0, [near, NEXT_CA, far]])[None], np.zeros(1, np.float32), np.zeros(1, int)
        )
        # Old residues stay in the way until the paths near them. So does the one to be met, which would repel them.
        leaving = np.full(len(xyz), len(steps))
        leaving[(residue_of == residues[-1] + sense) & self._is_main_chain & paths.is_closed] = len(steps) - 1
        leaving[steps[steps >= 0]] = np.nonzero(steps >= 0)[0]
        for step, residue in enumerate(residues, 1):
            if step == 1 or step + search.band + _AHEAD < len(steps):
                self._restamp(local, leaving > min(step + search.band + _AHEAD, len(steps) - 1))
            ends = self._extend(paths, ends, step, residue, forward, search)
        grown = xyz.copy()
        is_own = (steps >= 0) & np.isin(residue_of[steps], residues)
        grown[steps[is_own]] = paths.first()[is_own] + target.origin
        return grown

    def _extend(self, paths: _Paths, ends: _Ends, step: int, residue: int, forward: bool, search: Search) -> _Ends:
        """Add a residue to each path in several ways, and keep the best that are unlike one another, best first."""
        target, moves, left = self._target, self._moves_of(residue, forward), len(paths.steps) - 1 - step
        count, spare = len(ends.frames), max(search.width // len(ends.frames), 1)
        tried, kept = min(_TRIED * spare, COUNT), min(_KEPT * spare, COUNT // 8)
        firsts = self._rng.integers(COUNT - tried + 1, size=count)
        chosen, costs, prices = kernels.best_moves(
            self._grid, target.spacing, ends.frames, ends.basins, moves.geometry, moves.costs, paths.weights[step],
            firsts, tried, kept, paths.goal(left),
        )  # fmt: skip
        atoms, frames, side_chain_costs = kernels.finish_moves(
            self._grid, target.spacing, target.reach, target.weight, ends.frames, moves.geometry, chosen,
            *self._packer.libraries[self._structure.residue_names[residue]], paths.weights, paths.atoms, paths.parents,
            step,
        )  # fmt: skip
        costs = (ends.costs[:, None] + costs).ravel() + side_chain_costs
        order = np.argsort(costs + prices.ravel() + paths.detours(step, atoms, search))
        best = kernels.varied(order, atoms, search.width // (_GROUPS if left > 2 else 2), search.width)
        paths.atoms[step, : len(best)], paths.parents[step, : len(best)] = atoms[best], best // kept
        return _Ends(frames[best], costs[best], moves.basins[chosen.ravel()[best]])

    def _restamp(self, xyz: Floats, present: Flags) -> None:
        """Bring the grid up to date with the atoms that are `present`."""
        target, off = self._target, xyz - self._stamped
        same = present & (np.vecdot(off, off) < _STALE**2)
        gone, new = ~np.isnan(self._stamped[:, 0]) & ~same, present & ~same
        kernels.stamp(self._grid, self._stamped[gone], -self._scales[gone], target.reach, target.spacing)
        kernels.stamp(self._grid, xyz[new], self._scales[new], target.reach, target.spacing)
        self._stamped[gone], self._stamped[new] = np.nan, xyz[new]

    def _moves_of(self, residue: int, forward: bool) -> Moves:
        """A cis proline stays cis."""
        own, following = self._tables[[residue, (residue + 1) % len(self._tables)]]
        is_cis = own == _CIS_PROLINE, following == _CIS_PROLINE
        return self._draw_moves(own, self._structure.residue_names[residue] == "GLY", forward, is_cis)


def _steps(structure: Structure, packer: Packer, forward: bool) -> Ints:
    """(R, MOST_ATOMS) The atoms that a step through each residue places, with -1 for those that there are not."""
    n, ca, c, o, cb, oxt = structure.atoms_named(["N", "CA", "C", "O", "CB", "OXT"]).T
    if forward:
        following = np.where(structure.linked, np.roll([n, ca], -1, axis=1), [oxt, np.full_like(oxt, -1)])
        backbone = [cb, c, o, *following]
    else:
        c_before, o_before, ca_before = np.roll(np.where(structure.linked, [c, o, ca], -1), 1, axis=1)
        backbone = [cb, c_before, o_before, n, ca_before]
    steps = np.full((len(cb), MOST_ATOMS), -1)
    steps[:, :STEP_ATOMS] = np.transpose(backbone)
    for residue, atoms in packer.side_chains.items():
        steps[residue, STEP_ATOMS : STEP_ATOMS + len(atoms)] = atoms
    return steps
