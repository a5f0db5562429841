"""The domains of a placed model, each moved to its own density.

Those that fit stay. Each of the others, nearest first, is turned about its hinge and searched for within reach of it,
in the density that is still free. It moves only if it then fits clearly better.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from emenda.arrays import Flags, Floats, Ints
from emenda.cryoem.rigid import Body, Contrast, Poses, even_rotations
from emenda.cryoem.search import improve, scan
from emenda.structure.geometry.vectors import lengths, superposed
from emenda.structure.model import Structure

# As shares of the score of the part that fits best.
_FITS, _LEAST_GAIN, _LEAST_SCORE = 0.75, 0.12, 0.4
_COST_OF_TEARING, _COST_OF_MOVING = 0.04, 0.002  # for each Å
# In standard deviations of a part's score in wrong orientations: a small part in a blurred map needs more.
_SURE_GAIN, _SURE_LEAD = 2.0, 1.0
_TIED = 0.93  # of the best score
_SMALL_MOVE = 4.0  # Å, as RMSD
_HINGE_PLAY, _PLAY_OF_A_LOOSE_RESIDUE = 7.0, 2.5  # Å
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


def assemble(contrast: Contrast, structure: Structure, weights: Floats, levels: list[Ints], held: Flags) -> Assembly:
    """`levels` are (R,) labels of parts, the larger first. (N,) `weights` are a `Body`'s, and `held` atoms stay."""
    assembly = Assembly(structure.xyz, np.zeros(len(structure.residues), int))
    play = _play(structure, weights)
    for part_of in levels:
        assembly = _Assembler(contrast, structure, weights, play, part_of, assembly).run(held)
    return assembly


def closed(structure: Structure, assembly: Assembly, held: Flags) -> tuple[Floats, Flags]:
    """(N, 3) with each tear shared among the residues about it, and (N,) the atoms of those, which need mending."""
    xyz, shifted = assembly.xyz.copy(), np.zeros(len(assembly.xyz), bool)
    heads, tails = structure.backbone_ends
    segment = np.r_[0, np.cumsum(~structure.linked[:-1])]
    is_free = np.bincount(structure.residue_of, held) == 0
    for before in _joints(structure, assembly.group_of):
        bond = xyz[heads[before + 1]] - xyz[tails[before]]
        gap = bond * (1 - 1.4 / np.maximum(lengths(bond), 1.4))
        distance = np.arange(len(segment)) - before - 0.5
        shares = np.maximum(1 - np.abs(distance) / (2.5 + np.linalg.norm(gap) / 2), 0)
        shares *= (segment == segment[before]) & is_free
        shifts = -np.sign(distance) * shares / max(shares[before] + shares[before + 1], 1e-9)
        xyz += shifts[structure.residue_of, None] * gap
        shifted |= shares[structure.residue_of] > 0
    return xyz, shifted


