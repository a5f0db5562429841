"""A refinement of the villin headpiece that OpenMM installs, from synthetic predictions."""

from pathlib import Path

import numpy as np
from openmm import app
from scipy.ndimage import gaussian_filter1d

from emenda.cryoem.maps import DensityMap, write_map
from emenda.cryoem.simulated import simulated_map
from emenda.report.refine.page import write_report
from emenda.runs.atomic import write_text
from emenda.runs.progress import note
from emenda.simulation.regularising import regularise
from emenda.structure.building import complete
from emenda.structure.geometry.ideal import ideal_geometry
from emenda.structure.geometry.vectors import unit
from emenda.structure.hydrogens.adding import add_hydrogens
from emenda.structure.model import Structure
from emenda.structure.reading import read_structure
from emenda.structure.writing import pdb_text
from emenda.workflows.refine.results import SUMMARY, Refinement

_MEMBERS = 10
_SHARED_ERROR, _OWN_ERROR = 1.2, 0.4  # Å
_SYNTHETIC = (
    "This example is synthetic. Its predictions are copies of the villin headpiece, bent at random. They share most of "
    "their error, as real predictions do, and so the gain is small."
)


def prepare(folder: Path) -> list[str | Path]:
    note(_SYNTHETIC)
    native, rng = villin(), np.random.default_rng(0)
    shared = bent(native, _SHARED_ERROR, rng)
    (folder / "ensemble").mkdir(exist_ok=True)
    write_text(folder / "native.pdb", pdb_text(native))
    write_text(folder / "start.pdb", pdb_text(bent(shared, _OWN_ERROR, rng)))
    for number in range(1, _MEMBERS + 1):
        member = bent(shared, _OWN_ERROR * rng.uniform(1, 2.5), rng)
        write_text(folder / "ensemble" / f"member_{number:02}.pdb", pdb_text(member))
    write_map(_pair_map(native, rng), folder / "map.mrc")
    whole = add_hydrogens(bent(native, 0, rng))  # with ideal geometry: the native is a snapshot of warm dynamics
    write_text(folder / "rdcs.csv", _rdc_table(whole, range(1, 5), rng))
    write_text(folder / "held_out.csv", _rdc_table(whole, range(5, 6), rng))
    start, ensemble, reference, out = (folder / name for name in ("start.pdb", "ensemble", "native.pdb", "refined"))
    return [start, "--ensemble", ensemble, "--native", reference, "--out", out]


def mark_as_synthetic(folder: Path) -> None:
    """Say so in the report too, which is read apart from the terminal."""
    results = Refinement.open(folder / "refined").results.changed(caveat=_SYNTHETIC)
    results.write(folder / "refined" / SUMMARY)
    write_report(folder / "refined", results)


def _pair_map(native: Structure, rng: np.random.Generator) -> DensityMap:
    """Of two copies that touch, related by a half turn, in a frame that has nothing to do with the start's."""
    copy = (native.xyz - native.xyz.mean(axis=0))[:, [1, 2, 0]] + [11, 0, 0]
    return simulated_map(np.concatenate([copy, copy * [-1, -1, 1]]) + 100, 3.2, noise=0.12, rng=rng)


def _rdc_table(structure: Structure, media: range, rng: np.random.Generator) -> str:
    """The RDCs of the amide N-H bonds, with a random alignment in each medium."""
    ends, lines = structure.atoms_named(["N", "H"]), ["kind,residue,atom,residue2,atom2,value,medium"]
    bonds = unit(structure.xyz[ends[:, 1]] - structure.xyz[ends[:, 0]])
    for medium in media:
        tensor = rng.normal(0, 8, (3, 3))
        values = np.einsum("ri,ij,rj->r", bonds, tensor, bonds) - np.trace(tensor) / 3
        for residue in np.flatnonzero(ends.min(axis=1) >= 0)[1:]:
            number = structure.residues[residue].number
            lines.append(f"rdc,{number},N,{number},H,{values[residue]:.1f},{medium}")
    return "\n".join(lines) + "\n"


def villin() -> Structure:
    solvated = read_structure(Path(app.__file__).parent / "data" / "test.pdb")
    return complete(solvated.subset(solvated.is_protein))


def bent(structure: Structure, size: float, rng: np.random.Generator) -> Structure:
    """Moved by a smooth random field along the chain, of about `size` Å, and given sound geometry again."""
    field = gaussian_filter1d(rng.normal(size=(len(structure.residues), 3)), 2.5, axis=0)
    field -= field.mean(axis=0)
    field *= size / np.sqrt((field**2).sum(axis=1).mean())
    target = structure.xyz + field[structure.residue_of]
    return structure.moved(regularise(ideal_geometry(structure), target, np.full(len(target), 10.0)))
