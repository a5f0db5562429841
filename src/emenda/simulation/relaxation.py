"""From an average, whose geometry is broken, to a model that can be shown."""

import numpy as np
from scipy.spatial import KDTree

from emenda.arrays import Flags, Floats, Ints
from emenda.restraints.terms import Terms
from emenda.simulation.minimiser.energy import Energy
from emenda.simulation.regularising import faulty_atoms, geometry_energy, regularise
from emenda.structure.geometry.ideal import IdealGeometry
from emenda.structure.geometry.vectors import measure
from emenda.structure.hydrogens.adding import add_hydrogens
from emenda.structure.hydrogens.placing import HydrogenPlacer
from emenda.structure.model import Structure
from emenda.structure.stereochemistry.contacts import Contacts
from emenda.structure.stereochemistry.contours import contour
from emenda.structure.stereochemistry.torsions import (
    FAVOURED,
    Torsions,
    backbone_torsions,
    residues_below,
    side_chain_torsions,
)

# In kJ/mol, Å and radians.
_CA_TETHER, _BACKBONE_TETHER, _SIDE_CHAIN_TETHER = 100.0, 60.0, 40.0
_FIRM_TETHER, _ION_TETHER = 500.0, 1000.0
_REPULSION, _OVERLAP = 130.0, 0.1
_NEARLY_A_CLASH, _NEARLY_TWISTED = 0.38, np.sin(np.radians(25))
_TORSION, _PEPTIDE = 300.0, 50.0
_JUST_FAVOURED = 0.04  # a level on the contours
_FURTHEST_PULL = 0.5
_PRIOR_VARIANCE = 0.018
"""Of a predicted dihedral's error. Times the slope of the log density, it gives the step to a likelier value."""
_ROUNDS, _ITERATIONS = 5, 60
_LOOSENING, _MOST_STIFFENING, _NEIGHBOURHOOD = 3.0, 3.0, 4.5


