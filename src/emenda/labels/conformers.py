"""The conformers that a label can take. They lie in a residue's frame: Cα at 0, N along x, and C on the side of y."""

import json
from functools import cache
from importlib.resources import files
from typing import NamedTuple

import numpy as np

from emenda.arrays import Floats
from emenda.structure.geometry.vectors import lengths, place

LENNARD_JONES = {"C": (2.275, 0.020), "N": (1.85, 0.20), "O": (1.70, 0.12), "S": (2.00, 0.45)}
"""CHARMM's radius in Å and depth in kcal/mol. Other elements count as carbon."""
SOFTENING = 0.5
"""The factor on the radii, which allows for side chains that would give way (Polyhach et al. 2011)."""

_BACKBONE = np.array([[-0.55, 1.42, 0], [1.46, 0, 0], [0, 0, 0]])  # C, N and CA
_ANY, _STAGGERED, _TRANS = np.arange(0, 360, 30), np.array([180, 180, 180, 60, -60]), np.array([180])
_LINKER = [
    (1.53, 110.5, np.array([-122.5])),  # CB
    (1.81, 114, np.array([-60, -60, 180, 180, 60])),  # SG
    (1.82, 101, np.array([180, 180, 75, -75])),  # the succinimide's carbon
    (2.35, 125, np.array([180, 60, -60])),  # its nitrogen
    (1.46, 160, _ANY),
    (1.53, 112, _ANY),
    *[(1.53, 112, _STAGGERED)] * 3,
    (1.46, 112, _STAGGERED),  # the amide's nitrogen
    (1.33, 122, np.array([180, 90, -90])),
    (2.90, 116, _TRANS),  # the middle of the phenyl ring
    (4.30, 170, _ANY),  # the middle of the dye
]
"""A C5 maleimide on cysteine, as Alexa Fluor 488 and 594 have it: each bond's length, angle and usual dihedrals."""
_DYE_RADIUS, _DYE_CONFORMERS = 3.5, 384
_DYE_REACH = 12.7
"""In Å from Cα: the mean of those two dyes as simulated in water, where linkers curl (Montepietra et al. 2024)."""


class Label(NamedTuple):
    """K conformers of A atoms."""

    atoms: Floats
    """(K, A, 3) in Å."""
    radii: Floats
    """(A,) in Å, as softened."""
    depths: Floats
    """(A,) in kcal/mol."""
    weights: Floats
    """(K,) Of the free label."""
    centres: Floats
    """(K, 3) The electron, or the middle of the dye."""


@cache
def nitroxide() -> Label:
    """MTSSL, in the 46 rotamers of Polyhach, Bordignon and Jeschke (2011)."""
    library = json.loads((files("emenda.labels") / "mtssl.json").read_text("utf-8"))
    atoms, names = np.array(library["xyz"]), library["atoms"]
    radii, depths = np.array([LENNARD_JONES[name[0]] for name in names]).T
    centres = atoms[:, [names.index("N1"), names.index("O1")]].mean(axis=1)
    return Label(atoms, SOFTENING * radii, depths, np.array(library["weights"]), centres)


@cache
def dye() -> Label:
    """A sphere on a linker that avoids itself, drawn in as little as gives it the right mean reach."""
    rng, count = np.random.default_rng(0), 32 * _DYE_CONFORMERS
    chain = [np.tile(atom, (count, 1)) for atom in _BACKBONE]
    for length, bend, twists in _LINKER:
        a, b, c = chain[-3:]
        chain.append(place(a, b, c, length, np.radians(bend), np.radians(rng.choice(twists, count))))
    atoms = np.stack(chain, axis=1)
    first, second = np.triu_indices(len(chain), 4)
    closest = np.where(second == len(chain) - 1, _DYE_RADIUS + 1.5, 3.0)
    is_free = (lengths(atoms[:, first] - atoms[:, second]) > closest).all(axis=1)
    atoms = atoms[is_free]
    reach = lengths(atoms[:, -1])
    # Of the weights exp(-k·reach), for k from 0 to 1/Å, those whose mean reach is nearest.
    weights = np.exp(-np.linspace(0, 1, 101)[:, None] * reach)
    weights = weights[np.argmin(np.abs(weights @ reach / weights.sum(axis=1) - _DYE_REACH))]
    drawn = np.searchsorted(np.cumsum(weights) / weights.sum(), (np.arange(_DYE_CONFORMERS) + 0.5) / _DYE_CONFORMERS)
    beads = atoms[drawn][:, [5, 7, 9, 11, 13, 14, 15]]  # every other atom of the linker, the ring and the dye
    radii = np.append(np.full(beads.shape[1] - 1, LENNARD_JONES["C"][0]), _DYE_RADIUS)
    return Label(
        beads, SOFTENING * radii, np.full(len(radii), LENNARD_JONES["C"][1]), np.ones(len(beads)), beads[:, -1]
    )
