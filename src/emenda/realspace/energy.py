"""What the fit minimises: the misfit to the map, ideal geometry, and the torsions and bonds that proteins favour."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from emenda.arrays import Flags, Floats, Ints
from emenda.realspace import terms
from emenda.realspace.library import ramachandran_costs, rotamers
from emenda.realspace.target import KT, Target
from emenda.restraints.terms import Terms
from emenda.simulation.cpu import listed
from emenda.simulation.minimiser.kernels import near_pairs
from emenda.simulation.minimiser.lbfgs import minimise
from emenda.simulation.regularising import lasting_terms
from emenda.structure.geometry.ideal import IdealGeometry
from emenda.structure.geometry.vectors import measure, wrapped
from emenda.structure.stereochemistry.torsions import backbone_torsions, side_chain_torsions

# In kJ/mol, Å and radians.
_REPULSION, _HYDROGEN_BOND, _CHI, _PEPTIDE, _CIS = 40.0, 2.0 * KT, 30.0, 200.0, 4 * KT
_RADII = {"N": 1.55, "O": 1.45}  # with room for hydrogens
_OTHER_RADIUS, _FLAT_CARBON_RADIUS, _METAL_RADIUS, _POLAR_CONTACT = 1.88, 1.68, 0.6, 2.7
_SKIN, _LEAST_CUTOFF = 1.4, 3.9
_TOLERANCE = 0.5


class _Chis(NamedTuple):
    """The side chains of n residues, padded to four χ and K rotamers."""

    atoms: Ints
    """(n, 4, 4) with -1 where there is no such χ."""
    values: Floats
    """(n, K, 4)"""
    costs: Floats
    """(n, K)"""


@dataclass(frozen=True, eq=False)
class Prior:
    """What is known of one molecule's N heavy atoms with no map."""

    ideal: IdealGeometry
    can_move: Flags
    bonds: Terms
    angles: Terms
    dihedrals: Terms
    bonded: sparse.csr_array
    """The pairs that cannot clash."""
    bonded_pairs: Ints
    radii: Floats
    is_polar: Flags
    amides: Ints
    """(N, 2) For a backbone N that has a hydrogen, its C and Cα; else -1."""
    carbonyls: Ints
    """(N,) For a backbone O, its C; else -1."""
    backbones: Ints
    """(n, 6) The five atoms of each φ and ψ, and the number of their table."""
    tables: Floats
    table_names: list[str]
    chis: _Chis

    @classmethod
    def of(cls, ideal: IdealGeometry, fixed: Flags | None = None) -> Self:
        structure, count = ideal.structure, len(ideal.structure.xyz)
        bonds, angles, dihedrals, contacts = lasting_terms(ideal)
        n, ca, c, o = structure.atoms_named(["N", "CA", "C", "O"]).T
        amides, carbonyls = np.full((count, 2), -1), np.full(count, -1)
        after = structure.amino_acids[np.roll(structure.linked, 1)[structure.amino_acids]]
        after = after[(structure.parent_names[after] != "PRO") & (n[after] >= 0)]
        amides[n[after]] = np.column_stack([c[after - 1], ca[after]])
        own = structure.amino_acids[o[structure.amino_acids] >= 0]
        carbonyls[o[own]] = c[own]
        groups = backbone_torsions(structure)
        rows = [
            np.column_stack([group.atoms[:, 0], group.atoms[:, 1, 3], np.full(len(group.atoms), table)])
            for table, group in enumerate(groups)
        ]
        radii = np.array([_RADII.get(element, _OTHER_RADIUS) for element in structure.elements])
        is_flat = structure.bonds.valences > np.bincount(structure.bonds.pairs.ravel(), minlength=count)
        radii[is_flat & (structure.elements == "C")] = _FLAT_CARBON_RADIUS
        radii[structure.is_metal] = _METAL_RADIUS
        return cls(
            ideal,
            np.ones(count, bool) if fixed is None else ~fixed,
            bonds,
            angles,
            dihedrals,
            contacts.bonded,
            np.column_stack(sparse.triu(contacts.bonded, k=1).nonzero()).astype(int),
            radii,
            np.isin(structure.elements, ["N", "O"]),
            amides,
            carbonyls,
            np.concatenate([np.empty((0, 6), int), *rows]),
            np.array([ramachandran_costs(group.contour) for group in groups] or np.zeros((1, 1, 1))),
            [group.contour for group in groups],
            _chis(ideal),
        )

    def ramachandran_costs(self, xyz: Floats) -> tuple[Floats, Ints]:
        """(K, R) The cost of each residue's φ and ψ by each table, or 0 if it has none; and (R,) its own table."""
        structure, rows, size = self.ideal.structure, self.backbones, self.tables.shape[1]
        phi, psi = (((measure(xyz, rows[:, k : k + 4]) / (2 * np.pi) + 0.5) * size).astype(int) % size for k in (0, 1))
        count, own = len(structure.residues), structure.residue_of[rows[:, 2]]
        costs, tables = np.zeros((len(self.tables), count)), np.zeros(count, int)
        costs[:, own], tables[own] = self.tables[:, phi, psi], rows[:, 5]
        return costs, tables

    def torsions(self, xyz: Floats, free: Flags) -> tuple[Terms, float]:
        """Springs to the nearest rotamers and peptide planes, for the `free` atoms; and what those choices cost."""
        rows = np.flatnonzero(free[self.chis.atoms[:, 0, 3]])
        atoms, values, costs = self.chis.atoms[rows], self.chis.values[rows], self.chis.costs[rows]
        has = atoms[..., 0] >= 0
        angles = np.zeros(has.shape)
        angles[has] = measure(xyz, atoms[has])
        strains = _CHI / 2 * (wrapped(values - angles[:, None]) ** 2).sum(axis=-1)
        nearest = np.arange(len(rows)), (costs + strains).argmin(axis=1)
        own = free[self.ideal.omegas].any(axis=1)
        omegas = self.ideal.omegas[own]
        is_cis = self.ideal.cis[own] & (np.abs(measure(xyz, omegas)) < np.pi / 2)
        is_rare = is_cis & (self.amides[omegas[:, 2], 0] >= 0)  # cis, and not before a proline
        planes = Terms.of(omegas, np.where(is_cis, 0.0, np.pi), _PEPTIDE)
        springs = Terms.of(atoms[has], values[nearest][has], _CHI).joined(planes)
        return springs, costs[nearest].sum() + _CIS * is_rare.sum()


