"""From a docked model to one that fits its map."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from emenda.arrays import Floats
from emenda.cryoem.maps import DensityMap
from emenda.realspace.energy import Fit, Prior
from emenda.realspace.rebuilding import Rebuilder
from emenda.realspace.target import KT, Target
from emenda.restraints.terms import Terms
from emenda.structure.geometry.vectors import measure
from emenda.structure.model import Structure

MOST_ROUNDS = 12
WORST_FOR_REBUILDING = 5.0
"""In Å. A coarser map shows neither side chains nor the path of a loop."""

_BLURRED = (10.0, 6.5)  # Å; blurred maps pull from further away
_NETWORK_REACH, _NETWORK_WIDTH, _NETWORK_DEPTH = 7.0, 1.0, 1.0 * KT
_KNOTS = ("CA", "O", "CB", "CG", "CG1", "CZ")
_ITERATIONS = 250
_TRIALS, _LEAST_TRIALS = 0.3, 40  # in a round: for each residue, and in all
_QUIET_GAIN, _PATIENCE = 0.3, 2  # kJ/mol for each residue, and rounds


@dataclass(frozen=True, eq=False)
class Fitter:
    """Each method takes and gives (N, 3) conformations of `start`, in the frame of the map."""

    prior: Prior
    start: Structure
    density: DensityMap
    weight: float = 1.0
    """Scales the map's pull."""

    def elastic(self, xyz: Floats) -> Floats:
        """Drawn into ever sharper density."""
        for resolution in _BLURRED:
            if resolution > self.density.resolution:
                xyz = self._minimised(self._target(xyz, resolution), xyz)
        return self.polished(xyz)

    def rebuilt(self, xyz: Floats, rng: np.random.Generator, after_round: Callable[[], object]) -> Floats:
        """With new rotamers, loops and register wherever those fit better, until that gains little."""
        rebuilder = Rebuilder(self.prior, self._target(xyz, self.density.resolution), xyz, rng)
        count, quiet = len(self.start.amino_acids), 0
        rebuilder.settle()
        for _ in range(MOST_ROUNDS):
            rebuilder.settle()
            gain = rebuilder.regrow(max(round(_TRIALS * count), _LEAST_TRIALS)) + rebuilder.shift_register()
            after_round()
            quiet = quiet + 1 if gain < _QUIET_GAIN * count else 0
            if quiet == _PATIENCE:
                break
        rebuilder.settle()
        return rebuilder.xyz

    def polished(self, xyz: Floats) -> Floats:
        """Minimised in the map itself."""
        return self._minimised(self._target(xyz, self.density.resolution), xyz)

    def _target(self, xyz: Floats, resolution: float) -> Target:
        return Target.of(self.density, self.start.moved(xyz), resolution, self.weight)

    def _minimised(self, target: Target, xyz: Floats) -> Floats:
        return Fit(self.prior, target, xyz, self.prior.can_move, self._network).minimised(_ITERATIONS)[0]

    @cached_property
    def _network(self) -> Terms:
        """Springs that keep the start's own distances, and give way where the map clearly says otherwise."""
        start = self.start
        knots = np.flatnonzero(~start.is_protein | np.isin(start.atom_names, _KNOTS))
        pairs = knots[KDTree(start.xyz[knots]).query_pairs(_NETWORK_REACH, output_type="ndarray")]
        return Terms.of(pairs, measure(start.xyz, pairs), _NETWORK_DEPTH, _NETWORK_WIDTH)
