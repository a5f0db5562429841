"""The like chains of a symmetric oligomer."""

import numpy as np

from emenda.arrays import Ints
from emenda.structure.model import Structure

_LEAST_SHARED = 0.8
"""Like chains have this share of their residue numbers in common."""


def like_chains(structure: Structure) -> list[list[dict[int, int]]]:
    """Each set of two or more chains with one sequence and numbering. A chain gives its residue of each number."""
    sets: list[list[dict[int, int]]] = []
    polymers = np.union1d(structure.amino_acids, structure.nucleotides)
    for chain in np.unique(structure.chain_of[polymers]):
        own = {structure.residues[each].number: int(each) for each in polymers[structure.chain_of[polymers] == chain]}
        if alike := next((chains for chains in sets if _are_alike(structure, chains[0], own)), None):
            alike.append(own)
        else:
            sets.append([own])
    return [chains for chains in sets if len(chains) > 1]


def exchanges(sets: list[list[dict[int, int]]], atoms_of: list[dict[str, int]]) -> list[Ints]:
    """Orders of the atoms in which the first chain of each set has traded places with each of the others in turn."""
    orders: list[Ints] = []
    for turn in range(1, np.lcm.reduce([1, *map(len, sets)])):
        order = np.arange(sum(map(len, atoms_of)))
        for chains in sets:
            first, other = chains[0], chains[turn % len(chains)]
            for number in first.keys() & other.keys():
                here, there = atoms_of[first[number]], atoms_of[other[number]]
                for name in here.keys() & there.keys():
                    order[here[name]], order[there[name]] = there[name], here[name]
        orders.append(order)
    return orders


def _are_alike(structure: Structure, first: dict[int, int], second: dict[int, int]) -> bool:
    shared, names = first.keys() & second.keys(), structure.parent_names
    is_overlapping = len(shared) >= _LEAST_SHARED * max(len(first), len(second))
    return is_overlapping and all(names[first[number]] == names[second[number]] for number in shared)
