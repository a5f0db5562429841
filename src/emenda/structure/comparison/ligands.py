"""Which ligand of one structure is which of another, and which of its atoms, whatever their names and order."""

from collections.abc import Iterator

import numpy as np

from emenda.arrays import Floats, Ints
from emenda.structure.chemistry.graphs import Graph, embeddings
from emenda.structure.model import Structure

_POCKET_ATOMS = 40
_SMALLEST_SHARE = 0.5  # of a ligand, for a partly built one to count as the same


def match_ligands(model: Structure, reference: Structure, polymer_atoms: Ints) -> Ints:
    """(N,) The atom of `model` for each atom of the reference's ligands, or -1.

    `polymer_atoms` (N,) gives the same for its polymers. Copies of one ligand are paired by the pockets they lie in.
    """
    from scipy.optimize import linear_sum_assignment  # slow to import, and a plain protein needs none of it

    sources = np.full(len(reference.residue_of), -1)
    matched = np.flatnonzero(polymer_atoms >= 0)
    costs, maps = np.full((len(reference.ligands), len(model.ligands)), 1e9), {}
    for row, column, [(own, theirs), *_] in alike_ligands(model, reference):
        maps[row, column] = own, theirs
        distances = _distances(reference.xyz[matched], reference.xyz[own])
        pocket = np.argsort(distances)[:_POCKET_ATOMS]
        offsets = _distances(model.xyz[polymer_atoms[matched[pocket]]], model.xyz[theirs]) - distances[pocket]
        costs[row, column] = np.sqrt(np.abs(offsets).sum())  # one good pair outweighs two middling ones
    for pair in zip(*linear_sum_assignment(costs), strict=True):
        if pair in maps:
            own, theirs = maps[pair]
            sources[own] = theirs
    return sources


def alike_ligands(model: Structure, reference: Structure) -> Iterator[tuple[int, int, list[tuple[Ints, Ints]]]]:
    """For each two that are the same molecule: their places in `ligands` and their atoms, the reference's first.

    The atoms correspond in one way, up to symmetry, unless one of the two is partly built.
    """
    their_graphs = [model.graph(residue) for residue in model.ligands]
    for row, residue in enumerate(reference.ligands):
        own, graph = reference.heavy_atoms_of(residue), reference.graph(residue)
        for column, (other, their_graph) in enumerate(zip(model.ligands, their_graphs, strict=True)):
            theirs = model.heavy_atoms_of(other)
            same_name = model.residues[other].name == reference.residues[residue].name
            smaller, larger = sorted((len(own), len(theirs)))
            if smaller < _fewest_atoms(larger, same_name):
                continue
            if len(own) <= len(theirs) and len(found := _placements(graph, their_graph)):
                yield row, column, [(own, theirs[places]) for places in found]
            elif len(own) > len(theirs) and len(found := _placements(their_graph, graph)):
                yield row, column, [(own[places], theirs) for places in found]
            elif same_name:  # it is too distorted for its bonds to be seen
                named = model.atoms_named(reference.atom_names[own])[other]
                shared = (named >= 0) & (model.elements[named] == reference.elements[own])
                if shared.sum() == smaller:
                    yield row, column, [(own[shared], named[shared])]


def _fewest_atoms(whole: int, same_name: bool) -> float:
    """With which a ligand can still be the same molecule as one of `whole` atoms."""
    if same_name:
        return _SMALLEST_SHARE * whole
    return whole - 1 if whole > 10 else whole  # a linked sugar lacks an oxygen that a free one has


def _placements(part: Graph, whole: Graph) -> Ints:
    """(K, n) One way to lay `part` on each set of the atoms of `whole` that it fits."""
    if len(part.labels) == len(whole.labels):
        return embeddings(part, whole, 1)
    found = embeddings(part, whole)
    return found[np.unique(np.sort(found, axis=1), axis=0, return_index=True)[1]]


def _distances(points: Floats, ligand: Floats) -> Floats:
    return np.linalg.norm(points - ligand.mean(axis=0), axis=1)
