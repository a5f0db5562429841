"""The search: stretches are grown again or shifted in register, and a change stays if it clearly lowers the energy."""

from collections import Counter

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from emenda.arrays import Flags, Floats, Ints
from emenda.realspace.energy import Fit, Prior
from emenda.realspace.growing import Grower, Search
from emenda.realspace.local_fit import LocalFit
from emenda.realspace.packing import Packer
from emenda.realspace.register import likely_shifts, seams, stretches
from emenda.realspace.target import KT, Target
from emenda.structure.chemistry.amino_acids import AMINO_ACIDS, CA, O

_SHORTEST, _LONG, _LONGEST = 4, 10, 40  # residues grown at once
_SHORTEST_STUB = 3  # residues that a stretch may leave at the end of its run
_MENDED_LENGTHS = (6, 14)  # the fewest and the most residues grown at once within a stretch on trial
_WIDTH, _BANDS, _CAUTIONS = 150, (3, 6, 9), (0.6, 1.0)
_THREADINGS, _MOST_TRIES, _TRIALS_PER_FLAW = 3, 2, 3
_NOISE_MARGIN = 1.5  # times the typical residue's misfit
# In Å.
_STRAYS, _ANYWHERE = (2.0, 4.0), 100.0
_MOVED_CA, _MOVED_O, _FAR, _TOUCHING = 1.2, 1.8, 3.5, 3.0
# In kJ/mol.
_MARGIN, _WORST_TORSIONS = 2 * KT, 6 * KT
_HOPELESS, _HOPELESS_EACH = 60.0, 4.0  # a deficit that minimising on will not make up, and more for each residue
_ROUGH_FLAW, _ROUGH_EACH = 250.0, 15.0  # one that mending might, for each flaw or each residue


