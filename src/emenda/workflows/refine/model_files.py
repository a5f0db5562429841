"""The files in which a model is handed out."""

from pathlib import Path

import numpy as np
from scipy.ndimage import binary_opening

from emenda.arrays import Floats
from emenda.results.refinement import Results
from emenda.runs.atomic import write_text
from emenda.runs.ownership import remove_if_ours
from emenda.runs.tables import write_csv
from emenda.structure.files.mmcif import mmcif_text
from emenda.structure.hydrogens.adding import add_hydrogens
from emenda.structure.model import Residue, Structure
from emenda.structure.writing import pdb_text

_SHORTEST_PIECE = 3


def write_model(model: Structure, folder: Path, stem: str, confidence: Floats | None = None) -> str:
    """As PDB and as mmCIF, with any (R,) `confidence` for B factors. Gives the PDB file's name."""
    shown = model if confidence is None else model.moved(model.xyz, b_factors=confidence)
    write_text(folder / f"{stem}.pdb", pdb_text(shown))
    write_text(folder / f"{stem}.cif", mmcif_text(shown, confidence))
    return f"{stem}.pdb"


def write_ranked_model(
    model: Structure, folder: Path, rank: int, confidence: Floats | None, hydrogens: bool, trim: float | None
) -> str:
    """As `write_model`, and again without the residues whose confidence is under `trim`, if any are left."""
    model = add_hydrogens(model) if hydrogens else model
    remove_model(folder, f"model_{rank}_trimmed")
    if trim is not None and confidence is not None:
        kept = binary_opening(confidence >= trim, np.ones(_SHORTEST_PIECE))
        kept[model.ligands] = confidence[model.ligands] >= trim
        if kept[model.amino_acids].any():
            write_model(model.subset(kept[model.residue_of]), folder, f"model_{rank}_trimmed", confidence[kept])
    return write_model(model, folder, f"model_{rank}", confidence)


def write_residue_table(folder: Path, start: Structure, results: Results) -> None:
    """With a map: the fit and the confidence of each residue of model 1."""
    if results.map is None:
        return
    best = results.models[0]
    confidence = dict(zip(start.amino_acids.tolist(), best.confidence, strict=True))
    rows = [
        residue._asdict() | dict(fit) | {"confidence": confidence.get(index, best.other_confidence.get(fit.residue))}
        for index, (residue, fit) in enumerate(zip(start.residues, results.map.residues, strict=True))
    ]
    write_csv(folder / "residues.csv", [*Residue._fields, "correlation", "q_score", "confidence"], rows)


def remove_model(folder: Path, stem: str) -> None:
    """What an earlier run in this folder wrote under that name."""
    for ending in ("pdb", "cif"):
        remove_if_ours(folder / f"{stem}.{ending}")