class _Assembler:
    """For one level of parts."""

    def __init__(
        self, contrast: Contrast, structure: Structure, weights: Floats, play: Floats, part_of: Ints, start: Assembly
    ) -> None:
        self.contrast, self.structure, self.weights, self.play = contrast, structure, weights, play
        self.part_of, self.start = part_of, start.xyz
        self.xyz, self.group_of = start.xyz.copy(), start.group_of.copy()
        self.atoms = [np.flatnonzero(part_of[structure.residue_of] == part) for part in range(part_of.max() + 1)]
        self.scores = np.array([self._score(part, contrast) for part in range(len(self.atoms))])
        self.anchor = int(np.argmax(self.scores * np.sqrt([weights[atoms].sum() for atoms in self.atoms])))
        self.standard = max(self.scores[self.anchor], 1e-3)
        self.is_placed = self.scores >= min(_FITS * self.standard, self.scores[self.anchor])

    def run(self, held: Flags) -> Assembly:
        self.is_placed[self.part_of[self.structure.residue_of[held]]] = True
        ties, is_tried, lost = self._ties(), self.is_placed.copy(), []
        while not is_tried.all():
            # A part that is tied to one that was placed comes before one that is tied to a lost one.
            pulls = np.where(is_tried[:, None] & ~is_tried, ties * (0.01 + self.is_placed[:, None]), -1)
            host, part = map(int, np.unravel_index(pulls.argmax(), pulls.shape))
            self._carry(part, host)
            self.is_placed[part], is_tried[part] = self._fit(part), True
            lost += [] if self.is_placed[part] else [part]
        for part in lost:
            self._step_aside(part)
            self.is_placed[part] = True
        return Assembly(self.xyz, self.group_of)

    def _body(self, part: int) -> Body:
        return Body(self.xyz, self.weights).where(self.atoms[part])

    def _score(self, part: int, contrast: Contrast) -> float:
        return float(contrast.scores(self._body(part).thinned(3000), Poses.unmoved())[0])

    def _placed_atoms(self) -> Floats:
        return self.xyz[self.is_placed[self.part_of[self.structure.residue_of]]]

    def _ties(self) -> Floats:
        """Between each two parts: their contacts, and far more for each time that the chain passes between them."""
        ties = np.full((len(self.atoms),) * 2, 1e-3)
        touching = KDTree(self.xyz).query_pairs(4.5, output_type="ndarray")
        np.add.at(ties, tuple(self.part_of[self.structure.residue_of[touching]].T), 1)
        joints = _joints(self.structure, self.part_of)
        np.add.at(ties, (self.part_of[joints], self.part_of[joints + 1]), 1000)
        return ties + ties.T

    def _carry(self, part: int, host: int) -> None:
        """Move a part as its host has moved."""
        own, theirs = self.atoms[part], self.atoms[host]
        if not np.array_equal(self.start[theirs], self.xyz[theirs]):
            self.xyz[own] = superposed(self.start, self.xyz, theirs)[own]
            self.group_of[self.part_of == part] = self.group_of[self.part_of == host][0]

    def _hinges(self, part: int) -> tuple[Floats, Floats, Floats]:
        """Where the chain passes to placed parts: (J, 3) its own ends, (J, 3) theirs, and (J,) its play there."""
        heads, tails = self.structure.backbone_ends
        joints = _joints(self.structure, self.part_of)
        first, second = self.part_of[joints], self.part_of[joints + 1]
        leaving, entering = (
            joints[(first == part) & self.is_placed[second]],
            joints[(second == part) & self.is_placed[first]],
        )
        own, theirs = np.r_[tails[leaving], heads[entering + 1]], np.r_[heads[leaving + 1], tails[entering]]
        return self.xyz[own], self.xyz[theirs], self.play[np.r_[leaving, entering]]

    def _costs(self, part: int, poses: Poses) -> Floats:
        own, theirs, play = self._hinges(part)
        tearing = np.maximum(lengths(poses.of(own) - theirs) - play, 0).sum(axis=1)
        return self.standard * (_COST_OF_TEARING * tearing + _COST_OF_MOVING * _moves(self._body(part), poses))

    def _turns(self, part: int) -> Poses:
        """Every way round, in both hands: about its hinge, or else its centre."""
        own, theirs, _ = self._hinges(part)
        pivot, to = (own.mean(axis=0), theirs.mean(axis=0)) if len(own) else (self._body(part).centre, None)
        rotations = even_rotations(_HINGE_ORIENTATIONS)
        return Poses.about(pivot, np.concatenate([rotations, -rotations]), to)

    def _reach(self, part: int) -> tuple[Floats, float]:
        """The centre and radius of a ball in which its core must lie."""
        body, (own, theirs, play) = self._body(part), self._hinges(part)
        if not len(own):
            placed = self._placed_atoms()
            return placed.mean(axis=0), float(np.ptp(placed, axis=0).max() / 2 + _FURTHEST / 2)
        radii = lengths(own - body.centre) + play + 8
        return theirs[radii.argmin()], float(min(radii.min(), _FURTHEST))

    def _fit(self, part: int) -> bool:
        """Move a part to its density. Gives whether it then lies in some."""
        body, (centre, radius) = self._body(part), self._reach(part)
        extent = float(np.quantile(lengths(body.xyz - body.centre), 0.95))
        free = self.contrast.cropped(np.array([centre, body.centre]), radius + extent).without(self._placed_atoms())
        noise = free.scores(body.thinned(1000), Poses.about(body.centre, even_rotations(100))).std()
        before = self._score(part, free) - self._costs(part, Poses.unmoved())[0]
        pose, [score] = free.nearest(body.thinned(3000), Poses.unmoved())
        score -= self._costs(part, pose)[0]
        is_near = _moves(body, pose)[0] < _SMALL_MOVE
        if score < _FITS * self.standard or not is_near:
            rough = pose.joined(self._turns(part))
            if len(body.xyz) >= _FEWEST_ATOMS_SCANNED or not len(self._hinges(part)[0]):
                rough = rough.joined(scan(free, body, (centre, radius)))
            poses, scores = improve(free, body, rough, lambda each: self._costs(part, each))
            best = int(np.argmax(~poses.is_mirrored))
            # A helix fits any helix, so other poses are rivals too, unless they are tied, as in a neighbour's copy.
            landmarks = poses.of(body.thinned(20).xyz)
            is_rival = (lengths(landmarks - landmarks[best]).mean(axis=1) > _SMALL_MOVE) & (
                scores < _TIED * scores[best]
            )
            rival = scores[poses.is_mirrored | is_rival].max(initial=score if is_near else before)
            if scores[best] >= rival + _SURE_LEAD * noise:
                pose, score = poses.where([best]), scores[best]
            elif not is_near:
                score = before
        if score >= max(before + max(_LEAST_GAIN * self.standard, _SURE_GAIN * noise), _LEAST_SCORE * self.standard):
            self._move(part, pose)
            return True
        return bool(before >= _LEAST_SCORE * self.standard)

    def _step_aside(self, part: int) -> None:
        """A part that has no density of its own moves, as little as it can, only if others have taken its room."""
        others, landmarks = KDTree(self._placed_atoms()), self._body(part).thinned(200).xyz

        def overlaps(poses: Poses) -> Floats:
            return (others.query(poses.of(landmarks), distance_upper_bound=_OVERLAP)[0] < _OVERLAP).mean(axis=1)

        if overlaps(Poses.unmoved())[0] > _MOST_OVERLAPPING:
            turns = self._turns(part)
            poses = Poses.unmoved().joined(turns.where(~turns.is_mirrored))
            self._move(part, poses.where([int(np.argmin(overlaps(poses) + self._costs(part, poses) / self.standard))]))

    def _move(self, part: int, pose: Poses) -> None:
        self.xyz[self.atoms[part]] = pose.of(self.xyz[self.atoms[part]])[0]
        self.group_of[self.part_of == part] = self.group_of.max() + 1


def _moves(body: Body, poses: Poses) -> Floats:
    """(P,) As RMSD."""
    return poses.moves(body.thinned(20).xyz)


def _joints(structure: Structure, labels: Ints) -> Ints:
    """The residues that are bonded to a next one with another of the (R,) `labels`."""
    return np.flatnonzero(structure.linked[:-1] & (labels[:-1] != labels[1:]))


def _play(structure: Structure, weights: Floats) -> Floats:
    """(R,) How wide a tear after each residue the chain about it can close, in Å. Loose and doubtful residues give."""
    pairs = structure.residue_of[KDTree(structure.xyz).query_pairs(4.5, output_type="ndarray")]
    count = len(structure.residues)
    is_packed = np.isin(np.arange(count), pairs[np.abs(pairs[:, 0] - pairs[:, 1]) > 2])
    is_trusted = np.bincount(structure.residue_of, weights) > 0.5 * np.bincount(structure.residue_of)
    loose = ndimage.convolve1d(1.0 - (is_packed & is_trusted), np.ones(21), mode="constant")
    return _HINGE_PLAY + _PLAY_OF_A_LOOSE_RESIDUE * loose