class Fit:
    """The energy as a function of the `free` atoms' coordinates, with only the terms that those can change."""

    def __init__(self, prior: Prior, target: Target, xyz: Floats, free: Flags, network: Terms | None = None) -> None:
        free = free & prior.can_move
        self._prior, self._target, self._is_free, self._free = prior, target, free, np.flatnonzero(free)
        self._xyz, self._gradient = np.array(xyz, float, order="C"), np.zeros(xyz.shape)
        springs, self._constant = prior.torsions(xyz, free)
        self._bonds, self._angles = self._own(prior.bonds, 2), self._own(prior.angles, 2)
        self._dihedrals = self._own(prior.dihedrals.joined(springs), 2)
        self._network = None if network is None else self._own(network, 3)
        self._backbones = prior.backbones[free[prior.backbones[:, :5]].any(axis=1)]
        self._bonded = prior.bonded_pairs[free[prior.bonded_pairs[:, 0]] | free[prior.bonded_pairs[:, 1]]]
        self._scales, self._frame = -2 * target.weight * target.atom_weights, np.append(target.origin, target.spacing)
        self._listed_at = np.full(3 * len(self._free), np.inf)

    def minimised(self, iterations: int) -> tuple[Floats, float]:
        """(N, 3) coordinates, and their energy."""
        if not len(self._free):
            return self._xyz, 0.0
        x = minimise(self, self._xyz[self._free].ravel(), iterations, _TOLERANCE)
        energy, _ = self(x)
        return self._xyz.copy(), energy

    @property
    def energy(self) -> float:
        """At the coordinates that it was given, or has last been called with."""
        return self(self._xyz[self._free].ravel())[0]

    def __call__(self, x: Floats) -> tuple[float, Floats]:
        """The energy and its gradient, at the free atoms' coordinates as one flat array."""
        xyz, gradient, target = self._xyz, self._gradient, self._target
        xyz[self._free] = x.reshape(-1, 3)
        if np.abs(x - self._listed_at).max() > _SKIN / 2:
            self._listed_at = x
            self._list_pairs()
        gradient[self._free] = 0
        energy = self._constant
        energy -= listed.distance_terms(listed.HARMONIC, xyz, gradient, *self._bonds, -1.0)
        energy -= listed.angle_terms(xyz, gradient, *self._angles, -1.0)
        energy -= listed.dihedral_terms(listed.STIFF, xyz, gradient, *self._dihedrals, -1.0)
        energy += terms.ramachandran_terms(xyz, gradient, self._backbones, self._prior.tables)
        energy += terms.hydrogen_bond_terms(xyz, gradient, self._hydrogen_bonds, _HYDROGEN_BOND)
        energy += terms.pair_terms(xyz, gradient, *self._pairs, target.reach, _REPULSION)
        energy += terms.density_terms(xyz, gradient, self._free, self._scales, target.values, self._frame)
        if self._network:
            energy += terms.network_terms(xyz, gradient, *self._network)
        return energy, gradient[self._free].ravel()

    def _own(self, all_terms: Terms, columns: int) -> tuple[Ints, Floats]:
        own = all_terms.where(self._is_free[all_terms.atoms].any(axis=1))
        return np.ascontiguousarray(own.atoms, np.uint32), np.column_stack(own[1 : 1 + columns])

    def _list_pairs(self) -> None:
        prior, xyz, free = self._prior, self._xyz, self._is_free
        cutoff = max(self._target.reach, _LEAST_CUTOFF) + _SKIN
        own = xyz[self._free]
        near = np.flatnonzero(~free & ((xyz > own.min(axis=0) - cutoff) & (xyz < own.max(axis=0) + cutoff)).all(axis=1))
        is_near = KDTree(own, balanced_tree=False).query(xyz[near], distance_upper_bound=cutoff)[0] < cutoff
        pairs = near_pairs(xyz, np.append(self._free, near[is_near]), np.full(len(xyz), cutoff / 2), prior.bonded)
        pairs = pairs[free[pairs[:, 0]] | free[pairs[:, 1]]]
        a, b = pairs.T
        is_polar = prior.is_polar[a] & prior.is_polar[b]
        contacts = np.where(is_polar, _POLAR_CONTACT, prior.radii[a] + prior.radii[b])
        contacts = np.append(contacts, np.zeros(len(self._bonded)))  # bonded atoms share density, but cannot clash
        both, weights = np.concatenate([pairs, self._bonded]), self._target.atom_weights
        scales = 2 * self._target.weight * weights[both[:, 0]] * weights[both[:, 1]]
        self._pairs = both, np.column_stack([scales, contacts])
        n, o = np.concatenate([pairs[is_polar], pairs[is_polar, ::-1]]).T
        rows = np.column_stack([n, prior.amides[n], o, prior.carbonyls[o]])
        self._hydrogen_bonds = rows[(rows >= 0).all(axis=1)]


def _chis(ideal: IdealGeometry) -> _Chis:
    structure = ideal.structure
    groups = side_chain_torsions(structure)
    libraries = [rotamers(structure.residue_names[group.residues[0]]) for group in groups]
    count, most = sum(len(group.residues) for group in groups), max((len(each.costs) for each in libraries), default=1)
    chis, first = _Chis(np.full((count, 4, 4), -1), np.zeros((count, most, 4)), np.full((count, most), np.inf)), 0
    for group, library in zip(groups, libraries, strict=True):
        rows, (kinds, angles) = slice(first, first + len(group.residues)), library.chis.shape
        first = rows.stop
        chis.atoms[rows, :angles], chis.values[rows, :kinds, :angles] = group.atoms, library.chis
        chis.costs[rows, :kinds] = library.costs
    return chis
