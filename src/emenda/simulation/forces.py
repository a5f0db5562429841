"""A restraint as OpenMM forces."""

import itertools
import re
from dataclasses import replace

import numpy as np
import openmm

from emenda.arrays import Floats, Ints
from emenda.restraints.terms import REPULSION_CUTOFF, Restraint, Terms
from emenda.structure.bonds import Bonds
from emenda.units import ANGSTROM_PER_NM

STRENGTH = "strength"
"""The context's parameter λ, which scales every term."""
TETHER, DENSITY = "tether", "density"
"""The parameters that scale `tether_force` and `grid_force`."""
SOLUTE_SCALE, SOLUTE_CHARGE = "solute_scale", "solute_charge"
"""The parameters with which `heating` weakens the solute."""

_CONTACT_WIDTH = 0.7  # Å
_ORIENTED_PARTICLES, _SWING_STIFFNESS = 200, 10.0  # at most; kJ/mol/Å²
_IN_ANGSTROMS = f"; x = {ANGSTROM_PER_NM} * r"
FORMULAS = {
    "bonds": "k * (x - x0)^2 / 2" + _IN_ANGSTROMS,
    "angles": "k * (theta - x0)^2 / 2",
    "rigid_dihedrals": "k * d^2 / 2; d = e - 2 * pi * floor(e / (2 * pi) + 0.5); e = theta - x0; pi = " + str(np.pi),
    "flexible_dihedrals": "k * (1.5 - cos(theta - x0) - cos(3 * (theta - x0)) / 2)",
    "contacts": "k * s * (s - 2); s = (x0 / x)^6" + _IN_ANGSTROMS,
    "wells": "(-k) * exp(-((x - x0) / width)^2 / 2)" + _IN_ANGSTROMS,
}
"""Stored systems hold these texts, and the CPU engine knows each force by its own."""
REPULSION = f"step({REPULSION_CUTOFF} - x) / x^12" + _IN_ANGSTROMS
SCALED_TORSION = f"{SOLUTE_SCALE} * k * (1 + cos(n * theta - phase))"
_KINDS = {
    2: (openmm.CustomBondForce, "addPerBondParameter", "addBond"),
    3: (openmm.CustomAngleForce, "addPerAngleParameter", "addAngle"),
    4: (openmm.CustomTorsionForce, "addPerTorsionParameter", "addTorsion"),
}


def add_restraint(system: openmm.System, restraint: Restraint, particles: Ints) -> None:
    """Add λV to `system`, with λ at 1. The restraint's atom i is `particles[i]`."""
    for name, terms in restraint.term_sets().items():
        if len(terms.atoms):
            system.addForce(_listed(FORMULAS[name], particles[terms.atoms], np.column_stack(terms[1:])))
    if restraint.repulsion:
        _add_repulsion(system, restraint, particles)


def with_bounded_contacts(restraint: Restraint) -> Restraint:
    """With a Gaussian well of the same depth in place of each Lennard-Jones contact.

    Where the restraint is off, two atoms can come much closer than their contact's length. Its wall would then hold the
    walk at the coldest temperature, or blow the dynamics up as soon as it was switched on.
    """
    contacts = restraint.contacts
    wells = Terms.of(contacts.atoms, contacts.values, contacts.strengths, _CONTACT_WIDTH)
    return replace(restraint, contacts=Restraint().contacts, wells=restraint.wells.joined(wells))


def tether_force(particles: Ints, xyz: Floats, stiffness: Floats, periodic: bool = False) -> openmm.Force:
    """Springs to (n, 3) places, in kJ/mol/Å², whose pull levels off at 1 Å so that a wrong place strains nothing."""
    force = openmm.CustomExternalForce(tether_formula(periodic))
    force.addGlobalParameter(TETHER, 1)
    for name in ("x0", "y0", "z0", "k"):
        force.addPerParticleParameter(name)
    for particle, row in zip(
        particles.tolist(), np.column_stack([xyz / ANGSTROM_PER_NM, stiffness]).tolist(), strict=True
    ):
        force.addParticle(particle, row)
    return force


