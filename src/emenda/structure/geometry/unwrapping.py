"""Molecules that a periodic box has cut or parted, made whole.

A box is (3, 3), lower triangular, with its vectors as rows.
"""

from dataclasses import dataclass

import numpy as np
from numba import njit

from emenda.arrays import Flags, Floats, Ints
from emenda.structure.chemistry.connectivity import BACKBONE_BOND_LIMIT
from emenda.structure.geometry.vectors import lengths
from emenda.structure.model import Structure

# In Å.
_CA_STEP = (2.5, 4.3)
_OTHER_STEP = 8.5  # between residues whose backbones are incomplete, or coarse-grained
_RESIDUE_REACH = 9.0
_CONTACT = 6.0


@dataclass(frozen=True)
class Unwrapping:
    """Each atom follows one that is always near it. Each unbonded piece then joins the piece that it is nearest to."""

    links: Ints
    """(L, 2) An atom, and the one that it follows."""
    piece_starts: Ints
    """(P + 1,) The first atom of each piece, and the number of atoms."""
    stride: int
    """Contacts are sought among every so many atoms."""
    reach: float
    """An atom or a piece that would not come as near as this stays where it is."""

    @classmethod
    def of(cls, structure: Structure, xyz: Floats, box: Floats | None, is_certain: bool = True) -> "Unwrapping":
        """From one frame (atoms, 3), which may be cut. It needs no bonds, and ignores the names of chains.

        Unless the box `is_certain`, atoms move only on evidence, so that a box which means nothing does no harm.
        """
        starts = np.searchsorted(structure.residue_of, np.arange(len(structure.residues)))
        centres, joined = structure.central_atoms, _joined(structure, xyz, box)
        leaders = centres[structure.residue_of]
        leaders[centres[1:][joined]] = centres[:-1][joined]
        # In each residue, the centre moves first.
        atoms = np.lexsort((~np.isin(np.arange(len(xyz)), centres), structure.residue_of))
        links = np.column_stack([atoms, leaders[atoms]])
        piece_starts = np.r_[0, starts[1:][~joined], len(xyz)]
        stride = 1 + len(xyz) // (800 if is_certain else 4000)
        return cls(links[atoms != leaders[atoms]], piece_starts, stride, np.inf if is_certain else _RESIDUE_REACH)

    def apply(self, xyz: Floats, boxes: Floats) -> None:
        """In place, to frames (frames, atoms, 3) in single precision, each with its box."""
        boxes = np.ascontiguousarray(boxes, np.float32)
        _follow(xyz, boxes, self.links.astype(np.uintp), self.reach)
        if len(self.piece_starts) > 2:
            _gather(xyz, boxes, self.piece_starts, self.stride, np.inf if self.reach == np.inf else _CONTACT)


def made_whole(structure: Structure, xyz: Floats, box: Floats) -> Floats:
    """One model (atoms, 3) from a file, whose box may mean nothing. Most atoms stay where they are."""
    whole = xyz[None].astype(np.float32)
    Unwrapping.of(structure, xyz, box, is_certain=False).apply(whole, box[None])
    cells = np.rint((whole[0] - xyz) @ np.linalg.inv(box))
    if not cells.any():
        return xyz
    moves, counts = np.unique(cells, axis=0, return_counts=True)
    return xyz + (cells - moves[counts.argmax()]) @ box


def _joined(structure: Structure, xyz: Floats, box: Floats | None) -> Flags:
    """(R - 1,) Whether each residue is bonded to the next, perhaps through a wall of the box."""

    def distances(first: Ints, second: Ints) -> Floats:
        steps = xyz[second] - xyz[first]
        return lengths(steps if box is None else steps - np.rint(steps @ np.linalg.inv(box)) @ box)

    centres, (heads, tails) = structure.central_atoms, structure.backbone_ends
    has_ends, has_ca = (tails[:-1] >= 0) & (heads[1:] >= 0), structure.atoms_named("CA") >= 0
    steps, has_several_atoms = distances(centres[:-1], centres[1:]), np.bincount(structure.residue_of) > 1
    is_next = np.isin(np.diff([each.number for each in structure.residues]), (0, 1))
    return np.select(
        [has_ends, has_ca[:-1] & has_ca[1:]],
        [distances(tails[:-1], heads[1:]) < BACKBONE_BOND_LIMIT, (steps > _CA_STEP[0]) & (steps < _CA_STEP[1])],
        (steps < _OTHER_STEP)
        & has_several_atoms[:-1]
        & has_several_atoms[1:]
        & is_next
        & (tails[:-1] < 0)
        & (heads[1:] < 0),
    )


