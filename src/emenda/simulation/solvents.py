"""The systems of unbiased dynamics, in water or in the generalised Born model of it."""

from collections.abc import Sequence

import openmm
from openmm import app, unit
from openmm.app.internal.customgbforces import GBSAOBC2Force

from emenda.arrays import Floats
from emenda.simulation.engine import Dynamics
from emenda.simulation.molecules import Molecules, in_same_water
from emenda.simulation.streamlining import nonbonded_force, streamlined

DYNAMICS = Dynamics(timestep=0.004, friction=1)

_BONDS = {"constraints": app.HBonds, "hydrogenMass": 3 * unit.amu, "removeCMMotion": False}
_CLEARANCE = 20.0  # Å from its images: with no restraint, a protein needs room to open
_AMBER_CUTOFF, _CHARMM_CUTOFF, _CHARMM_SWITCH = 9.0, 12.0, 10.0  # Å, as their authors use them


def explicit_system(
    solute: Molecules, conformations: Sequence[Floats]
) -> tuple[openmm.System, Molecules, Sequence[Floats]]:
    """The system, its molecules, and their coordinates for each conformation of the solute."""
    is_charmm = solute.force_field == "CHARMM36"
    cutoff = _CHARMM_CUTOFF if is_charmm else _AMBER_CUTOFF
    molecules, starts = in_same_water(solute, conformations, _CLEARANCE, cutoff)
    system = molecules.system(
        nonbondedMethod=app.PME,
        nonbondedCutoff=cutoff * unit.angstrom,
        switchDistance=_CHARMM_SWITCH * unit.angstrom if is_charmm else None,
        **_BONDS,
    )
    return streamlined(system), molecules, starts


def implicit_system(
    solute: Molecules, conformations: Sequence[Floats]
) -> tuple[openmm.System, Molecules, Sequence[Floats]]:
    """OBC2 with no cutoff: the model of OpenMM's implicit/obc2.xml, in the built-in force, which is faster."""
    system = solute.system(nonbondedMethod=app.NoCutoff, **_BONDS)
    nonbonded, solvent = nonbonded_force(system), openmm.GBSAOBCForce()
    solvent.setSolventDielectric(78.5)
    for index, (radius, scale) in enumerate(GBSAOBC2Force.getStandardParameters(solute.topology)):
        solvent.addParticle(nonbonded.getParticleParameters(index)[0], radius, scale)
    system.addForce(solvent)
    return streamlined(system), solute, conformations


SOLVENTS = {"explicit": explicit_system, "implicit": implicit_system}
