"""PDB files that were joined end to end: models of one molecule, or the subunits of one assembly."""

from collections.abc import Iterator

import numpy as np

from emenda.arrays import Floats
from emenda.structure.files.records import Fault, Records

_CUBE, _MOST_OVERLAP = 2.0, 0.005  # Å, and the share of a part's atoms that may lie in a cube with another's
_TOUCHING = 5.0  # Å
_MOST_SUBUNITS = 60
_PIECES_EACH = 2**16  # more than the TER lines of any subunit


def is_parted_by_end_alone(text: bytes) -> bool:
    """Whether nothing but END lines could divide it: it has no MODEL, and is no mmCIF."""
    return not any(mark in text for mark in (b"\nMODEL", b"\nENDMDL", b"_atom_site."))


def joined_if_subunits(parts: Iterator[Records | Fault]) -> Iterator[Records | Fault]:
    """As one model if they lie side by side and each touches another, which models of one molecule do not."""
    subunits: list[Records] = []
    for part in parts:
        is_apart = isinstance(part, Records) and _overlap(part, subunits) <= _MOST_OVERLAP
        if isinstance(part, Fault) or not is_apart or len(subunits) == _MOST_SUBUNITS:
            yield from (*subunits, part)
            yield from parts
            return
        subunits.append(part)
    if not all(_touches(part, subunits[:at] + subunits[at + 1 :]) for at, part in enumerate(subunits)):
        yield from subunits
        return
    yield _joined(subunits)


def _joined(subunits: list[Records]) -> Records:
    """Each is parted from the next as if by TER."""
    labels = np.concatenate([part.labels for part in subunits])
    labels["piece"] += np.repeat(_PIECES_EACH * np.arange(len(subunits)), [len(part.xyz) for part in subunits])
    return subunits[0]._replace(
        labels=labels,
        xyz=np.concatenate([part.xyz for part in subunits]),
        occupancy=np.concatenate([part.occupancy for part in subunits]),
        b_factor=np.concatenate([part.b_factor for part in subunits]),
    )


def _touches(part: Records, others: list[Records]) -> bool:
    from scipy.spatial import KDTree  # slow to import, and seldom needed

    return any(KDTree(part.xyz).count_neighbors(KDTree(other.xyz), _TOUCHING) for other in others)


def _overlap(part: Records, others: list[Records]) -> float:
    if not others:
        return 0.0
    return float(np.isin(_cubes(part.xyz), _cubes(np.vstack([other.xyz for other in others]))).mean())


def _cubes(xyz: Floats) -> Floats:
    """For each atom, one number for the cube in which it lies."""
    return np.floor(xyz / _CUBE) @ (1, 2**16, 2**32)
