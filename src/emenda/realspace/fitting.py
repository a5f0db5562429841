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
from emenda.selection.differences import differing_residues
from emenda.structure.geometry.vectors import measure
from emenda.structure.model import Structure

WORST_FOR_REBUILDING = 5.0
"""In Å. A coarser map shows neither side chains nor the path of a loop."""

_BLURRED, _SHARPENING = (7.5, 4.0), 1.3  # Å, and the least step; blurred maps pull from further away
_FINEST_SEARCH = 3.2  # Å; in a sharper map, a chain that is grown by coarse steps would miss the peaks
_NETWORK_REACH, _NETWORK_WIDTH, _NETWORK_DEPTH = 7.0, 1.0, 1.0 * KT
_NETWORK_ATOMS = ("CA", "O", "CB", "CG", "CG1", "CZ")
_ITERATIONS = 250
_TRIALS_EACH, _TRIALS = 0.3, (40, 600)  # in a round: for each residue, and the limits in all
_EFFORT, _ROUNDS = 1300, (8, 24)  # trials, and the limits on rounds
_QUIET_GAIN, _PATIENCE = 0.4, 2  # kJ/mol for each residue, and rounds


@dataclass(frozen=True, eq=False)
class Fitter:
    """Each method takes and gives (N, 3) conformations of `start`, in the frame of the map."""

    prior: Prior
    start: Structure
    density: DensityMap
    weight: float = 1.0
    """Scales the map's pull."""

    def elastic(self, xyz: Floats) -> Floats:
        """Drawn into ever sharper density; but blurred density can lead astray, so the sharp gets a try by itself."""
        drawn = xyz
        for resolution in _BLURRED:
            if resolution > _SHARPENING * self.density.resolution:
                drawn, _ = self._minimised(self._target(drawn, resolution), drawn)
        target = self._target(drawn, self.density.resolution)
        return min((self._minimised(target, each) for each in (xyz, drawn)), key=lambda found: found[1])[0]

    def rebuilt(self, xyz: Floats, rng: np.random.Generator, after_round: Callable[[], object]) -> Floats:
        """With new rotamers, loops and register wherever those fit better.

        A search can be trapped, so it is repeated until it ends where the best so far did, or the rounds are spent.
        """
        best, rounds, count = xyz, self.most_rounds, len(self.start.amino_acids)
        while rounds > 0:
            target = self._target(best, max(self.density.resolution, _FINEST_SEARCH))
            rebuilder = Rebuilder(self.prior, target, xyz, rng)
            rebuilder.settle()
            quiet = 0
            while rounds > 0 and quiet < _PATIENCE:
                rebuilder.settle()
                gain = rebuilder.regrow(self._trials) + rebuilder.shift_register()
                rounds -= 1
                quiet = quiet + 1 if gain <= _QUIET_GAIN * count else 0
                after_round()
            rebuilder.restore_unseen(xyz)
            is_settled = not differing_residues(self.start, rebuilder.xyz, best).any()
            if best is not xyz:
                rebuilder.combine(best)
                rebuilder.settle()
                rebuilder.restore_unseen(xyz)
            best = rebuilder.xyz
            if is_settled:
                break
        return best

    @property
    def most_rounds(self) -> int:
        """A small protein is given more."""
        return int(np.clip(_EFFORT // self._trials, *_ROUNDS))

    @property
    def _trials(self) -> int:
        return int(np.clip(_TRIALS_EACH * len(self.start.amino_acids), *_TRIALS))

    def polished(self, xyz: Floats) -> Floats:
        """Minimised in the map itself."""
        return self._minimised(self._target(xyz, self.density.resolution), xyz)[0]

    def _target(self, xyz: Floats, resolution: float) -> Target:
        return Target.of(self.density, self.start.moved(xyz), resolution, self.weight)

    def _minimised(self, target: Target, xyz: Floats) -> tuple[Floats, float]:
        return Fit(self.prior, target, xyz, self.prior.can_move, self._network).minimised(_ITERATIONS)

    @cached_property
    def _network(self) -> Terms:
        """Springs that keep the start's own distances, and give way where the map clearly says otherwise."""
        start = self.start
        atoms = np.flatnonzero(~start.is_protein | np.isin(start.atom_names, _NETWORK_ATOMS))
        pairs = atoms[KDTree(start.xyz[atoms]).query_pairs(_NETWORK_REACH, output_type="ndarray")]
        return Terms.of(pairs, measure(start.xyz, pairs), _NETWORK_DEPTH, _NETWORK_WIDTH)