def orientation_force(particles: Ints, xyz: Floats) -> openmm.Force:
    """Keeps the `particles` turned as they are in (all particles, 3) `xyz`, so that the outermost swing by about 0.5 Å.

    It depends on their best superposition alone, and so favours no conformation.
    """
    radius = np.linalg.norm(xyz[particles] - xyz[particles].mean(axis=0), axis=1).max()
    some = particles[:: len(particles) // _ORIENTED_PARTICLES + 1]
    places = [openmm.Vec3(*place) for place in (xyz / ANGSTROM_PER_NM).tolist()]
    return openmm.OrientationRestraintForce(_SWING_STIFFNESS * radius**2, places, some.tolist())


def tether_formula(periodic: bool) -> str:
    """That of `tether_force`, by which the CPU engine knows it."""
    square = "periodicdistance(x, y, z, x0, y0, z0)^2" if periodic else "(x - x0)^2 + (y - y0)^2 + (z - z0)^2"
    return f"{TETHER} * k * sqrt(1 + {ANGSTROM_PER_NM**2} * ({square}))"


def grid_force(particles: Ints, energies: Floats, origin: Floats, spacing: float) -> openmm.Force:
    """Each particle's energy is read from a grid, linearly between its points; beyond it, from its nearest face."""
    corners = [
        " * ".join(f"f{axis}" if up else f"(1 - f{axis})" for axis, up in zip("xyz", ups, strict=True))
        + " * grid(ix + {}, iy + {}, iz + {})".format(*ups)
        for ups in itertools.product((0, 1), repeat=3)
    ]
    places = [
        f"f{axis} = u{axis} - i{axis}; i{axis} = floor(u{axis});"
        f"u{axis} = max(0, min({size - 1.001}, ({ANGSTROM_PER_NM} * {axis}1 - ({start})) / {spacing}))"
        for axis, size, start in zip("xyz", energies.shape, origin, strict=True)
    ]
    force = openmm.CustomCompoundBondForce(1, f"{DENSITY} * ({' + '.join(corners)}); {';'.join(places)}")
    force.addGlobalParameter(DENSITY, 1)
    force.addTabulatedFunction("grid", openmm.Discrete3DFunction(*energies.shape, energies.ravel("F").tolist()))
    for particle in particles.tolist():
        force.addBond([particle], [])
    return force


def grid_placement(formula: str) -> tuple[list[float], float]:
    """The origin and the spacing that `grid_force` has written in its formula."""
    found = re.findall(r"[xyz]1 - \((.+?)\)\) / (.+?)\)", formula)
    return [float(start) for start, _ in found], float(found[0][1])


def _listed(formula: str, particles: Ints, parameters: Floats) -> openmm.Force:
    kind, declare, add = _KINDS[particles.shape[1]]
    force = kind(f"{STRENGTH} * {formula}")
    force.addGlobalParameter(STRENGTH, 1)
    for name in ("x0", "k", "width")[: parameters.shape[1]]:
        getattr(force, declare)(name)
    for row, values in zip(particles.tolist(), parameters.tolist(), strict=True):
        getattr(force, add)(*row, values)
    return force


def _add_repulsion(system: openmm.System, restraint: Restraint, particles: Ints) -> None:
    """OpenMM wants all nonbonded forces to share their exclusions, so contacts get their repulsion taken back."""
    force = openmm.CustomNonbondedForce(f"{STRENGTH} * {restraint.repulsion} * {REPULSION}")
    force.addGlobalParameter(STRENGTH, 1)
    for _ in range(system.getNumParticles()):
        force.addParticle([])
    bonded = particles[np.unique(restraint.bonds.atoms)]
    force.addInteractionGroup(bonded.tolist(), bonded.tolist())
    main = next((other for other in system.getForces() if isinstance(other, openmm.NonbondedForce)), None)
    if main is None:
        excluded = particles[Bonds.of(restraint.bonds.atoms, len(particles)).within(3)].tolist()
    else:
        excluded = [main.getExceptionParameters(index)[:2] for index in range(main.getNumExceptions())]
        force.setNonbondedMethod(force.CutoffPeriodic)
        force.setCutoffDistance(main.getCutoffDistance())
    for pair in excluded:
        force.addExclusion(*pair)
    system.addForce(force)
    contacts = particles[restraint.contact_pairs]
    contacts = contacts[np.isin(contacts, bonded).all(axis=1)]
    if len(contacts):
        system.addForce(_listed(f"({-restraint.repulsion}) * {REPULSION}", contacts, np.empty((len(contacts), 0))))
