"""Make the trajectories of `emenda example augment`: zwitterionic Ala5, ff99SB-ILDN, OBC implicit solvent, 300 K.

python benchmarks/simulate_ala5.py src/emenda/examples/ala5
"""

import io
import sys
from pathlib import Path

import numpy as np
import openmm
from openmm import app, unit
from pdbfixer import PDBFixer

RUNS, FRAMES, STEPS_PER_FRAME = 4, 1500, 500  # 4 fs a step: 2 ps a frame, 3 ns a run


def extended_chain():
    """A flat zigzag backbone, which PDBFixer completes from its templates."""
    lines = []
    for residue in range(5):
        side = (-1) ** residue
        atoms = {"N": (0, 0.4, 0), "CA": (1.21, -0.4, 0), "C": (2.42, 0.4, 0), "O": (2.42, 1.63, 0)}
        atoms["CB"] = (1.21, -1.3, -1.24)  # the L form
        for name, (x, y, z) in atoms.items():
            position = f"{x + 3.63 * residue:8.3f}{y * side:8.3f}{z * side:8.3f}"
            lines.append(f"ATOM  {len(lines) + 1:5}  {name:3} ALA A{residue + 1:4}    {position}")
    fixer = PDBFixer(pdbfile=io.StringIO("\n".join(lines)))
    fixer.findMissingResidues()
    fixer.findMissingAtoms()
    fixer.addMissingAtoms(seed=1)
    fixer.addMissingHydrogens(7.0)
    return fixer.topology, fixer.positions


def main(folder):
    topology, positions = extended_chain()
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
