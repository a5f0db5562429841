"""Molecules as bare graphs of elements, which is all that a file's coordinates show of a ligand."""

import itertools
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from typing import Any, NamedTuple, Self

import numpy as np

from emenda.arrays import Ints

_MOST_MATCHES = 2000


class Graph(NamedTuple):
    labels: tuple[str, ...]
    """Each atom's element."""
    bonds: tuple[tuple[int, int], ...]

    @classmethod
    def of(cls, labels: Iterable[str], pairs: Ints) -> Self:
        """From (B, 2) `pairs`. It is held as tuples, so that what is worked out about it can be cached."""
        return cls(tuple(map(str, labels)), tuple(map(tuple, pairs.tolist())))


@lru_cache(maxsize=256)
def embeddings(part: Graph, whole: Graph, most: int = _MOST_MATCHES) -> Ints:
    """(K, n) The ways to lay the atoms of `part` on those of `whole`, so that just the same pairs are bonded.

    >>> embeddings(Graph(("O", "C"), ((0, 1),)), Graph(("C", "C", "O"), ((0, 1), (1, 2))))
    array([[2, 1]])
    """
    codes = {label: code for code, label in enumerate({*part.labels, *whole.labels}, 1)}
    matches = _skeleton(whole, codes).GetSubstructMatches(_skeleton(part, codes), uniquify=False, maxMatches=most)
    rows = np.array(matches, int).reshape(-1, len(part.labels))
    pairs = np.array(whole.bonds, int).reshape(-1, 2)
    return rows[[np.isin(pairs, row).all(axis=1).sum() == len(part.bonds) for row in rows]]


@lru_cache(maxsize=256)
def symmetries_of(graph: Graph, fixed: tuple[int, ...] = ()) -> list[Ints]:
    """As `Structure.symmetries`: first those of the core, which carry its end atoms along, then each set of end atoms.

    Kept apart like this, the namings of six phosphates are 36 rows and not 46,656.
    """
    if len(graph.labels) < 3:
        return []
    labels = [f"{label}:{atom}" if atom in fixed else label for atom, label in enumerate(graph.labels)]
    degrees = np.bincount(np.array(graph.bonds, int).ravel(), minlength=len(labels))
    ends: dict[int, list[int]] = defaultdict(list)
    for a, b in graph.bonds:
        for end, parent in ((a, b), (b, a)):
            if degrees[end] == 1 and degrees[parent] > 1:
                ends[parent].append(end)
    for atoms in ends.values():
        atoms.sort(key=labels.__getitem__)
    core = sorted(set(range(len(labels))).difference(*ends.values()))
    place = {atom: index for index, atom in enumerate(core)}
    core_graph = Graph(
        tuple(" ".join(labels[each] for each in (atom, *ends[atom])) for atom in core),
        tuple((place[a], place[b]) for a, b in graph.bonds if a in place and b in place),
    )
    orders = [tuple(range(len(core))), *map(tuple, embeddings(core_graph, core_graph).tolist())]
    rows = np.array([[each for at in order for each in (core[at], *ends[core[at]])] for order in dict.fromkeys(orders)])
    found = [rows[:, (rows != rows[0]).any(axis=0)]] if len(rows) > 1 else []
    for atoms in ends.values():
        for _, group in itertools.groupby(atoms, labels.__getitem__):
            if len(alike := list(group)) > 1:
                found.append(np.array(list(itertools.permutations(alike))))
    return found


def _skeleton(graph: Graph, codes: dict[str, int]) -> Any:
    """An RDKit molecule of single bonds, with isotopes for labels."""
    from rdkit import Chem  # a plain protein needs none of it

    molecule = Chem.RWMol()
    for label in graph.labels:
        atom = Chem.Atom(6)
        atom.SetIsotope(codes[label])
        molecule.AddAtom(atom)
    for a, b in graph.bonds:
        molecule.AddBond(a, b, Chem.BondType.SINGLE)
    return molecule
