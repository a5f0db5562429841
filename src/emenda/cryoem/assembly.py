"""The domains of a placed model, each moved to its own density.

Those that fit stay. Each of the others, nearest first, is turned about its hinge and searched for within reach of it,
in the density that is still free. It moves only if it then fits clearly better.
"""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.spatial import KDTree

from emenda.arrays import Flags, Floats, Ints
from emenda.cryoem.hinges import Tethers, joints, tethers
from emenda.cryoem.rigid import Body, Contrast, Poses, even_rotations
from emenda.cryoem.search import improve, scan
from emenda.structure.geometry.vectors import lengths, superposed
from emenda.structure.model import Structure

# As shares of the score of the part that fits best.
_FITS, _LEAST_GAIN, _LEAST_SCORE = 0.75, 0.12, 0.4
_COST_OF_MOVING, _LEAST_COST_OF_TEARING = 0.002, 0.01  # for each Å
_GREATEST_COST = 0.3
# In standard deviations of a part's score in wrong poses: a small part in a blurred map needs more.
_SURE_GAIN, _SURE_LEAD = 1.5, 1.2
_TIED, _FEWEST_ATOMS_TIED = 0.9, 500  # of the best score
_ATOMS_TORN_OUT = 7  # of their density, for each Å by which the chain is too short
_SMALL_MOVE = 4.0  # Å, as RMSD
_HINGE_ORIENTATIONS = 500
_FEWEST_ATOMS_SCANNED = 300
_FURTHEST = 60.0  # Å that a part's core is looked for from where it is held
_OVERLAP, _MOST_OVERLAPPING = 2.0, 0.04  # Å, and the share of a part's atoms


@dataclass(frozen=True, eq=False)
class Assembly:
    xyz: Floats
    """(N, 3) The chain is torn where it passes between groups."""
    group_of: Ints
    """(R,) Residues that moved as one body share a number. That of those which stayed is 0."""
    is_anchored: Flags
    """(R,) Whether each lies in density."""


def assemble(contrast: Contrast, structure: Structure, weights: Floats, levels: list[Ints], held: Flags) -> Assembly:
    """`levels` are (R,) labels of parts, the larger first. (N,) `weights` are a `Body`'s, and `held` atoms stay."""
    count = len(structure.residues)
    assembly = Assembly(structure.xyz, np.zeros(count, int), np.ones(count, bool))
    for part_of in levels:
        assembly = _Assembler(contrast, structure, weights, part_of, assembly).run(held)
    return assembly


