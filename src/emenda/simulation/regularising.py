"""Sound geometry for heavy atoms, as near as can be to coordinates that lack it."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from emenda.arrays import Flags, Floats
from emenda.restraints.terms import Terms
from emenda.simulation.minimiser.energy import Energy
from emenda.structure.building import build_side_chains
from emenda.structure.geometry.coordination import site_shape
from emenda.structure.geometry.ideal import IdealGeometry
from emenda.structure.geometry.vectors import measure
from emenda.structure.stereochemistry.contacts import Contacts

# In kJ/mol, Å and radians: about a force field's stiffness, and more for planes and centres.
_BOND, _ANGLE, _CENTRE, _RING, _PEPTIDE, _REPULSION = 2500.0, 800.0, 400.0, 200.0, 150.0, 200.0
_METAL_ANGLE = 300.0
_OVERLAP = 0.3
_NEARLY_STRAIGHT = np.radians(160)
_ITERATIONS, _ATTEMPTS = 60, 8
_LOOSENING, _SHAKE = 3, 0.15  # for each failed attempt: what divides the tethers near a fault, and Å of random moves


def regularise(ideal: IdealGeometry, target: Floats, stiffness: Floats, fixed: Flags | None = None) -> Floats:
    """(N, 3) coordinates tethered to `target`, each atom with its `stiffness` in kJ/mol/Å², or held there if `fixed`.

    Where faults remain, as when a bond runs through a ring, side chains are built afresh and their tethers loosened.
    If all attempts fail, the one with the fewest faults is returned.
    """
    structure, rng = ideal.structure, np.random.default_rng(0)
    free = np.ones(len(target), bool) if fixed is None else ~fixed
    energy, held_residues = geometry_energy(ideal, target, stiffness), structure.residue_of[~free]
    # No two atoms at one point, and no three on one line.
    xyz: Floats = target + free[:, None] * rng.normal(0, 1e-3, target.shape)
    inverted = structure.residue_of[ideal.inverted_centres(xyz)]
    xyz = build_side_chains(structure, xyz, np.setdiff1d(inverted, held_residues))
    attempts, looseness = [], np.ones(len(target))
    for attempt in range(_ATTEMPTS):
        looser = replace(energy, tethers=stiffness / looseness, repulsion=energy.repulsion * np.sqrt(looseness))
        xyz = looser.minimised(xyz, free, _ITERATIONS * (1 + 2 * attempt))
        faulty = faulty_atoms(ideal, xyz, free)
        if not faulty.any():
            return xyz
        attempts.append((faulty.sum(), xyz))
        near = np.isin(structure.residue_of, structure.residue_of[faulty]) & free
        looseness[near] *= _LOOSENING
        xyz = xyz + near[:, None] * rng.normal(0, _SHAKE * attempt, xyz.shape)
        afresh = np.setdiff1d(structure.residue_of[near & structure.is_side_chain], held_residues)
        xyz = build_side_chains(structure, xyz, afresh)
    return min(attempts, key=lambda outcome: outcome[0])[1]


def faulty_atoms(ideal: IdealGeometry, xyz: Floats, free: Flags) -> Flags:
    """(N,) The `free` atoms that break a rule of sound geometry, once they are rounded as in a file."""
    return np.isin(np.arange(len(xyz)), ideal.faults(xyz.round(3)).atoms) & free


def geometry_energy(ideal: IdealGeometry, target: Floats, stiffness: Floats) -> Energy:
    """Of the heavy atoms: ideal geometry, metal sites as they were given, repulsion, and tethers to `target`."""
    bonds, angles, dihedrals, contacts = lasting_terms(ideal)
    dihedrals = dihedrals.joined(Terms.of(*ideal.peptides(target), _PEPTIDE))
    return Energy(bonds, angles, dihedrals, contacts, _OVERLAP, np.full(len(target), _REPULSION), target, stiffness)


@lru_cache(maxsize=1)
def lasting_terms(ideal: IdealGeometry) -> tuple[Terms, Terms, Terms, Contacts]:
    """The bonds, angles and dihedrals of `geometry_energy` but for the peptides' planes, and its contacts."""
    structure, given = ideal.structure, ideal.structure.xyz
    site = site_shape(structure, ideal.coordination.atoms)
    # A dihedral along a straight run of atoms, as in an azide, means nothing.
    straight = ideal.angles.atoms[ideal.angles.values > _NEARLY_STRAIGHT, 1]
    rings = Terms.of(*ideal.ring_dihedrals, _RING)
    return (
        Terms.of(*ideal.lengths, _BOND).joined(Terms.of(*ideal.coordination, _BOND)),
        Terms.of(*ideal.angles, _ANGLE).joined(Terms.of(site.angles, measure(given, site.angles), _METAL_ANGLE)),
        Terms.of(*ideal.centres, _CENTRE).joined(
            rings.where(~np.isin(rings.atoms[:, 1:3], straight).any(axis=1)),
            Terms.of(site.planes, measure(given, site.planes), _CENTRE),
        ),
        Contacts.of(structure),
    )