class Relaxer:
    """Relaxes conformations of one repaired structure, as little as will give them good stereochemistry.

    Geometry is made ideal, hydrogens get room, and φ, ψ and χ are drawn into the regions that crystal structures
    favour. A residue that is still poor after a round is tethered more loosely, and the next round moves only the
    atoms about it.
    """

    def __init__(self, ideal: IdealGeometry, repaired: Structure) -> None:
        self.ideal = ideal
        self._protonated = add_hydrogens(repaired)
        self._placer, self._contacts = HydrogenPlacer(self._protonated), Contacts.of(self._protonated)
        self._heavy = np.flatnonzero(self._protonated.is_heavy)
        self._is_main_chain = ~repaired.is_side_chain | (repaired.atom_names == "CB")
        self._stiffness = np.select(
            [repaired.is_ion, repaired.is_protein & (repaired.atom_names == "CA"), self._is_main_chain],
            [_ION_TETHER, _CA_TETHER, _BACKBONE_TETHER],
            _SIDE_CHAIN_TETHER,
        )

    def __call__(self, target: Floats, firmly: bool = False, fixed: Flags | None = None) -> Floats:
        """(N, 3) heavy atoms with sound geometry, restrained to `target`: the Cα most, or `firmly` all the backbone.

        The atoms that are flagged in (N,) `fixed` stay exactly at the target.
        """
        ideal = self.ideal
        free = np.ones(len(target), bool) if fixed is None else ~fixed
        stiffness = np.where(firmly & self._is_main_chain, _FIRM_TETHER, self._stiffness)
        xyz = regularise(ideal, target, stiffness, fixed)
        geometry, looseness = geometry_energy(ideal, target, stiffness), np.ones(len(ideal.structure.residues))
        centres, moving = self._with_hydrogens(xyz), free
        for _ in range(_ROUNDS):
            energy = self._energy(geometry, xyz, looseness)
            xyz = energy.minimised(centres, self._spread(moving), _ITERATIONS)[self._heavy]
            centres = self._with_hydrogens(xyz)
            poor = self._poor_residues(centres, target)
            looseness[poor] *= _LOOSENING
            moving = free & _around(ideal.structure, xyz, poor)
            if not moving.any():
                break
        # Room for a hydrogen may have been bought with a long bond.
        faulty = ideal.structure.residue_of[faulty_atoms(ideal, xyz, free)]
        if len(faulty):
            return regularise(ideal, xyz, stiffness, fixed=~(free & _around(ideal.structure, xyz, faulty)))
        return xyz

    def _with_hydrogens(self, xyz: Floats) -> Floats:
        return self._contacts.centres(self._placer(xyz))

    def _spread(self, values: np.ndarray) -> np.ndarray:
        """From rows for the heavy atoms to rows for all, with zeros for the hydrogens."""
        rows = np.zeros_like(values, shape=(len(self._protonated.xyz), *values.shape[1:]))
        rows[self._heavy] = values
        return rows

    def _energy(self, geometry: Energy, xyz: Floats, looseness: Floats) -> Energy:
        """That of the heavy atoms, with the hydrogens and the goals for the dihedrals of `xyz`."""
        planes = self.ideal.peptides(geometry.target)
        # However hard its neighbours are pushed, a peptide bond must not twist.
        flatness = _PEPTIDE * looseness[self.ideal.structure.residue_of[planes.atoms]].max(axis=1)
        goals = [_goals(group, xyz, looseness) for group in self._torsions(xyz)]
        dihedrals = geometry.dihedrals.joined(Terms.of(*planes, flatness), *goals)
        bonds, angles, dihedrals = (
            terms._replace(atoms=self._heavy[terms.atoms]) for terms in (geometry.bonds, geometry.angles, dihedrals)
        )
        looseness = looseness[self._protonated.residue_of]
        return Energy(
            bonds,
            angles,
            dihedrals,
            self._contacts,
            _OVERLAP,
            repulsion=_REPULSION * _stiffening(looseness),
            target=self._spread(geometry.target),
            tethers=self._spread(geometry.tethers) / looseness,
            riders=self._placer.anchors,
        )

    def _torsions(self, xyz: Floats) -> list[Torsions]:
        structure = self.ideal.structure.moved(xyz)
        return backbone_torsions(structure) + side_chain_torsions(structure)

    def _unfavoured(self, xyz: Floats) -> Ints:
        return residues_below(backbone_torsions(self.ideal.structure.moved(xyz)), xyz, FAVOURED)

    def _poor_residues(self, centres: Floats, target: Floats) -> Ints:
        """Those with a clash, an outlier or a twisted peptide, or no longer favoured as in the start or the target."""
        xyz, omegas = centres[self._heavy], self.ideal.omegas
        clashing = self._protonated.residue_of[self._contacts.overlapping(centres, _NEARLY_A_CLASH)]
        twisted = self.ideal.structure.residue_of[omegas[np.abs(np.sin(measure(xyz, omegas))) > _NEARLY_TWISTED]]
        never_favoured = np.intersect1d(self._unfavoured(target), self._unfavoured(self.ideal.structure.xyz))
        spoilt = np.setdiff1d(self._unfavoured(xyz), never_favoured)
        return np.unique(np.r_[clashing.ravel(), twisted.ravel(), spoilt, residues_below(self._torsions(xyz), xyz)])


def _goals(group: Torsions, xyz: Floats, looseness: Floats) -> Terms:
    """Springs to the nearest favoured angles or, if those are far, to the nearest that are safely allowed.

    Angles that are there already are drawn a little toward the commoner values nearby.
    """
    angles, table = group.angles(xyz), contour(group.contour)
    count = angles.shape[1]
    costs = np.ones(count) if group.contour.startswith("rama") else np.arange(count, 0, -1.0)  # χ1 moves most atoms
    steps = table.steps_to(_JUST_FAVOURED, angles, costs)
    far = np.linalg.norm(steps, axis=1) > _FURTHEST_PULL
    steps[far] = table.steps_to(5 * group.outlier_level, angles[far], costs)
    stays = ~steps.any(axis=1)
    steps[stays] = _PRIOR_VARIANCE * table.log_slopes(angles[stays])
    strengths = _TORSION * _stiffening(looseness[group.residues])
    return Terms.of(group.atoms.reshape(-1, 4), (angles + steps).ravel(), np.repeat(strengths, count))


def _stiffening(looseness: Floats) -> Floats:
    """By how much the terms that a poor residue breaks grow. With no limit, they would bend its bonds."""
    return np.minimum(np.sqrt(looseness), _MOST_STIFFENING)


def _around(structure: Structure, xyz: Floats, residues: Ints) -> Flags:
    """(N,) The atoms of `residues`, and of those that touch them."""
    inside = KDTree(xyz[np.isin(structure.residue_of, residues)])
    is_near = inside.query(xyz, distance_upper_bound=_NEIGHBOURHOOD)[0] < _NEIGHBOURHOOD
    return np.isin(structure.residue_of, structure.residue_of[is_near])
