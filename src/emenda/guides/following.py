"""A model follows its data step by step, for as long as that predicts the measurements that are held out."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from emenda.arrays import Flags, Floats
from emenda.observables.likelihood import Evaluator, Likelihood
from emenda.runs.progress import progress
from emenda.simulation.elastic import ElasticModel

STEPS = ((0.2, 1.0), (0.3, 0.3), (0.5, 0.1), (1.0, 0.03), (2.5, 0.015))
"""At each: what a unit of the data's loss costs, in kJ/mol, and the stiffness of the model's contacts."""
_ROUNDS, _ITERATIONS = 2, 60
_FEWEST_GROUPS, _MANY_GROUPS = 6, 60
_STANDARD_ERRORS, _WORTHWHILE = 1.5, 0.1
_MET = 1.5
"""The mean loss up to which data count as met: that of a χ² of about 3, since no forward model is exact."""
FALSE_BEYOND = 3.0
"""In errors. A measurement of a kind that has false ones is taken for false if it stays further off."""


@dataclass(frozen=True, eq=False)
class Follower:
    """A model at (N, 3) `xyz`, and the data that may bend it."""

    xyz: Floats
    body: ElasticModel
    likelihood: Likelihood

    def follow(self, rng: np.random.Generator) -> tuple[Floats, int]:
        """The (N, 3) model, and how many of `STEPS` it has taken: none, if the data give no reason to move."""
        likelihood = self.likelihood
        least, most = self._cross_validated(rng)
        xyz, steps = self._after(least, likelihood.counts), least
        # A measurement may say nothing of its neighbours, as one N-H bond's RDCs do, and yet be plainly unmet.
        further = xyz
        for step in range(least, most + 1):
            if step > least:
                further = self._step(further, step - 1, likelihood.counts)
            if self._are_met(further):
                xyz, steps = further, step
                break
        if steps and (is_false := self._false_ones(xyz)).any():
            xyz = self._after(steps, likelihood.counts * ~is_false)
        return xyz, steps

    def _cross_validated(self, rng: np.random.Generator) -> tuple[int, int]:
        """The fewest and the most steps after which held-out data are predicted about as well as after any number."""
        groups, counts = self.likelihood.groups, self.likelihood.counts
        group_count = groups.max() + 1
        if group_count < _FEWEST_GROUPS:
            return 0, len(STEPS)
        fold_count = 3 if group_count > _MANY_GROUPS else 5
        folds = (rng.permutation(group_count) % fold_count)[groups]
        held_out = np.tile(self.likelihood.at(self.xyz).losses, (len(STEPS) + 1, 1))
        with progress("Cross-validating the data", fold_count * len(STEPS)) as bar:
            for fold in range(fold_count):
                xyz, is_held_out = self.xyz, folds == fold
                for step in range(len(STEPS)):
                    xyz = self._step(xyz, step, counts * ~is_held_out)
                    held_out[step + 1, is_held_out] = self.likelihood.at(xyz).losses[is_held_out]
                    bar.advance()
        losses = [np.bincount(groups, counts * each) for each in held_out]
        best = min(losses, key=np.sum)
        fair = [steps for steps, each in enumerate(losses) if not _is_clearly_worse(each, best)]
        return fair[0], fair[-1]

    def _after(self, steps: int, weights: Floats) -> Floats:
        xyz = self.xyz
        for step in range(steps):
            xyz = self._step(xyz, step, weights)
        return xyz

    def _step(self, xyz: Floats, step: int, weights: Floats) -> Floats:
        cost, stiffness = STEPS[step]
        for _ in range(_ROUNDS):  # labels and the hydration layer are placed anew for each
            term = partial(_energy, self.likelihood.near(xyz, cost * weights), cost * weights)
            xyz = self.body.bent(xyz, term, stiffness, _ITERATIONS)
        return xyz

    def _are_met(self, xyz: Floats) -> bool:
        """Those of a kind that has false ones need not be: only the others can vouch for them."""
        counts = self.likelihood.counts * ~self.likelihood.may_be_false
        return bool(counts @ self.likelihood.at(xyz).losses <= _MET * counts.sum())

    def _false_ones(self, xyz: Floats) -> Flags:
        return self.likelihood.may_be_false & (np.abs(self.likelihood.at(xyz).deviations) > FALSE_BEYOND)


def _energy(evaluate: Evaluator, weights: Floats, xyz: Floats, gradient: Floats) -> float:
    found = evaluate(xyz)
    gradient += found.gradient
    return float(weights @ found.losses)


def _is_clearly_worse(losses: Floats, best: Floats) -> bool:
    """By more than chance, as judged over the groups of measurements, and by more than a little."""
    excess = losses - best
    by_chance = _STANDARD_ERRORS * np.sqrt(len(excess)) * excess.std()
    return bool(excess.sum() > max(by_chance, _WORTHWHILE * best.sum(), 1.0))