@njit(inline="always")
def _image(frame: Floats, box: Floats, atom: int, near: int) -> tuple[float, float, float, float]:
    """The squared distance from `near` to the nearest image of `atom`, and the move that takes it there."""
    x, y, z = frame[atom, 0] - frame[near, 0], frame[atom, 1] - frame[near, 1], frame[atom, 2] - frame[near, 2]
    c = np.rint(z / box[2, 2])
    b = np.rint((y - c * box[2, 1]) / box[1, 1])
    a = np.rint((x - c * box[2, 0] - b * box[1, 0]) / box[0, 0])
    dx, dy, dz = -a * box[0, 0] - b * box[1, 0] - c * box[2, 0], -b * box[1, 1] - c * box[2, 1], -c * box[2, 2]
    return (x + dx) ** 2 + (y + dy) ** 2 + (z + dz) ** 2, dx, dy, dz


@njit(inline="always")
def _square(frame: Floats, a: int, b: int) -> float:
    return (frame[a, 0] - frame[b, 0]) ** 2 + (frame[a, 1] - frame[b, 1]) ** 2 + (frame[a, 2] - frame[b, 2]) ** 2


@njit(cache=True, error_model="numpy")
def _follow(xyz: Floats, boxes: Floats, links: Ints, reach: float) -> None:
    for f in range(len(xyz)):
        frame, box = xyz[f], boxes[f]
        near = min(box[0, 0], box[1, 1], box[2, 2]) / 2
        for link in range(len(links)):
            atom, leader = links[link, 0], links[link, 1]
            if _square(frame, atom, leader) > near * near:
                square, dx, dy, dz = _image(frame, box, atom, leader)
                if square < reach * reach:
                    frame[atom, 0] += dx
                    frame[atom, 1] += dy
                    frame[atom, 2] += dz


@njit(cache=True, error_model="numpy")
def _gather(xyz: Floats, boxes: Floats, starts: Ints, stride: int, reach: float) -> None:
    """From the largest piece outward, the nearest first. One that touches a placed piece where it lies stays there."""
    count, largest = len(starts) - 1, np.argmax(starts[1:] - starts[:-1])
    # For each piece: its atom, and an atom of a placed piece and that piece, that were nearest in the last frame.
    contacts = np.full((count, 3), -1)
    for f in range(len(xyz)):
        frame, box = xyz[f], boxes[f]
        is_placed, searched = np.zeros(count, np.bool_), np.zeros((count, count), np.bool_)
        squares = np.full(count, np.inf)  # from each piece to a placed one; -1 if they touch as they lie
        is_placed[largest] = True
        for _ in range(count - 1):
            chosen = -1
            for piece in range(count):
                atom, near, other = contacts[piece, 0], contacts[piece, 1], contacts[piece, 2]
                is_known = f > 0 and not is_placed[piece] and other >= 0 and is_placed[other]
                if is_known and _image(frame, box, atom, near)[0] < _CONTACT**2:
                    chosen = piece
            if chosen < 0:
                chosen = _nearest_piece(frame, box, starts, stride, is_placed, searched, squares, contacts)
                if not squares[chosen] < reach * reach:
                    break
            _, dx, dy, dz = _image(frame, box, contacts[chosen, 0], contacts[chosen, 1])
            for atom in range(starts[chosen], starts[chosen + 1]):
                frame[atom, 0] += dx
                frame[atom, 1] += dy
                frame[atom, 2] += dz
            is_placed[chosen] = True


@njit(cache=True, error_model="numpy")
def _nearest_piece(
    frame: Floats,
    box: Floats,
    starts: Ints,
    stride: int,
    is_placed: np.ndarray,
    searched: np.ndarray,
    squares: Floats,
    contacts: Ints,
) -> int:
    """Brings each loose piece's `contacts` and `squares` up to date with the pieces placed since it was `searched`."""
    chosen = -1
    for piece in range(len(is_placed)):
        if is_placed[piece]:
            continue
        own_stride = min(stride, 1 + (starts[piece + 1] - starts[piece]) // 30)
        for other in range(len(is_placed)):
            if not is_placed[other] or searched[piece, other]:
                continue
            searched[piece, other] = True
            for atom in range(starts[piece], starts[piece + 1], own_stride):
                if squares[piece] < 0:
                    break
                for near in range(starts[other], starts[other + 1], stride):
                    square = -1.0 if _square(frame, atom, near) < _CONTACT**2 else _image(frame, box, atom, near)[0]
                    if square < squares[piece]:
                        squares[piece] = square
                        contacts[piece, 0], contacts[piece, 1], contacts[piece, 2] = atom, near, other
        if chosen < 0 or squares[piece] < squares[chosen]:
            chosen = piece
    return chosen
