"""Sound geometry, judged with none of Emenda's code: biotite reads and bonds the atoms, and Amber gives the lengths."""

import io
from functools import cache
from itertools import pairwise
from pathlib import Path
from xml.etree import ElementTree

import biotite.structure as struc
import numpy as np
from biotite.structure import info
from biotite.structure.io.pdb import PDBFile
from openmm import app
from scipy.spatial import KDTree

RINGS = {
    "HIS": "CG ND1 CD2 CE1 NE2",
    "PHE": "CG CD1 CD2 CE1 CE2 CZ",
    "TYR": "CG CD1 CD2 CE1 CE2 CZ",
    "TRP": "CG CD1 CD2 NE1 CE2 CE3 CZ2 CZ3 CH2",
}
CENTRES = {"": "CA N C CB", "ILE": "CB CA CG1 CG2", "THR": "CB CA OG1 CG2"}


def amino_acids(path):
    # biotite wants the columns that follow the coordinates.
    lines = [
        line[:54] + "  1.00  0.00".ljust(23) + line[12:16].strip(" 123")[0]
        for line in path.read_text().splitlines()
        if line.startswith("ATOM")
    ]
    atoms = PDBFile.read(io.StringIO("\n".join(lines))).get_structure(model=1)
    return atoms[struc.filter_canonical_amino_acids(atoms) & (atoms.element != "H")]


def faults(path, cis_allowed=()):
    """A line for each fault among the amino acids of a PDB file. `cis_allowed` are the residues before cis peptides."""
    atoms = amino_acids(path)
    names = [f"{a.res_name} {a.chain_id}{a.res_id}{a.ins_code} {a.atom_name}" for a in atoms]
    bonds = _bonds(atoms)
    found = []
    for i, j in bonds:
        if abs(struc.distance(atoms.coord[i], atoms.coord[j]) - _length(atoms[i], atoms[j])) > 0.08:
            found.append(f"bond {names[i]} - {names[j]}")
    around = [{i} for i in range(len(atoms))]
    for i, j in bonds:
        around[i].add(j)
        around[j].add(i)
    found += [
        f"clash {names[i]} - {names[j]}" for i, j in KDTree(atoms.coord).query_pairs(2.3) if not around[i] & around[j]
    ]
    for residue in struc.residue_iter(atoms):
        name, label = residue.res_name[0], f"{residue.res_name[0]} {residue.res_id[0]}"
        ideal = info.residue(name)
        if missing := set(ideal.atom_name[ideal.element != "H"]) - {"OXT", *residue.atom_name}:
            found.append(f"{label} lacks {sorted(missing)}")
            continue
        if name in RINGS:
            ring = _points(residue, RINGS[name])
            ring -= ring.mean(axis=0)
            found += [f"bent ring {label}"] * bool(np.abs(ring @ np.linalg.svd(ring)[2][2]).max() > 0.1)
        for centre in [CENTRES[key] for key in ("", name) if key in CENTRES and name != "GLY"]:
            found += [f"inverted {label}"] * bool(_volume(residue, centre) * _volume(ideal, centre) <= 0)
    return found + [f"cis after residue {at}" for at in cis_peptides(atoms) if at not in cis_allowed]


def cis_peptides(atoms):
    """The index of the residue before each."""
    residues, found = list(struc.residue_iter(atoms)), []
    for at, (first, second) in enumerate(pairwise(residues)):
        points = [*_points(first, "CA C"), *_points(second, "N CA")]
        if len(points) == 4 and struc.distance(*points[1:3]) < 2 and abs(struc.dihedral(*points)) < np.pi / 2:
            found.append(at)
    return found


def _bonds(atoms):
    residue = struc.get_all_residue_positions(atoms)
    inside = struc.connect_via_residue_names(atoms, inter_residue=False).as_array()[:, :2].tolist()
    across = [
        [i, j]
        for i, j in KDTree(atoms.coord).query_pairs(2.3)
        if (pair := (atoms.atom_name[i], atoms.atom_name[j])) == ("SG", "SG")
        or (pair == ("C", "N") and residue[j] == residue[i] + 1)
    ]
    return inside + across


def _length(a, b):
    if a.atom_name == b.atom_name == "SG":
        return 2.04
    types, lengths = _amber()
    return lengths[frozenset(types[atom.res_name, atom.atom_name.replace("OXT", "O")] for atom in (a, b))]


@cache
def _amber():
    root = ElementTree.parse(Path(app.__file__).parent / "data" / "amber14" / "protein.ff14SB.xml").getroot()
    types = {
        (residue.get("name").replace("HIE", "HIS"), atom.get("name")): atom.get("type")
        for residue in root.iter("Residue")
        for atom in residue.iter("Atom")
    }
    bonds = root.find("HarmonicBondForce")
    return types, {frozenset((b.get("type1"), b.get("type2"))): 10 * float(b.get("length")) for b in bonds}


def _points(residue, names):
    return np.array([xyz for name in names.split() for xyz in residue.coord[residue.atom_name == name]])


def _volume(residue, names):
    centre, *others = _points(residue, names)
    return np.linalg.det(others - centre)