class _Assembler:
    """For one level of parts."""

    def __init__(
        self, contrast: Contrast, structure: Structure, weights: Floats, part_of: Ints, start: Assembly
    ) -> None:
        self.contrast, self.structure, self.weights, self.part_of = contrast, structure, weights, part_of
        self.start, self.xyz, self.group_of = start.xyz, start.xyz.copy(), start.group_of.copy()
        self.atoms = [np.flatnonzero(part_of[structure.residue_of] == part) for part in range(part_of.max() + 1)]
        scores = np.array([contrast.scores(self._body(part), Poses.unmoved())[0] for part in range(len(self.atoms))])
        anchor = int(np.argmax(scores * np.sqrt([weights[atoms].sum() for atoms in self.atoms])))
        self.standard = max(scores[anchor], 1e-3)
        """The score of the part that fits best, by which the others are measured."""
        self.middle = self._body(anchor).centre
        self.is_placed = scores >= min(_FITS * self.standard, scores[anchor])

    def run(self, held: Flags) -> Assembly:
        self.is_placed[self.part_of[self.structure.residue_of[held]]] = True
        ties, is_tried = self._ties(), self.is_placed.copy()
        while not is_tried.all():
            # A part that is tied to one that was placed comes before one that is tied to a lost one.
            pulls = np.where(is_tried[:, None] & ~is_tried, ties * (0.01 + self.is_placed[:, None]), -1)
            host, part = map(int, np.unravel_index(pulls.argmax(), pulls.shape))
            self._carry(part, host)
            self.is_placed[part], is_tried[part] = self._fit(part), True
        is_anchored = self._anchored()
        for lost in np.flatnonzero(~self.is_placed).tolist():
            self._step_aside(lost)
            self.is_placed[lost] = True
        return Assembly(self.xyz, self.group_of, is_anchored)

    def _body(self, part: int) -> Body:
        return Body(self.xyz, self.weights).where(self.atoms[part]).thinned(3000)

    def _placed_atoms(self) -> Floats:
        return self.xyz[self.is_placed[self.part_of[self.structure.residue_of]]]

    def _anchored(self) -> Flags:
        """(R,) The residues that, with those beside them in the chain, lie in density."""
        residue_of = self.structure.residue_of
        scores = np.bincount(residue_of, self.contrast.fine.at(self.xyz)) / np.bincount(residue_of)
        # A part that is not yet placed may cross another's density by chance.
        least = self.standard * np.where(self.is_placed[self.part_of], _LEAST_SCORE, _FITS)
        return uniform_filter1d(scores, 7) > least

    def _ties(self) -> Floats:
        """Between each two parts: their contacts, and far more for each time that the chain passes between them."""
        ties = np.full((len(self.atoms),) * 2, 1e-3)
        touching = KDTree(self.xyz).query_pairs(4.5, output_type="ndarray")
        np.add.at(ties, tuple(self.part_of[self.structure.residue_of[touching]].T), 1)
        before = joints(self.structure, self.part_of)
        np.add.at(ties, (self.part_of[before], self.part_of[before + 1]), 1000)
        return ties + ties.T

    def _carry(self, part: int, host: int) -> None:
        """Move a part as its host has moved, unless it lies in density as it is."""
        own, theirs = self.atoms[part], self.atoms[host]
        if np.array_equal(self.start[theirs], self.xyz[theirs]):
            return
        carried = superposed(self.start, self.xyz, theirs)[own]
        here, there = (self.contrast.fine.at(xyz).mean() for xyz in (self.xyz[own], carried))
        if here < max(there, _LEAST_SCORE * self.standard / 2):
            self.xyz[own] = carried
            self.group_of[self.part_of == part] = self.group_of[self.part_of == host][0]

    def _tethers(self, part: int) -> Tethers:
        return tethers(self.structure, self.xyz, self.part_of == part, self._anchored())

    def _costs(self, body: Body, held_by: Tethers, poses: Poses) -> Floats:
        moves = poses.moves(body.thinned(20).xyz)
        return self.standard * (_cost_of_tearing(body) * held_by.tearing(poses) + _COST_OF_MOVING * moves)

    def _reach(self, body: Body, held_by: Tethers) -> tuple[Floats, float]:
        """The centre and radius of a ball in which its core must lie."""
        if not len(held_by.slack):
            placed = self._placed_atoms()
            return placed.mean(axis=0), float(np.ptp(placed, axis=0).max() / 2 + _FURTHEST / 2)
        radii = lengths(held_by.ends - body.centre) + held_by.slack + _GREATEST_COST / _cost_of_tearing(body)
        return held_by.anchors[radii.argmin()], float(min(radii.min(), _FURTHEST))

    def _fit(self, part: int) -> bool:
        """Move a part to its density. Gives whether it then lies in some."""
        body, held_by = self._body(part), self._tethers(part)
        ball, extent = self._reach(body, held_by), float(np.quantile(lengths(body.xyz - body.centre), 0.95))
        free = self.contrast.cropped(np.array([ball[0], body.centre]), ball[1] + extent).without(self._placed_atoms())
        noise = self.contrast.scores(body, Poses.about(body.centre, even_rotations(100), self.middle)).std()

        def costs(poses: Poses) -> Floats:
            return self._costs(body, held_by, poses)

        pose = Poses.unmoved()
        score = before = (free.scores(body, pose) - costs(pose))[0]
        nearest, scores = free.nearest(body, pose)
        if nearest.moves(body.xyz)[0] < _SMALL_MOVE:
            pose, score = nearest, (scores - costs(nearest))[0]
        if score < _FITS * self.standard:
            rough = nearest.joined(_turns(body, held_by))
            if len(body.xyz) >= _FEWEST_ATOMS_SCANNED or not len(held_by.slack):
                rough = rough.joined(scan(free, body, ball))
            best, best_score, rival = _best_and_rival(body, *improve(free, body, rough, costs))
            if best_score >= max(score, rival) + _SURE_LEAD * noise:
                pose, score = best, best_score
        if score >= max(before + max(_LEAST_GAIN * self.standard, _SURE_GAIN * noise), _LEAST_SCORE * self.standard):
            self._move(part, pose)
            return True
        return bool(before >= _LEAST_SCORE * self.standard)

    def _step_aside(self, part: int) -> None:
        """A part that has no density of its own moves, as little as it can, only if others have taken its room."""
        body, held_by, others = self._body(part), self._tethers(part), KDTree(self._placed_atoms())

        def overlaps(poses: Poses) -> Floats:
            gaps, _ = others.query(poses.of(body.thinned(200).xyz), distance_upper_bound=_OVERLAP)
            return (gaps < _OVERLAP).mean(axis=1)

        if overlaps(Poses.unmoved())[0] > _MOST_OVERLAPPING:
            turns = _turns(body, held_by)
            poses = Poses.unmoved().joined(turns.where(~turns.is_mirrored))
            best = int(np.argmin(overlaps(poses) + self._costs(body, held_by, poses) / self.standard))
            if best > 0:  # the first pose is to stay
                self._move(part, poses.where([best]))

    def _move(self, part: int, pose: Poses) -> None:
        self.xyz[self.atoms[part]] = pose.of(self.xyz[self.atoms[part]])[0]
        self.group_of[self.part_of == part] = self.group_of.max() + 1


def _cost_of_tearing(body: Body) -> float:
    """For each Å. A large body that fits is worth more than the few residues that it pulls on."""
    return max(_ATOMS_TORN_OUT / len(body.xyz), _LEAST_COST_OF_TEARING)


def _turns(body: Body, held_by: Tethers) -> Poses:
    """Every way round, in both hands: about where it is held most tightly, or else about its centre."""
    pivot = np.average(held_by.ends, axis=0, weights=held_by.slack**-2) if len(held_by.slack) else body.centre
    rotations = even_rotations(_HINGE_ORIENTATIONS)
    return Poses.about(pivot, np.concatenate([rotations, -rotations]))


def _best_and_rival(body: Body, poses: Poses, scores: Floats) -> tuple[Poses, float, float]:
    """Of poses that come best first: the best of the body's own hand, its score, and the best score elsewhere.

    A helix fits any helix, so all other poses are rivals. Only a large body that is tied has met a copy of itself.
    """
    best, landmarks = int(np.argmax(~poses.is_mirrored)), poses.of(body.thinned(20).xyz)
    is_rival = lengths(landmarks - landmarks[best]).mean(axis=1) > _SMALL_MOVE
    if len(body.xyz) >= _FEWEST_ATOMS_TIED:
        is_rival &= scores < _TIED * scores[best]
    return poses.where([best]), float(scores[best]), float(scores[poses.is_mirrored | is_rival].max(initial=0))
