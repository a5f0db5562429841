"""The parts of a model that may move as rigid bodies.

Residues that touch are joined in a graph, the more weakly the less sure a predictor or an ensemble is of how they lie
to each other. The graph is cut again and again where least joins it. With neither, shape alone decides.
"""

from collections.abc import Iterator

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import eigsh
from scipy.spatial import KDTree

from emenda.arrays import Flags, Floats, Ints
from emenda.structure.geometry.vectors import lengths
from emenda.structure.model import Structure

_CONTACT = 10.0  # Å, between the centres of residues
_SURE_PAE, _SURE_SPREAD = 6.0, 1.5  # Å: the errors at which a contact has half of its weight
_WEAK_CUT, _HINGE_CUT = 0.06, 0.16  # the share of the smaller side's contacts that may cross a cut
_FEWEST_IN_DOMAIN, _FEWEST_IN_PIECE = 50, 24  # residues, in a sharp map
_SHARP = 5.0  # Å
_SHORTEST_STRETCH = 8
_MOST_MEMBERS = 50


def split(
    structure: Structure, pae: Floats | None = None, members: Floats | None = None, resolution: float = 4.0
) -> tuple[Ints, Ints]:
    """(R,) twice: each residue's domain, and its smaller piece, numbered from 0 with the largest first.

    `pae` is (R, R) and `members` is (M, N, 3), both in Å and with NaN for what is not known. The blurrier the map,
    the larger the smallest parts. A ligand belongs with the residues that it touches most.
    """
    scale = max(resolution / _SHARP, 1)
    graph = _graph(structure, pae, members)
    polymer = np.setdiff1d(np.arange(len(structure.residues)), structure.ligands)
    domains = list(_parts(graph, polymer, structure.linked, _WEAK_CUT, _FEWEST_IN_DOMAIN * scale**2))
    fewest = _FEWEST_IN_PIECE * scale**2
    chains = [chain for domain in domains for chain in _chains(domain, structure.chain_of, fewest / 3)]
    pieces = [piece for chain in chains for piece in _parts(graph, chain, structure.linked, _HINGE_CUT, fewest)]
    domain_of, piece_of = (_labels(parts, len(structure.residues)) for parts in (domains, pieces))
    hosts = _hosts(structure, piece_of)
    return domain_of[hosts], piece_of[hosts]


def _graph(structure: Structure, pae: Floats | None, members: Floats | None) -> sparse.csr_array:
    count = len(structure.residues)
    sizes = np.bincount(structure.residue_of)
    centres = np.add.reduceat(structure.xyz, sizes.cumsum() - sizes) / sizes[:, None]
    i, j = KDTree(centres).query_pairs(_CONTACT, output_type="ndarray").T
    weights = 1 - (lengths(centres[i] - centres[j]) / _CONTACT) ** 2
    if pae is not None:
        weights /= 1 + (np.nan_to_num((pae[i, j].astype(float) + pae[j, i]) / 2) / _SURE_PAE) ** 4
    if members is not None and len(members):
        theirs = np.add.reduceat(members[:_MOST_MEMBERS], sizes.cumsum() - sizes, axis=1) / sizes[:, None]
        gaps = np.abs(lengths(theirs[:, i] - theirs[:, j]) - lengths(centres[i] - centres[j]))
        spread = np.nansum(np.minimum(gaps, 4 * _SURE_SPREAD), axis=0) / np.maximum(np.isfinite(gaps).sum(axis=0), 1)
        weights /= 1 + (spread / _SURE_SPREAD) ** 4
    bonded = np.flatnonzero(structure.linked)
    rows, columns = np.r_[i, bonded], np.r_[j, bonded + 1]
    graph = sparse.csr_array((np.r_[weights, np.full(len(bonded), 0.5)], (rows, columns)), (count, count))
    return graph + graph.T


def _parts(graph: sparse.csr_array, residues: Ints, linked: Flags, limit: float, fewest: float) -> Iterator[Ints]:
    side = _weakest_cut(graph[residues][:, residues], limit, int(fewest)) if len(residues) >= 2 * fewest else None
    if side is not None:
        side = _without_short_stretches(side, linked[residues[:-1]] & (np.diff(residues) == 1))
    if side is None or min(side.sum(), (~side).sum()) < fewest / 2:
        yield residues
        return
    for part in (residues[side], residues[~side]):
        yield from _parts(graph, part, linked, limit, fewest)


def _chains(residues: Ints, chain_of: Ints, fewest: float) -> list[Ints]:
    """Each chain's share of them, however tightly they touch. Shares that are too small join the largest."""
    own = chain_of[residues]
    sizes = np.bincount(own)
    own = np.where(sizes[own] < fewest, sizes.argmax(), own)
    return [residues[own == chain] for chain in np.unique(own)]


def _weakest_cut(graph: sparse.csr_array, limit: float, fewest: int) -> Flags | None:
    """One side of the best cut across any of the graph's slowest modes, if no more than `limit` crosses it."""
    degrees = graph.sum(axis=1) + 1e-3
    count, scaling = len(degrees), sparse.diags_array(degrees**-0.5)
    laplacian = sparse.eye_array(count) - scaling @ graph @ scaling
    modes = eigsh(laplacian.tocsc(), k=4, sigma=-1e-3, v0=np.cos(np.arange(count)))[1]
    edges, cuts = graph.tocoo(), []
    for mode in (scaling @ modes).T:
        rank = np.argsort(np.argsort(mode))
        crossing = np.bincount(rank[edges.row], edges.data * np.sign(rank[edges.col] - rank[edges.row]), count).cumsum()
        volume = np.bincount(rank, degrees).cumsum()
        shares = (crossing / np.maximum(np.minimum(volume, volume[-1] - volume), 1e-9))[fewest - 1 : count - fewest]
        cuts.append((shares.min(), rank < shares.argmin() + fewest))
    share, side = min(cuts, key=lambda cut: cut[0])
    return side if share < limit else None


def _without_short_stretches(side: Flags, joined: Flags) -> Flags:
    """A few residues of a chain go with the chain about them. `joined` says which are bonded to the next."""
    side = side.copy()
    while True:
        changes = joined & (side[1:] != side[:-1])
        stretch = np.r_[0, np.cumsum(changes | ~joined)]
        movable = np.unique(np.r_[stretch[:-1][changes], stretch[1:][changes]])
        sizes = np.bincount(stretch)[movable]
        if not len(movable) or sizes.min() >= _SHORTEST_STRETCH:
            return side
        side[stretch == movable[sizes.argmin()]] ^= True


def _labels(parts: list[Ints], count: int) -> Ints:
    labels = np.full(count, -1)
    for label, part in enumerate(sorted(parts, key=len, reverse=True)):
        labels[part] = label
    return labels


def _hosts(structure: Structure, piece_of: Ints) -> Ints:
    """(R,) For a ligand, a residue of the piece that most of its atoms are nearest to. Others are their own hosts."""
    hosts = np.arange(len(piece_of))
    polymer = np.flatnonzero(piece_of[structure.residue_of] >= 0)
    tree = KDTree(structure.xyz[polymer])
    for ligand in structure.ligands:
        nearest = structure.residue_of[polymer[tree.query(structure.xyz[structure.atoms_of(ligand)], k=3)[1].ravel()]]
        hosts[ligand] = nearest[np.argmax(np.bincount(piece_of[nearest])[piece_of[nearest]])]
    # What is bonded to a residue, as a glycan is, must go with it. A second pass serves links that come out of order.
    for first, second in [*structure.residue_of[structure.links]] * 2:
        if second in structure.ligands:
            hosts[second] = hosts[first]
    return hosts
