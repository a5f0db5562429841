"""A model follows its data step by step, for as long as that predicts the measurements that are held out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np

from emenda.arrays import Flags, Floats
from emenda.guides.peptides import flipped_peptides
from emenda.guides.side_chains import turned_side_chains
from emenda.observables.likelihood import Evaluator, Likelihood
from emenda.runs.progress import progress
from emenda.simulation.elastic import ElasticModel
from emenda.simulation.relaxation import Relaxer


class Step(NamedTuple):
    cost: float
    """Of a unit of the data's loss, in kJ/mol."""
    stiffness: float
    """Of the model's contacts."""
    hardness: float = 1.0
    """Of its atoms."""


STEPS = (Step(0.2, 1.0), Step(0.3, 0.3), Step(0.5, 0.1), Step(1.0, 0.03), Step(2.5, 0.015))
_UNTANGLING = (Step(2.5, 0.015, hardness=0.005), Step(1.0, 0.03, hardness=0.1))
_DENSE = 10
"""The mentions of each residue, on average, from which data can hold a model whose atoms are soft."""
_GENTLE_STEPS = 2
"""The first of `STEPS`, which are taken even for data that no step can meet."""
_ROUNDS, _ITERATIONS = 2, 60
_SETTLINGS = 2
_FEWEST_GROUPS, _MANY_GROUPS = 6, 12  # of measurements: to cross-validate at all, and for three folds to do
_STANDARD_ERRORS, _WORTHWHILE = 1.5, 0.1
_MET = 1.0
"""The mean loss up to which data count as met: that of a χ² of about 2, since no forward model is exact."""


class Followed(NamedTuple):
    xyz: Floats
    """(N, 3)"""
    steps: int
    """How many of `STEPS` it has taken."""
    turned: int
    """How many side chains have another rotamer."""
    is_met: bool
    """Whether it now agrees with the data."""


