"""Make the trajectories of `emenda example augment`: zwitterionic Ala5, ff99SB-ILDN, OBC implicit solvent, 300 K.

python benchmarks/simulate_ala5.py src/emenda/examples/ala5
"""

import io
import sys
from pathlib import Path

import numpy as np
import openmm
from force_fields import extended_chain
from openmm import app, unit
from pdbfixer import PDBFixer

RUNS, FRAMES, STEPS_PER_FRAME = 4, 1500, 500  # 4 fs a step: 2 ps a frame, 3 ns a run


def ala5():
    fixer = PDBFixer(pdbfile=io.StringIO(extended_chain(5)))
    fixer.findMissingResidues()
    fixer.findMissingAtoms()
    fixer.addMissingAtoms(seed=1)
    fixer.addMissingHydrogens(7.0)
    return fixer.topology, fixer.positions


def main(folder):
    topology, positions = ala5()
    field = app.ForceField("amber99sbildn.xml", "amber99_obc.xml")
    system = field.createSystem(topology, constraints=app.HBonds, hydrogenMass=3 * unit.amu)
    for run in range(1, RUNS + 1):
        integrator = openmm.LangevinMiddleIntegrator(300, 1.0, 0.004)
        integrator.setRandomNumberSeed(run)
        simulation = app.Simulation(topology, system, integrator, openmm.Platform.getPlatformByName("Reference"))
        simulation.context.setPositions(positions)
        simulation.minimizeEnergy()
        if run == 1:
            start = simulation.context.getState(positions=True).getPositions(asNumpy=True)
            with (folder / "ala5.pdb").open("w") as stream:
                app.PDBFile.writeFile(topology, np.round(start.value_in_unit(unit.angstrom), 3), stream)
        simulation.step(25_000)
        simulation.reporters.append(app.XTCReporter(str(folder / f"run{run}.xtc"), STEPS_PER_FRAME))
        simulation.step(FRAMES * STEPS_PER_FRAME)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
