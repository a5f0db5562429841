"""Metal sites, which point charges alone would not keep: their distances and angles are held as they are given."""

import math
from functools import cache
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import openmm
from openmm import app

from emenda.arrays import Ints
from emenda.simulation.parameters.grafting import force_of
from emenda.simulation.parameters.terms import LennardJones
from emenda.structure.chemistry.connectivity import metal_sites
from emenda.structure.geometry.coordination import site_shape
from emenda.structure.geometry.vectors import measure
from emenda.structure.hydrogens.protonation import ALKALI_METALS
from emenda.structure.model import Structure
from emenda.units import ANGSTROM_PER_NM

# Firmer than real bonds to metals, since the electrostatic pull stays: kJ/mol/nm², kJ/mol/rad² and kJ/mol.
_DISTANCE, _ANGLE, _PLANE = 200_000.0, 400.0, 100.0
_WELL = 80.0  # kJ/mol
_LINEAR = math.radians(170)


def restrained_sites(structure: Structure) -> Ints:
    """(n, 2) Each metal, with an atom that dynamics hold it to. Sodium, potassium and their like stay free."""
    sites = metal_sites(structure)
    return sites[~np.isin(structure.elements[sites[:, 0]], ALKALI_METALS)]


def restrain_metal_sites(system: openmm.System, solute: Structure) -> None:
    """Add springs to `system`, whose first particles are the solute's."""
    sites = restrained_sites(solute)
    xyz, shape = solute.xyz, site_shape(solute, sites)
    for pair, length in zip(sites.tolist(), measure(xyz, sites), strict=True):
        force_of(system, openmm.HarmonicBondForce).addBond(*pair, length / ANGSTROM_PER_NM, _DISTANCE)
    for row, angle in zip(shape.angles.tolist(), measure(xyz, shape.angles), strict=True):
        force_of(system, openmm.HarmonicAngleForce).addAngle(*row, math.pi if angle > _LINEAR else angle, _ANGLE)
    for row, twist in zip(shape.planes.tolist(), measure(xyz, shape.planes), strict=True):
        force_of(system, openmm.PeriodicTorsionForce).addTorsion(*row, 1, twist + math.pi, _PLANE)
    # Within a cofactor, atoms up to two bonds apart lie too close for their Lennard-Jones terms, and get one with its
    # minimum where they are. Their charges still act: only their repulsion balances the solvent's pull on like charges.
    nonbonded = force_of(system, openmm.NonbondedForce)
    for rows in (sites, shape.angles):
        pairs = rows[np.ptp(solute.residue_of[rows], axis=1) == 0][:, [0, -1]]
        if not len(pairs):
            continue
        for first, last in pairs[~solute.bonds.are_within(3, pairs)].tolist():
            product = nonbonded.getParticleParameters(first)[0] * nonbonded.getParticleParameters(last)[0]
            sigma = np.linalg.norm(xyz[first] - xyz[last]) / ANGSTROM_PER_NM / 2 ** (1 / 6)
            nonbonded.addException(first, last, product, sigma, _WELL, True)


def ion_lennard_jones(element: str) -> LennardJones:
    """Amber's for the element's ion in TIP3P water, or for iron's if it has none."""
    known = _ions()
    for charge in ("2+", "+", "3+", "4+"):
        if element + charge in known:
            return known[element + charge]
    return known["Fe2+"]


@cache
def _ions() -> dict[str, LennardJones]:
    root = ElementTree.parse(Path(app.__file__).parent / "data/amber14/tip3p.xml")
    rows = [atom.attrib for atom in root.iterfind("NonbondedForce/Atom")]
    return {row["type"].partition("-")[2]: LennardJones(float(row["sigma"]), float(row["epsilon"])) for row in rows}