@dataclass(frozen=True, eq=False)
class Follower:
    """Moves conformations of the structure that `relax` is for. Only the (N,) atoms that are `free` move."""

    likelihood: Likelihood
    relax: Relaxer
    free: Flags
    tether: float = 0.0
    """With which each atom is tied to where it starts, in kJ/mol/Å²."""

    def follow(self, start: Floats, rng: np.random.Generator) -> Followed | None:
        """From a relaxed (N, 3) `start`. None, if the data give no reason to move it."""
        if self.likelihood.agrees(start):
            return None
        weights = self.likelihood.counts
        xyz, steps = self._moved_enough(start, rng)
        if not steps:
            return self._with_side_chains_alone(start)
        if (is_false := self.likelihood.false_ones(xyz)).any():
            weights = weights * ~is_false
            xyz = self._after(STEPS[:steps], weights, start)
        followed = self._settled(xyz, steps, weights)
        if steps <= _GENTLE_STEPS or self.likelihood.at_residues.sum(axis=1).mean() < _DENSE:
            return followed
        # A model that was far off may have side chains on the wrong side of each other.
        untangled = self._settled(self._after(_UNTANGLING, weights, followed.xyz), steps, weights)
        is_better = self._is_better(untangled.xyz, followed.xyz)
        return untangled._replace(turned=max(untangled.turned, followed.turned)) if is_better else followed

    def relaxed(self, xyz: Floats) -> Floats:
        """A backbone that is tethered is held firmly here too."""
        return self.relax(xyz, self.tether > 0, ~self.free)

    def _moved_enough(self, start: Floats, rng: np.random.Generator) -> tuple[Floats, int]:
        """The model after the steps that cross-validation calls for, and their number.

        A measurement may say nothing of its neighbours, as one N-H bond's RDCs do, and yet be plainly unmet. Then
        more steps are taken, if they meet it. Data that no step can meet get only the gentle ones.
        """
        least, most = self._cross_validated(start, rng)
        path = []
        for xyz in islice(self._path(start, self.likelihood.counts), max(most, _GENTLE_STEPS) + 1):
            path.append(xyz)
            if len(path) > least and self._are_met(xyz):
                return xyz, len(path) - 1
        steps = max(least, _GENTLE_STEPS)
        return path[steps], steps

    def _cross_validated(self, start: Floats, rng: np.random.Generator) -> tuple[int, int]:
        """The fewest and the most steps after which held-out data are predicted about as well as after any number."""
        likelihood, groups, counts = self.likelihood, self.likelihood.groups, self.likelihood.counts
        group_count = groups.max() + 1
        if group_count < _FEWEST_GROUPS:
            return 0, len(STEPS)
        fold_count = 3 if group_count > _MANY_GROUPS else 5
        folds = (rng.permutation(group_count) % fold_count)[groups]
        held_out = np.empty((len(STEPS) + 1, len(groups)))
        with progress("Cross-validating the data", fold_count * len(held_out)) as bar:
            for fold in range(fold_count):
                for steps, xyz in enumerate(self._path(start, counts * (folds != fold))):
                    held_out[steps, folds == fold] = likelihood.at(xyz).losses[folds == fold]
                    bar.advance()
        losses = np.array([np.bincount(groups, counts * each) for each in held_out])
        best = losses[losses.sum(axis=1).argmin()]
        fair = [steps for steps, each in enumerate(losses) if not _is_clearly_worse(each, best)]
        return fair[0], fair[-1]

    def _path(self, xyz: Floats, weights: Floats, steps: Sequence[Step] = STEPS) -> Iterator[Floats]:
        """`xyz`, and then the model after each step, with a weight for each measurement."""
        yield xyz
        body = ElasticModel(self.relax.ideal, xyz, self.free, self.tether)
        for cost, stiffness, hardness in steps:
            for _ in range(_ROUNDS):  # labels and the hydration layer are placed anew for each
                term = partial(_energy, self.likelihood.near(xyz, cost * weights), cost * weights)
                xyz = body.bent(xyz, term, stiffness, _ITERATIONS, hardness)
            yield xyz

    def _after(self, steps: Sequence[Step], weights: Floats, xyz: Floats) -> Floats:
        return [*self._path(xyz, weights, steps)][-1]

    def _settled(self, xyz: Floats, steps: int, weights: Floats) -> Followed:
        """The way to `xyz` has strained the model, and may have trapped peptides and side chains."""
        structure, turned = self.relax.ideal.structure, set[int]()
        fit = partial(self._after, STEPS[1:2], weights)
        for _ in range(_SETTLINGS):
            xyz = flipped_peptides(structure.moved(xyz), self.likelihood, self.free, fit)
            xyz, residues = turned_side_chains(structure.moved(xyz), self.likelihood, self.free)
            xyz = self._after(STEPS[: min(steps, _GENTLE_STEPS)], weights, self.relaxed(xyz))
            turned.update(residues)
        return Followed(xyz, steps, len(turned), self._are_met(xyz))

    def _is_better(self, xyz: Floats, other: Floats) -> bool:
        loss, other_loss = (self.likelihood.counts @ self.likelihood.at(each).losses for each in (xyz, other))
        return bool((1 + _WORTHWHILE) * loss < other_loss)

    def _with_side_chains_alone(self, start: Floats) -> Followed | None:
        xyz, residues = turned_side_chains(self.relax.ideal.structure.moved(start), self.likelihood, self.free)
        if not residues:
            return None
        xyz = self.relaxed(xyz)
        return Followed(xyz, 0, len(residues), self._are_met(xyz)) if self._is_better(xyz, start) else None

    def _are_met(self, xyz: Floats) -> bool:
        """Those of a kind that has false ones need not be: only the others can vouch for them."""
        counts = self.likelihood.counts * ~self.likelihood.may_be_false
        return bool(counts @ self.likelihood.at(xyz).losses <= _MET * counts.sum())


def _energy(evaluate: Evaluator, weights: Floats, xyz: Floats, gradient: Floats) -> float:
    found = evaluate(xyz)
    gradient += found.gradient
    return float(weights @ found.losses)


def _is_clearly_worse(losses: Floats, best: Floats) -> bool:
    """By more than chance, as judged over the groups of measurements, and by more than a little."""
    excess = losses - best
    by_chance = _STANDARD_ERRORS * np.sqrt(len(excess)) * excess.std()
    return bool(excess.sum() > max(by_chance, _WORTHWHILE * best.sum(), 1.0))
