"""MDTraj's topologies as structures, with the same names and numbers whichever program wrote them."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from string import ascii_lowercase, ascii_uppercase

import mdtraj
import numpy as np

from emenda.arrays import Floats, Ints
from emenda.errors import InputError
from emenda.structure.chemistry.amino_acids import AMINO_ACIDS
from emenda.structure.chemistry.connectivity import from_atoms, unbonded
from emenda.structure.chemistry.elements import element_of
from emenda.structure.chemistry.names import IONS, WATERS, is_hydrogen, standard_atom, standard_residue
from emenda.structure.chemistry.templates import NUCLEOTIDES, TEMPLATES
from emenda.structure.geometry.unwrapping import Unwrapping
from emenda.structure.model import Residue, Structure
from emenda.trajectories.files import reading

MOST_RESIDUES = 2000
_MOST_COPIES_OF_A_LIGAND = 8
_NUMBERED_FROM_ZERO = (".prmtop", ".parm7", ".prm7")  # by MDTraj: AMBER itself counts from 1
_VIRTUAL_SITES = ("M", "LP")  # how their names begin
_HYDROGENS = {"HN": "H", "H5'1": "H5'", "H5'2": "H5''", "H2'1": "H2'", "H2'2": "H2''", "HO'2": "HO2'"}
_HYDROGENS_BY_RESIDUE = {("ILE", f"HD{n}"): f"HD1{n}" for n in "123"} | {("DT", f"H5{n}"): f"H7{n}" for n in "123"}


def read_topology(path: Path) -> mdtraj.Topology:
    with reading(path, "a topology. Give a PDB, mmCIF, GRO, PSF or PRMTOP file"):
        topology = mdtraj.load_topology(str(path))
    if path.suffix in _NUMBERED_FROM_ZERO:
        for residue in topology.residues:
            residue.resSeq = residue.index + 1
    return topology


def solute_atoms(topology: mdtraj.Topology, path: Path) -> Ints:
    """The polymers and ligands: no water, ions, lipids or virtual sites."""
    copies, kept, count = Counter(residue.name for residue in topology.residues), [], 0
    for residue in topology.residues:
        if residue.is_water or residue.name in WATERS:
            continue
        names = [atom.name.replace("*", "'") for atom in residue.atoms]
        is_standard = standard_residue(residue.name, tuple(names)) in TEMPLATES
        is_polymer = is_standard or residue.is_protein or (len(names) > 3 and ("CA" in names or "C4'" in names))
        if is_polymer or (len(names) > 1 and copies[residue.name] <= _MOST_COPIES_OF_A_LIGAND):
            kept += [each.index for each in residue.atoms if not (is_standard and each.name.startswith(_VIRTUAL_SITES))]
            count += 1
    if not 0 < count <= MOST_RESIDUES:
        raise InputError(f"{path} has {count:,} residues besides solvent. It must have 1 to {MOST_RESIDUES:,}.")
    return np.array(sorted(kept))


def to_structure(topology: mdtraj.Topology, xyz: Floats, name: str, box: Floats | None = None) -> Structure:
    """All atoms of a topology, in its order, in one conformation (atoms, 3) in Å, which a `box` may have cut."""
    residues, names, elements = [], [], []
    for residue in topology.residues:
        written = tuple(atom.name for atom in residue.atoms)
        own = _residue_name(residue.name, written)
        residues.append(Residue(_chain_name(residue), int(residue.resSeq), "", own))
        names += _atom_names(own, written)
        elements += [_element(own, atom) for atom in residue.atoms]
    residue_of = np.array([atom.residue.index for atom in topology.atoms])
    atoms = residue_of, np.array(names), np.array(elements)
    one_chain, xyz = np.zeros(len(residues), int), np.asarray(xyz, float)
    if box is not None:
        cut = unbonded(name, residues, one_chain, *atoms, xyz)
        whole = xyz[None].astype(np.float32)
        Unwrapping.of(cut, xyz, box).apply(whole, box[None])
        xyz = whole[0].astype(float)
    return _with_chains(from_atoms(name, residues, one_chain, *atoms, xyz))


def _chain_name(residue: mdtraj.core.topology.Residue) -> str:
    """CHARMM-GUI calls chain B the segment PROB, and in PDB files it gives every protein the chain P."""
    segment, chain = residue.segment_id, (residue.chain.chain_id or "").strip()
    return segment[3] if re.fullmatch("(PRO|DNA|RNA)[A-Z]", segment) else chain or segment


def _with_chains(structure: Structure) -> Structure:
    """GRO and PRMTOP files name no chains. One ends where no bond leads on, unless the numbers tell of a gap."""
    names = np.array([residue.chain for residue in structure.residues])
    numbers = np.array([residue.number for residue in structure.residues])
    is_ligand = np.isin(np.arange(len(names)), structure.ligands)
    has_backbone = np.min(structure.backbone_ends, axis=0) >= 0
    steps, is_unnamed = np.diff(numbers), not any(names)
    is_broken = ~structure.linked[:-1] & ((has_backbone[1:] & has_backbone[:-1] & (steps == 1)) | (steps < 0))
    chain_of = np.r_[0, np.cumsum((names[1:] != names[:-1]) | (is_broken & ~is_ligand[1:] & is_unnamed))]
    residues = structure.residues
    letters = ascii_uppercase + ascii_lowercase
    if is_unnamed and 0 < chain_of[-1] < len(letters):
        residues = tuple(each._replace(chain=letters[chain]) for each, chain in zip(residues, chain_of, strict=True))
    return replace(structure, residues=residues, chain_of=chain_of)


def _residue_name(written: str, atoms: tuple[str, ...]) -> str:
    name = standard_residue(written, atoms)
    is_deoxy = "C2'" in atoms and "O2'" not in atoms  # CHARMM has one name for a base in DNA and RNA
    return f"D{name}" if name in ("A", "C", "G") and is_deoxy else name


def _atom_names(residue: str, written: Sequence[str]) -> list[str]:
    """MDTraj knows the names of common residues alone, and not those of ASH, LYN, NALA or RA5."""
    if residue not in TEMPLATES:
        return ["H" if name == "HN" else name.replace("*", "'") for name in written]
    names = [standard_atom(residue, re.sub(r"^(\d)(H.*)", r"\2\1", name)) for name in written]
    names = [_HYDROGENS_BY_RESIDUE.get((residue, name)) or _HYDROGENS.get(name, name) for name in names]
    changes = {}
    if residue in NUCLEOTIDES and {"O2'", "H2''"} <= set(names):  # CHARMM's H2' is on the oxygen
        changes = {"H2''": "H2'", "H2'": "HO2'"}
    if residue in AMINO_ACIDS:  # CHARMM and GROMACS number a methylene's hydrogens 1 and 2
        stems = [f"H{name[1:]}" for name in names if name.startswith("C")]
        changes = {f"{stem}1": f"{stem}3" for stem in stems if f"{stem}2" in names and f"{stem}3" not in names}
        changes |= {"H1": "H"} if "H" not in names else {}
    return [changes.get(name, name) for name in names]


def _element(residue: str, atom: mdtraj.core.topology.Atom) -> str:
    if residue in IONS and atom.residue.n_atoms == 1:
        return IONS[residue][0]
    if residue in TEMPLATES:
        return "H" if is_hydrogen(atom.name) else element_of(standard_atom(residue, atom.name)[0])
    stated = atom.element.symbol if atom.element else ""
    # For a GRO file, MDTraj takes the first letter of the name.
    return element_of(atom.name, "" if stated == atom.name[0] else stated)