class Rebuilder:
    """Holds a conformation, `xyz`, and improves it. Ligands, and the residues that hold them, only bend."""

    def __init__(self, prior: Prior, target: Target, xyz: Floats, rng: np.random.Generator) -> None:
        self.xyz, self._prior, self._target, self._rng = xyz, prior, target, rng
        self._structure = structure = prior.ideal.structure
        self._packer, self._local_fit = Packer(structure, target), LocalFit(prior, target)
        self._grower = Grower(prior, target, self._packer, self._local_fit.expected, rng)
        self._backbones = structure.atoms_named(["N", "CA", "C", "O"])
        self._can_build, self._everything = _can_build(prior), np.ones(len(xyz), bool)
        self._runs = [
            run
            for row in stretches(self._can_build)
            for run in np.split(row, np.flatnonzero(~structure.linked[row[:-1]]) + 1)
            if len(run) > 1
        ]
        """The unbroken rows of residues that can be built."""
        self._run_of = {residue: run for run in self._runs for residue in run}
        self._failures = np.zeros(len(structure.residues))
        """How much has been tried in vain at each residue."""
        self._is_rebuilt = np.zeros(len(structure.residues), bool)
        self._is_on_trial = False
        self._tried: Counter[tuple[int, int, int]] = Counter()
        self._misfits = self._local_fit.misfits(xyz, np.arange(len(structure.residues)))

    def settle(self) -> None:
        """Choose every rotamer afresh, and minimise the whole."""
        xyz = self._packer.repacked(self.xyz, np.flatnonzero(self._can_build))
        self.xyz, _ = self._fit(xyz, self._everything).minimised(80)
        self._assess(self._everything)

    def regrow(self, trials: int) -> float:
        """Grow so many stretches again, mostly where the fit is poor and little has been tried. Gives the gain."""
        residues = np.array(list(self._run_of), int)
        if not len(residues):
            return 0
        return sum(self._regrow_among(residues, _SHORTEST, _LONGEST) for _ in range(trials))

    def shift_register(self) -> float:
        """Try the shifts that the side chains' density suggests. Gives the gain."""
        total, linked = 0.0, self._structure.linked
        for run in self._runs:
            costs, gain = self._placement_costs(run), 0.0
            for _ in range(_THREADINGS):
                free_ends = not linked[run[0] - 1], not linked[run[-1]]
                shifts = likely_shifts(costs, self._smooth_misfits()[run], free_ends, self._rng)
                for own in stretches(shifts != 0):
                    # Shifts whose ends are within about three residues count as the same.
                    key = run[own[0]] // 3, run[own[-1]] // 3, int(np.median(shifts[own]))
                    self._tried[key] += 1
                    if len(own) >= _SHORTEST and self._tried[key] <= _MOST_TRIES:
                        gain += self._shift(run, shifts * np.isin(np.arange(len(run)), own))
                if gain:
                    break
            total += gain
        return total

    def combine(self, other: Floats) -> None:
        """Go on from the better of this conformation and `other`, with any stretch that is better in the worse."""
        found = [self._fit(xyz, self._everything).minimised(40) for xyz in (self.xyz, other)]
        (self.xyz, _), (worse, _) = sorted(found, key=lambda each: each[1])
        self._assess(self._everything)
        for run in self._runs:
            for stretch in self._differences(worse, run):
                self._splice(worse, stretch)

    def restore_unseen(self, start: Floats) -> None:
        """Where the map shows nothing, go back to `start`: noise is no reason to change it."""
        for run in self._runs:
            for stretch in self._differences(start, run):
                if not self._local_fit.is_seen(self.xyz, start, stretch):
                    self.xyz = np.where(self._atoms_of(stretch)[:, None], start, self.xyz)

    # Growing again

    def _regrow_among(self, centres: Ints, shortest: int, longest: int) -> float:
        rng, chances = self._rng, (self._smooth_misfits() ** 2 / (1 + self._failures))[centres]
        centre = rng.choice(centres, p=chances / chances.sum())
        run, length = self._run_of[centre], round(shortest * (longest / shortest) ** rng.random())
        first = centre - rng.integers(length // 4, length - length // 4)
        last = first + length
        if first < run[0] + _SHORTEST_STUB:
            first = run[0]
        if last > run[-1] - _SHORTEST_STUB:
            last = run[-1]
        residues = np.arange(first, last + 1)
        stray = rng.choice([*_STRAYS, _ANYWHERE])
        band = _LONGEST if stray == _ANYWHERE and rng.random() < 0.5 else rng.choice(_BANDS)
        grown = self._grown(self.xyz, residues, Search(_WIDTH, band, rng.uniform(*_CAUTIONS), stray))
        self._failures[residues] += 1 / len(residues)
        return sum(self._splice(grown, stretch) for stretch in self._differences(grown, residues))

    def _differences(self, other: Floats, residues: Ints) -> list[Ints]:
        """The stretches of `residues` in which `other` differs, each with a residue on either side that does not."""
        moved = np.linalg.norm((other - self.xyz)[self._backbones[residues]], axis=-1)
        differs = ndimage.binary_dilation((moved[:, CA] > _MOVED_CA) | (moved[:, O] > _MOVED_O))
        return [residues[own] for own in stretches(differs)]

    def _grown(self, xyz: Floats, residues: Ints, search: Search) -> Floats:
        """In either direction, but toward a free end."""
        has_before, has_after = self._structure.linked[[residues[0] - 1, residues[-1]]]
        if not has_before and not has_after:
            return self._grower.grow(xyz, residues[1:], True, search)
        forward = bool(has_before and (not has_after or self._rng.random() < 0.5))
        return self._grower.grow(xyz, residues if forward else residues[::-1], forward, search)

    def _splice(self, grown: Floats, stretch: Ints) -> float:
        """Take `stretch` from `grown`, if it is better once both it and the old one are minimised. Gives the gain."""
        structure, own = self._structure, self._atoms_of(stretch)
        xyz = np.where(own[:, None], grown, self.xyz)
        if not self._local_fit.is_seen(xyz, self.xyz, stretch):
            return 0
        touched = np.concatenate(KDTree(self.xyz).query_ball_point(xyz[own], _TOUCHING)).astype(int)
        neighbours = np.unique(structure.residue_of[touched[structure.is_side_chain[touched] & ~own[touched]]])
        neighbours = neighbours[self._can_build[neighbours]]
        free = self._atoms_of(np.arange(stretch[0] - 1, stretch[-1] + 2))
        free |= self._atoms_of(neighbours) & structure.is_side_chain
        old, margin = self._fit(self.xyz, free), self._margin(stretch)
        xyz, energy = self._fit(self._packer.repacked(xyz, neighbours), free).minimised(25)
        is_bold = len(stretch) >= _LONG and np.linalg.norm((xyz - self.xyz)[own], axis=1).mean() > _FAR
        if is_bold and not self._is_on_trial and 0 < energy - old.energy < _ROUGH_EACH * len(stretch):
            return self._mend(xyz, stretch, 1 + len(stretch) // (2 * _LONG))
        if energy > old.energy + _HOPELESS + _HOPELESS_EACH * len(stretch):
            return 0
        xyz, energy = self._fit(self._packer.repacked(xyz, stretch), free).minimised(60)
        if energy > old.energy - margin:
            return 0
        self.xyz, before = old.minimised(30)
        if energy > before - margin - self._local_fit.idle_gain(xyz, self.xyz, stretch):
            return 0
        self.xyz, self._failures[stretch], self._is_rebuilt[stretch] = xyz, 0, True
        self._assess(free)
        return before - energy

    # Shifting the register

    def _placement_costs(self, run: Ints) -> Floats:
        """(n, n) For each residue of `run` on the backbone of each: of its side chain, and of φ and ψ."""
        by_name, (torsions, tables) = self._packer.costs(self.xyz, run), self._prior.ramachandran_costs(self.xyz)
        side_chains = np.array([by_name[name] for name in self._structure.residue_names[run]])
        return side_chains + np.minimum(torsions[:, run], _WORST_TORSIONS)[tables[run]]

    def _shift(self, run: Ints, shifts: Ints) -> float:
        """Move residues along the trace and mend the seams, and keep that if it is better."""
        moved, torn, xyz = run[shifts != 0], [run[seam] for seam in seams(shifts)], self.xyz.copy()
        xyz[self._backbones[run]] = xyz[self._backbones[(run + shifts).clip(run[0], run[-1])]]
        xyz = self._packer.repacked(xyz, moved)
        for seam in torn:
            xyz = self._grown(xyz, seam, Search(_WIDTH, _LONGEST, sum(_CAUTIONS) / 2, _ANYWHERE))
        changed = np.concatenate([moved, *torn])
        return self._mend(xyz, np.arange(changed.min(), changed.max() + 1), len(torn))

    def _mend(self, xyz: Floats, stretch: Ints, flaws: int) -> float:
        """Take a rough new `stretch` on trial, grow its worst places again, and keep it if it is then better."""
        old, records = self.xyz, (self._failures.copy(), self._misfits.copy(), self._is_rebuilt.copy())
        free, margin = self._atoms_of(np.arange(stretch[0] - 1, stretch[-1] + 2)), self._margin(stretch)
        self._failures[stretch], self._is_rebuilt[stretch], self._is_on_trial = 0, True, True

        def gain_from(xyz: Floats) -> float:
            self.xyz, _ = self._fit(self._packer.repacked(xyz, stretch), free).minimised(60)
            self._assess(free)
            differs = (self.xyz != old).any(axis=1)
            return self._fit(old, differs).energy - self._fit(self.xyz, differs).energy

        gain = gain_from(xyz)
        if gain > -_ROUGH_FLAW * flaws:
            for _ in range(_TRIALS_PER_FLAW * flaws):
                self._regrow_among(stretch, *_MENDED_LENGTHS)
            gain = gain_from(self.xyz)
        self._is_on_trial = False
        margin += self._local_fit.idle_gain(self.xyz, old, stretch)
        if gain > margin and self._local_fit.is_seen(self.xyz, old, stretch):
            return gain
        self.xyz = old
        self._failures, self._misfits, self._is_rebuilt = records
        return 0

    # Judging

    def _assess(self, atoms: Flags) -> None:
        residues = np.unique(self._structure.residue_of[atoms])
        self._misfits[residues] = self._local_fit.misfits(self.xyz, residues)

    def _smooth_misfits(self) -> Floats:
        return np.maximum(ndimage.gaussian_filter1d(self._misfits, 1.5), 0.1)

    def _margin(self, residues: Ints) -> float:
        """The least gain that counts. To leave the start takes more than noise could give, by the typical misfit."""
        typical = np.median(self._misfits[self._can_build])
        return _MARGIN + _NOISE_MARGIN * typical * np.sqrt(np.count_nonzero(~self._is_rebuilt[residues]))

    def _fit(self, xyz: Floats, free: Flags) -> Fit:
        return Fit(self._prior, self._target, xyz, free)

    def _atoms_of(self, residues: Ints) -> Flags:
        return np.isin(self._structure.residue_of, residues, kind="table")


def _can_build(prior: Prior) -> Flags:
    """(R,) Standard amino acids that can move, hold no metal, and are bonded only to amino acids along the chain."""
    structure = prior.ideal.structure
    is_held = np.zeros(len(structure.residues), bool)
    is_held[structure.residue_of[np.concatenate([structure.links, prior.ideal.coordination.atoms])]] = True
    is_held[structure.residue_of[~prior.can_move]] = True
    is_whole = (structure.atoms_named(["N", "CA", "C", "O"]) >= 0).all(axis=1)
    is_held |= structure.linked & ~np.roll(is_whole, -1)  # before a residue with no whole backbone, such as a cap
    is_held |= np.roll(structure.linked & ~is_whole, 1)  # and after one
    return np.isin(structure.residue_names, list(AMINO_ACIDS)) & ~is_held
