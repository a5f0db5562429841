"""Do two force fields agree better, with each other and with held-out couplings, once both are augmented?

python benchmarks/force_fields.py simulate FOLDER --solvent implicit --time 3ns --platform Reference ff99SB-ILDN ff19SB
python benchmarks/force_fields.py augment FOLDER COUPLINGS

The molecule is zwitterionic Ala3. COUPLINGS is the table of Graf et al. 2007, ala3-scalar-couplings.dat in
openforcefield/proteinbenchmark. Four kinds of coupling are fitted, and the other three are held out.
"""

import csv
import itertools
import tempfile
from contextlib import suppress
from pathlib import Path

import numpy as np
from cyclopts import App

import emenda

FITTED, HELD_OUT = ("1j_n_ca", "2j_n_ca", "3j_hn_cb", "3j_hn_ha"), ("3j_ha_co", "3j_hn_ca", "3j_hn_co")
COLUMNS = ("experiment", "sigma", "msm", "amm")

app = App()


def extended_chain(residues):
    """A flat zigzag of alanines, as PDB text."""
    atoms = {"N": (0, 0.4, 0), "CA": (1.21, -0.4, 0), "C": (2.42, 0.4, 0), "O": (2.42, 1.63, 0)}
    atoms["CB"] = (1.21, -1.3, -1.24)  # the L form
    lines = []
    for residue in range(residues):
        side = (-1) ** residue
        for name, (x, y, z) in atoms.items():
            position = f"{x + 3.63 * residue:8.3f}{y * side:8.3f}{z * side:8.3f}"
            lines.append(f"ATOM  {len(lines) + 1:5}  {name:3} ALA A{residue + 1:4}    {position}\n")
    return "".join(lines)


@app.command
def simulate(folder: Path, *force_fields: str, solvent: str, time: str, platform: str = "auto", hours: float = 24):
    with tempfile.TemporaryDirectory() as scratch:
        start = Path(scratch, "start.pdb")
        start.write_text(extended_chain(3))
        for seed, name in enumerate(force_fields):
            settings = {"solvent": solvent, "time": time, "platform": platform, "max_hours": hours, "seed": seed}
            with suppress(emenda.Stopped):
                emenda.simulate(start, out=folder / name, force_field=name, spacing="2ps", **settings)


@app.command
def augment(folder: Path, couplings: Path):
    """As a control, it also compares two halves of one force field's trajectories: that divergence is only noise."""
    runs = {run.name: sorted(run.glob("*.xtc")) for run in sorted(folder.iterdir()) if (run / "run.json").exists()}
    first = next(iter(runs.values()))
    data = {"data": [f"{kind}:{couplings}" for kind in FITTED], "validate": [f"{k}:{couplings}" for k in HELD_OUT]}
    for simulations in (runs, {"even": first[::2], "odd": first[1::2]}):
        with tempfile.TemporaryDirectory() as out:
            summary = emenda.augment(simulations, out=out, **data).summary
            rows = list(csv.DictReader(Path(out, "observables.csv").read_text().splitlines()))
        print(f"\n{summary['states']} states, lag {summary['lag_ps']:g} ps")
        for name, role in itertools.product(simulations, ("fit", "validate")):
            own = [row for row in rows if (row["simulation"], row["role"]) == (name, role)]
            measured, sigma, *models = np.array([[row[key] for row in own] for key in COLUMNS], float)
            rms, chi = (np.sqrt(np.mean(((models - measured) / scale) ** 2, axis=1)) for scale in (1, sigma))
            print(f"{name}, {role} ({len(own)}): RMS {rms[0]:.2f} -> {rms[1]:.2f} Hz, χ {chi[0]:.2f} -> {chi[1]:.2f}")
        print(summary["comparisons"][0])


if __name__ == "__main__":
    app()
