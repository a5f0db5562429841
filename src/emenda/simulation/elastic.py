"""A model as an elastic body, which an outside energy can bend while its geometry stays sound."""

from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu
from scipy.spatial import KDTree

from emenda.arrays import Flags, Floats
from emenda.restraints.terms import Terms
from emenda.simulation.cpu import listed
from emenda.simulation.minimiser.energy import Problem, Term
from emenda.simulation.minimiser.lbfgs import Preconditioner, minimise
from emenda.simulation.regularising import geometry_energy
from emenda.structure.geometry.ideal import IdealGeometry
from emenda.structure.geometry.vectors import measure, unit
from emenda.structure.model import Structure

# In kJ/mol, Å and radians.
_CONTACT_REACH, _CONTACT_WIDTH = 4.5, 1.0
_TRACE_REACH, _TRACE_WIDTH = 10.0, 1.5
_TORSION = 20.0
_LIGAND_CONTACT = 0.3
_TOLERANCE = 0.02
# The preconditioner's guesses, which change how fast the minimum is found but not where it is.
_BONDED, _ACROSS_DIHEDRAL, _LONE_ATOM, _FLOATING = 1000.0, 300.0, 150.0, 0.02


class ElasticModel:
    """The heavy atoms at (N, 3) `xyz`, held in that shape by their dihedrals and by contacts that can break.

    Only the atoms that are `free` move. Each is also tied to its place by a `tether`, in kJ/mol/Å².
    """

    def __init__(self, ideal: IdealGeometry, xyz: Floats, free: Flags, tether: float = 0.0) -> None:
        self._structure, self._free, self._holds = ideal.structure, free, np.where(free, tether, _BONDED)
        bonds, geometry = ideal.structure.bonds, geometry_energy(ideal, xyz, np.full(len(xyz), tether))
        dihedrals = bonds.dihedrals[np.unique(bonds.dihedrals[:, 1:3], axis=0, return_index=True)[1]]
        torsions = Terms.of(dihedrals, measure(xyz, dihedrals), _TORSION)
        self._energy = replace(geometry, dihedrals=geometry.dihedrals.joined(torsions))
        self._contacts = _contacts(ideal.structure, xyz)
        self._bonded = Terms.of(bonds.within(2), 0, _BONDED).joined(Terms.of(dihedrals[:, ::3], 0, _ACROSS_DIHEDRAL))

    def bent(self, xyz: Floats, term: Term, stiffness: float, iterations: int, hardness: float = 1.0) -> Floats:
        """`xyz`, minimised with one more `term`. Each contact has this `stiffness`, in kJ/mol/Å², until it breaks.

        `hardness` multiplies the repulsion. Near 0, atoms can pass through each other.
        """
        pairs, lengths, least, widths = self._contacts
        springs = self._contacts._replace(strengths=np.maximum(least, stiffness))
        wells = (pairs.astype(np.uint32), np.column_stack([lengths, springs.strengths * widths**2, widths]))

        def contacts(xyz: Floats, gradient: Floats) -> float:
            return -listed.distance_terms(listed.WELL, xyz, gradient, *wells, -1.0)  # the gradient is minus the forces

        energy = replace(self._energy, repulsion=hardness * self._energy.repulsion, extra=(contacts, term))
        problem = Problem(energy, xyz, self._free)
        preconditioner = self._preconditioner(xyz, self._bonded.joined(springs))
        return problem.placed(minimise(problem, xyz[self._free].ravel(), iterations, _TOLERANCE, preconditioner))

    def _preconditioner(self, xyz: Floats, springs: Terms) -> Preconditioner:
        """It solves for the motion of rigid residues that `springs` join, so that whole domains turn at each step.

        Without it the stiff bonds would set the pace of all, and a hinge would hardly move in thousands of steps.
        """
        owners = self._structure.residue_of
        rigid = _rigid_motions(self._structure, xyz)
        stretches = _stretches(xyz, springs.where(np.not_equal(*owners[springs.atoms].T))) @ rigid
        hessian = stretches.T @ stretches + rigid.T @ sparse.diags_array(np.repeat(self._holds, 3)) @ rigid
        hessian += _FLOATING * sparse.eye_array(rigid.shape[1])
        solver = splu(hessian.tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
        to_atoms = rigid[np.repeat(self._free, 3)]
        to_residues = to_atoms.T.tocsr()
        return lambda gradient: gradient / _LONE_ATOM + to_atoms @ solver.solve(to_residues @ gradient)


def _contacts(structure: Structure, xyz: Floats) -> Terms:
    """Between atoms that touch, and between Cα atoms that are near each other. Their strengths are the least allowed.

    A ligand stays in its pocket, however loose the protein is made.
    """
    touching = KDTree(xyz).query_pairs(_CONTACT_REACH, output_type="ndarray")
    touching = touching[~structure.bonds.are_within(3, touching)]
    holds_ligand = np.isin(structure.residue_of[touching], structure.ligands).any(axis=1)
    near = structure.ca[KDTree(xyz[structure.ca]).query_pairs(_TRACE_REACH, output_type="ndarray")]
    return Terms.of(touching, measure(xyz, touching), _LIGAND_CONTACT * holds_ligand, _CONTACT_WIDTH).joined(
        Terms.of(near, measure(xyz, near), 0, _TRACE_WIDTH)
    )


def _rigid_motions(structure: Structure, xyz: Floats) -> sparse.csr_array:
    """(3N, 6R) How each coordinate changes as each residue slides, and turns about its first atom."""
    count, owners = len(xyz), structure.residue_of
    arms = xyz - xyz[np.searchsorted(owners, owners)]
    blocks = np.concatenate([np.broadcast_to(np.eye(3), (count, 3, 3)), np.cross(arms[:, None], np.eye(3))], axis=2)
    shape = (3 * count, 6 * len(structure.residues))
    return sparse.bsr_array((blocks, owners, np.arange(count + 1)), shape=shape).tocsr()


def _stretches(xyz: Floats, springs: Terms) -> sparse.csr_array:
    """(springs, 3N) How each spring's length changes with each coordinate, times the root of its stiffness."""
    along = np.sqrt(springs.strengths)[:, None] * unit(np.subtract(*xyz[springs.atoms.T]))
    columns, starts = (3 * springs.atoms[..., None] + np.arange(3)).ravel(), 6 * np.arange(len(along) + 1)
    return sparse.csr_array((np.hstack([along, -along]).ravel(), columns, starts), shape=(len(along), xyz.size))
