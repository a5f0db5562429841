"""Do two force fields agree better, with each other and with held-out couplings, once both are augmented?

    python benchmarks/force_fields.py simulate FOLDER --solvent implicit --time 3ns ff99SB-ILDN ff19SB
    python benchmarks/force_fields.py augment FOLDER COUPLINGS

The molecule is zwitterionic Ala3. COUPLINGS is the table of Graf et al. 2007, ala3-scalar-couplings.dat in
openforcefield/proteinbenchmark. Four kinds of coupling are fitted, and the other three are held out.
"""

import tempfile
from pathlib import Path

from cyclopts import App

import emenda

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
            emenda.simulate(start, out=folder / name, force_field=name, spacing="2ps", **settings)


if __name__ == "__main__":
    app()
