"""The structures of a refinement in one 3D view."""

import base64
import zlib
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy import ndimage

from emenda.arrays import Floats
from emenda.cryoem.maps import DensityMap
from emenda.report.refine.assessment import GOOD_CONFIDENCE, POOR_CONFIDENCE
from emenda.report.refine.figures import MODEL_COLOURS
from emenda.report.refine.residues import Residues
from emenda.report.refine.verdict import POOR_FIT
from emenda.report.viewer import Colouring, Density, Molecule, Scale, Viewer
from emenda.runs.atomic import read_arrays
from emenda.structure.comparison.matching import match_residues
from emenda.structure.model import Structure
from emenda.structure.reading import read_structure
from emenda.structure.writing import pdb_text

_START_COLOUR, _NATIVE_COLOUR = "#8c8c8c", "#e020c0"
_TRUST_COLOURS = ("#ff7d45", "#ffdb13", "#65cbf3", "#0053d6")  # those of AlphaFold's pLDDT
_MOVEMENT_COLOURS = ("#4575b4", "#91d6db", "#fee060", "#fc8d39", "#d71c1c")
_CONFIDENCE = Scale("confidence", (POOR_CONFIDENCE, GOOD_CONFIDENCE, 90), _TRUST_COLOURS, 0)
_MAP_FIT = Scale("map correlation", (POOR_FIT, 0.6, 0.8), _TRUST_COLOURS, 2)

# These keep the page small.
_MOST_ATOMS = 5_000
"""Beyond this, only model 1 has side chains, and beyond four times this none has."""
_MOST_VOXELS, _MAP_LEVELS, _MAP_REACH = 1_000_000, 24, 3.5


def viewer(folder: Path, residues: Residues) -> Viewer:
    results, start = residues.results, residues.start
    scales = _scales(residues) if results.models else {}
    molecules = [Molecule("start", _text(start, residues), True, _START_COLOUR, "background" if scales else "subject")]
    for index, (model, colour) in enumerate(zip(residues.models, MODEL_COLOURS, strict=False)):
        values = {scale.label: _as_shown(rows[index], scale) for scale, rows in scales.items() if index < len(rows)}
        text = _text(model, residues, 4 * _MOST_ATOMS if index == 0 else _MOST_ATOMS)
        molecules.append(Molecule(f"model {index + 1}", text, index == 0, colour, values=values))
    if results.native:
        text = _text(read_structure(folder / results.native.superposed), residues)
        molecules.append(Molecule("native", text, False, _NATIVE_COLOUR, "reference"))
    caption, density = "The thin grey line is the start." if results.models else "", None
    if (folder / "map.npz").exists():
        density = _density(DensityMap(**read_arrays(folder / "map.npz")), [*residues.models, start][0].xyz)
        caption += f" The map is shown within {_MAP_REACH:g} Å of {'model 1' if results.models else 'the start'}."
    colourings: list[Colouring | Scale] = [*scales, Colouring("chain", "chain")]
    colourings.insert(len(scales) if results.has_confidence else 0, Colouring("structure"))
    return Viewer(molecules, colourings, caption, len(start.ca) < 15, residues.labels, residues.ligands, density)


def _scales(residues: Residues) -> dict[Scale, Floats]:
    """Each with the (models, R) values of as many models as have them."""
    scales = {_CONFIDENCE: residues.confidence} if residues.results.has_confidence else {}
    scales[Scale("movement", tuple(residues.movement_edges), _MOVEMENT_COLOURS, 2, " Å")] = residues.movement
    if residues.map_fit is not None:
        scales[_MAP_FIT] = residues.map_fit[:1]
    return scales


def _as_shown(values: Floats, scale: Scale) -> list[float | None]:
    """Rounded, so that a residue which is said to have 90 is not painted as under 90."""
    return [None if np.isnan(value) else round(value, scale.digits) for value in values.tolist()]


def _text(structure: Structure, residues: Residues, most_atoms: int = _MOST_ATOMS) -> str:
    """PDB text, with each residue's place among `residues` for its B factor."""
    start = residues.start
    places = np.append(np.argsort(residues.order), -1)  # the last serves residues that the start lacks
    own = places[:-1] if structure.residues == start.residues else places[match_residues(start, structure)]
    structure = replace(structure, b_factors=own / 100)
    if len(structure.xyz) > most_atoms:
        structure = structure.subset(~structure.is_side_chain)
    return pdb_text(structure)


def _density(whole: DensityMap, xyz: Floats) -> Density | None:
    """About (N, 3) atoms. The first contour encloses nine tenths of them. None if they lie in no density."""
    near = whole.cropped(xyz, _MAP_REACH + whole.spacing)
    if not near.values.size:
        return None
    spacing = max(near.spacing * (near.values.size / _MOST_VOXELS) ** (1 / 3), whole.resolution / 4)
    shape = tuple(int((side - 1) * near.spacing / spacing) + 1 for side in near.values.shape)
    values = ndimage.affine_transform(near.values, np.full(3, spacing / near.spacing), output_shape=shape, order=1)
    grid = replace(near, values=values, spacing=spacing)
    contour, top = np.quantile(grid.at(xyz), [0.1, 0.98])
    if top <= 0:
        return None
    levels, nodes = np.zeros(shape, np.uint8), tuple(grid.nodes_near(xyz, _MAP_REACH)[0].T)
    levels[nodes] = np.ceil(values[nodes] / top * _MAP_LEVELS).clip(0, _MAP_LEVELS)
    first = int(np.clip(round(contour / top * _MAP_LEVELS), _MAP_LEVELS // 3, _MAP_LEVELS - 1))
    packed = base64.b64encode(zlib.compress(levels.tobytes())).decode()
    return Density(packed, shape, grid.origin.tolist(), float(spacing), first, _MAP_LEVELS)
