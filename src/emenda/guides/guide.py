"""What a refinement asks of an experiment, and of all its experiments together."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import openmm

from emenda.arrays import Floats, Ints
from emenda.results.maps import MapFit
from emenda.results.refinement import DataFit
from emenda.scoring.potential import Potential
from emenda.selection.blind import Candidate
from emenda.simulation.pulling import Pull
from emenda.simulation.relaxation import Relaxer
from emenda.structure.model import Structure


class Guide(ABC):
    """One experiment. Coordinates are in Å, for the N atoms of the repaired start."""

    moves_averages = False
    """Whether it also moves the best average of frames in water, whose detail is blurred."""

    @property
    def notes(self) -> Sequence[str]:
        """What the user should know of how it was read and used."""
        return ()

    @abstractmethod
    def move(self, model: Structure, relax: Relaxer, rng: np.random.Generator) -> list[Candidate]:
        """Candidates that agree with it better than `model` does, best first; none, to leave it alone."""

    def misfits(self, start: Structure, members: Floats) -> Floats:
        """(M,) The log odds that it gives against each of (M, N, 3) members, which are NaN where they lack atoms."""
        return np.zeros(len(members))

    def fits(self, before: Floats, after: Floats) -> Sequence[MapFit | DataFit]:
        """How well two (N, 3) conformations agree with it."""
        return []

    def confidence(self, model: Structure, prior: Floats | None) -> Floats | None:
        """(R,) How far to trust each residue, 0-100, given also what was known without it."""
        return prior

    def water_forces(self, model: Structure, particles: Ints, shift: Floats) -> list[openmm.Force]:
        """Forces on the (N,) `particles` that are the atoms of `model`, which lies `shift` away in its box."""
        return []

    def pull(self, model: Structure) -> Pull | None:
        """Any forces in water that only it can compute, for a run that begins from `model`."""
        return None

    def scores(self, reference: Structure, frames: Floats) -> Floats:
        """(F,) What it adds to the potential of (F, N, 3) frames, in kT."""
        return np.zeros(len(frames))

    def weights(self, frames: Floats) -> Floats | None:
        """(F,) The weights that make (F, N, 3) frames agree with it as an ensemble, if it speaks of ensembles."""
        return None

    def place(self, xyz: Floats) -> Floats:
        """(N, 3) moved as a rigid body to where it says that the molecule lies."""
        return xyz


@dataclass(frozen=True, eq=False)
class Guidance:
    """The statistical potential and any guides, acting together. The native is never among them.

    A method with the name of one of `Guide`'s combines the guides' answers to that.
    """

    potential: Potential
    guides: tuple[Guide, ...] = ()

    @property
    def notes(self) -> list[str]:
        return [line for guide in self.guides for line in guide.notes]

    def follow(self, start: Structure, candidates: list[Candidate], relax: Relaxer, seed: int) -> list[Candidate]:
        """Each guide in turn moves the best candidate so far. With no guides, the candidates stay as they are."""
        rng = np.random.default_rng(seed)
        for guide in self.guides:
            moved = guide.move(start.moved(candidates[0].xyz), relax, rng)
            candidates = [replace(each, is_fitted=True) for each in moved] or candidates
        return candidates

    def for_averages(self) -> Self:
        """With only the guides that move an average of frames."""
        return replace(self, guides=tuple(guide for guide in self.guides if guide.moves_averages))

    def misfits(self, start: Structure, members: Floats) -> Floats:
        return sum((guide.misfits(start, members) for guide in self.guides), np.zeros(len(members)))

    def fits(self, before: Floats, after: Floats) -> list[MapFit | DataFit]:
        return [fit for guide in self.guides for fit in guide.fits(before, after)]

    def confidence(self, model: Structure, prior: Floats | None) -> Floats | None:
        for guide in self.guides:
            prior = guide.confidence(model, prior)
        return prior

    def pull(self, model: Structure) -> Pull | None:
        """Only the data have one."""
        return next((pull for guide in self.guides if (pull := guide.pull(model))), None)

    def scores(self, reference: Structure, frames: Floats) -> Floats:
        """(F,) Lower is better."""
        potential = self.potential.score_frames(reference, frames)
        return potential + sum(guide.scores(reference, frames) for guide in self.guides)

    def weights(self, frames: Floats) -> Floats | None:
        found = [weights for guide in self.guides if (weights := guide.weights(frames)) is not None]
        return np.prod(found, axis=0) if found else None

    def place(self, xyz: Floats) -> Floats:
        for guide in self.guides:
            xyz = guide.place(xyz)
        return xyz
