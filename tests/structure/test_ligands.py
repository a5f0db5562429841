"""Ligands: their elements, bonds and charges from files as they come, and their atoms in other models."""

import re
from dataclasses import replace

import numpy as np
import pytest
from biotite.structure import info
from complexes import embedded, hetero_line
from molecules import atom_lines, parsed, peptide, tumbled, villin, written
from rdkit import Chem

from emenda.errors import InputError
from emenda.restraints.built import published_restraint
from emenda.simulation.repair import repair
from emenda.structure.chemistry import descriptions
from emenda.structure.chemistry.descriptions import from_smiles
from emenda.structure.chemistry.graphs import symmetries_of
from emenda.structure.chemistry.ligands import described
from emenda.structure.chemistry.molecules import to_rdkit
from emenda.structure.chemistry.templates import TEMPLATES
from emenda.structure.ensemble import read_ensemble
from emenda.structure.files.mmcif import mmcif_text
from emenda.structure.files.storing import load_structure, save_structure
from emenda.structure.geometry.vectors import superposed

DRUG = "C[C@H](NC(=O)c1ccc(Cl)cc1Br)c1cc([N+](=O)[O-])n[nH]1"
AWAY = peptide().xyz.max(axis=0) + 5


def complex_of(smiles, name="LIG", seed=None, elements=True):
    """As a PDB file gives it. A seed shuffles the ligand's atoms, and so changes their names."""
    drawn = embedded(Chem.MolFromSmiles(smiles))
    atoms = list(zip(drawn.GetAtoms(), drawn.GetConformer().GetPositions() + AWAY, strict=True))
    order = range(len(atoms)) if seed is None else np.random.default_rng(seed).permutation(len(atoms))
    symbols = [(atoms[at][0].GetSymbol().upper(), atoms[at][1]) for at in order]
    lines = [hetero_line(f"{each}{n}", name, xyz, each if elements else "") for n, (each, xyz) in enumerate(symbols)]
    return parsed(atom_lines(peptide()) + "".join(lines))


def from_dictionary(name, written_as=None, without=()):
    atoms = info.residue(name)
    kept = atoms[(atoms.element != "H") & ~np.isin(atoms.atom_name, without)]
    lines = [hetero_line(a.atom_name, written_as or name, a.coord + AWAY + 8, a.element) for a in kept]
    return parsed(atom_lines(peptide()) + "".join(lines))


def smiles_of(structure):
    return Chem.MolToSmiles(to_rdkit(structure, structure.atoms_of(structure.ligands[0])))


@pytest.mark.parametrize("name", sorted(TEMPLATES.keys() - {"NME"}))
def test_standard_residues_have_the_dictionarys_atoms_and_bonds(name):
    atoms = info.residue(name)
    atoms = atoms[atoms.element != "H"]
    assert set(TEMPLATES[name].atoms) == set(atoms.atom_name)
    assert {frozenset(bond[:2]) for bond in TEMPLATES[name].bonds} == {
        frozenset(atoms.atom_name[row[:2]]) for row in atoms.bonds.as_array()
    }


@pytest.mark.parametrize("seed", [None, 1, 2])
@pytest.mark.parametrize("elements", [True, False])
def test_a_smiles_gives_the_molecule_whatever_the_order_of_its_atoms(seed, elements):
    structure = described(complex_of(DRUG, seed=seed, elements=elements), [("lig", DRUG)])
    assert smiles_of(structure) == Chem.CanonSmiles(DRUG)


@pytest.mark.parametrize(
    ("smiles", "words"),
    [
        ([], r"describes LIG Z:900 \(BrC12ClN4O3\).*--ligand LIG=SMILES"),  # the dictionary's LIG is another molecule
        ([("LIG", "CCO")], "has the heavy atoms BrC12ClN4O3, and not C2O"),
        ([("LIG", DRUG.replace("ccc(Cl)cc1", "cc(Cl)ccc1"))], "joined differently"),
        ([("LIG", "C1CC")], "not valid SMILES"),
        ([("ATP", "CCO")], "no such residue. It has LIG"),
    ],
)
def test_chemistry_that_is_unknown_or_does_not_fit_is_refused(smiles, words):
    with pytest.raises(InputError, match=words):
        described(complex_of(DRUG), smiles)


def test_another_models_file_can_describe_it(tmp_path):
    relative = parsed(mmcif_text(described(complex_of(DRUG, "DRG", seed=3), [("DRG", DRUG)])))
    structure = described(complex_of(DRUG), relatives=[complex_of("CCO"), relative])
    assert smiles_of(structure) == Chem.CanonSmiles(DRUG)
    save_structure(structure, tmp_path / "stored.npz")
    assert smiles_of(load_structure(tmp_path / "stored.npz")) == Chem.CanonSmiles(DRUG)


def test_the_dictionary_describes_a_cofactor_and_makes_hemes_iron_an_ion():
    heme = described(from_dictionary("HEM"))
    atoms = heme.atoms_of(heme.ligands[0])
    assert sorted(heme.elements[atoms][heme.charges[atoms] != 0]) == ["Fe", "N", "N"] and heme.charges.sum() == 0
    partial = described(from_dictionary("NAD", without=["O7N", "N7N", "C7N"]))
    assert partial.atom_names[partial.charges > 0].tolist() == ["N1N"]


@pytest.mark.parametrize(("name", "metal", "whole"), [("VO4", 5, -3), ("ALF", 3, -1), ("SF4", 2, 0), ("HEM", 2, 0)])
def test_a_metal_has_the_charge_that_keeps_its_cofactors(name, metal, whole):
    entry = descriptions.from_dictionary({name})[name]
    assert (entry.charges.max(), entry.charges.sum()) == (metal, whole)


def test_a_ligand_is_not_taken_for_the_residue_or_water_that_a_force_field_gives_its_name_to():
    """NHE is Amber's amide cap but the PDB's CHES buffer, and OPC is a model of water but the PDB's lipid."""
    names = ["NHE", "OPC", "SOL", "T3P", "RU", "DG3", "HIP", "HSE", "CYM", "HSD", "CYX", "NMA", "RA5", "THY"]
    for name, entry in descriptions.from_dictionary(names).items():
        atoms = enumerate(zip(entry.names, entry.elements, strict=True))
        lines = [hetero_line(atom, name, np.add(AWAY, (4 * at, 0, 0)), element) for at, (atom, element) in atoms]
        read = parsed(atom_lines(peptide()) + "".join(lines))
        assert read.residues[-1].name == name
        assert read.elements[read.atoms_of(len(read.residues) - 1)].tolist() == entry.elements.tolist()


def test_carbon_monoxide_under_charmms_name_is_not_cobalt():
    lines = [hetero_line(atom, "CO", np.add(AWAY, (x, 0, 0)), atom) for atom, x in (("C", 0), ("O", 1.13))]
    structure = described(parsed(atom_lines(peptide()) + "".join(lines)), [("CO", "[C-]#[O+]")])
    assert smiles_of(structure) == Chem.CanonSmiles("[C-]#[O+]")


@pytest.mark.parametrize("seed", [None, 1])
@pytest.mark.parametrize(
    ("drawn", "given", "wrong"),
    [
        (DRUG, DRUG, 0),
        (DRUG, DRUG.replace("@", "@@"), 1),
        (DRUG, DRUG.replace("[C@H]", "C"), 0),
        ("C[C@H](N)C(=O)O", "[H][C@](C)(N)C(=O)O", 1),
        ("C[C@H](N)C(=O)O", "[H][C@@](C)(N)C(=O)O", 0),
        ("CC[C@H](C)[C@H](N)C(=O)O", "CC[C@@H](C)[C@@H](N)C(=O)O", 2),
        ("C[S@](=O)c1ccccc1", "C[S@@](=O)c1ccccc1", 1),
        ("O[C@H]1C=CCCC1", "O[C@@H]1C=CCCC1", 1),  # only its double bond tells the ring's two sides apart
        ("C[C@H](O)[C@@H](O)C", "C[C@@H](O)[C@H](O)C", 2),
        ("C[C@H](O)[C@H](O)C", "C[C@@H](O)[C@@H](O)C", 0),  # meso: its own mirror image
        ("C[C@H]1CC[C@H](O)CC1", "C[C@@H]1CC[C@@H](O)CC1", 0),
        ("C[C@H]1CC[C@H](O)CC1", "C[C@H]1CC[C@@H](O)CC1", 1),
        ("CO[P@](=O)(O)OCC", "CO[P@@](=O)(O)OCC", 0),  # the dictionary marks phosphates, whose oxygens are alike
    ],
)
def test_a_handedness_that_contradicts_the_smiles_is_noted_and_kept(drawn, given, wrong, seed):
    structure = described(complex_of(drawn, seed=seed), [("LIG", given)])
    named = re.findall(r"LIG Z:900 contradicts its SMILES at (.*?)\.", " ".join(structure.notes))
    assert [len(atoms.split(", ")) for atoms in named] == ([wrong] if wrong else [])
    if "P" not in drawn:
        assert smiles_of(structure) == Chem.CanonSmiles(drawn)
        assert bool(wrong) == ("@" in given and Chem.CanonSmiles(drawn) != Chem.CanonSmiles(given))


def test_the_smiles_in_a_predictors_file_is_checked_too():
    start = complex_of(DRUG)
    [note] = described(start.moved(start.xyz, smiles={"LIG": DRUG.replace("@", "@@")})).notes
    assert "LIG Z:900 contradicts its SMILES at C1." in note


def test_atoms_that_share_a_name_are_all_kept():
    lines = [hetero_line("C", "UNL", np.add(AWAY, (1.5 * at, at % 2, 0)), "C") for at in range(4)]
    assert parsed(atom_lines(peptide()) + "".join(lines)).atom_names[-4:].tolist() == ["C1", "C2", "C3", "C4"]


def test_a_sugar_is_linked_where_it_touches_but_a_clash_is_no_link():
    protein = villin()
    nitrogen, carbon = protein.xyz[protein.atoms_named(["ND2", "CG"])[list(protein.residue_names).index("ASN")]]
    way = (nitrogen - carbon) / np.linalg.norm(nitrogen - carbon)
    atoms = info.residue("NAG")
    at = dict(zip(atoms.atom_name, atoms.coord.astype(float), strict=True))
    guides = np.array([nitrogen, nitrogen + 1.45 * way, nitrogen + 2.5 * way])
    sugar = atoms[(atoms.element != "H") & (atoms.atom_name != "O1")]
    xyz = superposed(np.vstack([at["O1"], at["C1"], 2.5 * at["C1"] - 1.5 * at["O1"], sugar.coord]), guides, slice(3))[
        3:
    ]

    def read(shift):
        lines = [hetero_line(a.atom_name, "NAG", p + shift, a.element) for a, p in zip(sugar, xyz, strict=True)]
        return parsed(atom_lines(protein) + "".join(lines))

    linked = read(nitrogen + 1.45 * way - xyz[0])
    assert linked.atom_names[linked.links].tolist() == [["ND2", "C1"]]
    assert not len(read(protein.xyz.mean(axis=0) - xyz.mean(axis=0)).links)


def test_a_bent_ligand_is_mended_with_its_handedness_kept():
    start = complex_of(DRUG)
    noise = np.random.default_rng(0).normal(0, 0.1, start.xyz.shape) * ~start.is_protein[:, None]
    repaired = repair(start.moved(start.xyz + noise), smiles=[("LIG", DRUG.replace("@", "@@"))])
    assert sum("contradicts its SMILES at C1." in line for line in repaired.notes) == 1
    assert len(repaired.faults.bad_bonds) > 3 and repaired.ideal.faults(repaired.structure.xyz).sound
    assert smiles_of(repaired.structure) == Chem.CanonSmiles(DRUG)


@pytest.mark.parametrize(
    ("smiles", "count"), [("c1ccccc1", 12), ("CC(C)(C)c1ccc(cc1)C(F)(F)F", 72), ("OP(O)(=O)OCC", 6), ("CCO", 1)]
)
def test_the_namings_of_a_molecule_are_as_many_as_its_graph_has(smiles, count):
    assert np.prod([len(rows) for rows in symmetries_of(from_smiles(smiles).graph)]) == count


def test_members_may_name_and_order_a_ligands_atoms_differently(tmp_path):
    smiles = "CC(C)[C@@H](C(=O)O)c1ccc(cc1)C(F)(F)F"
    start = described(complex_of(smiles), [("LIG", smiles)])
    for seed in range(3):
        other = tumbled(complex_of(smiles, "L01", seed), seed)
        written(other.moved(other.xyz * (1 + seed / 100)), tmp_path / f"{seed}.pdb")
    written(complex_of(smiles.replace("@@", "@")), tmp_path / "mirrored.pdb")
    *same, mirrored = read_ensemble([tmp_path], start).xyz
    assert len(same) == 3 and all(np.abs(superposed(xyz, start.xyz) - start.xyz).max() < 0.5 for xyz in same)
    assert np.isnan(mirrored[~start.is_protein]).all()


def test_wells_do_not_depend_on_the_names_of_equivalent_atoms_or_of_methyl_groups(tmp_path):
    start, rng = villin(), np.random.default_rng(0)
    swaps = {"OD1": "OD2", "OE1": "OE2", "CG1": "CG2", "CD1": "CD2", "CE1": "CE2", "NH1": "NH2"}
    can_swap = np.isin(start.residue_names, ["ASP", "GLU", "VAL", "LEU", "PHE", "ARG"])[start.residue_of]
    swaps |= {new: old for old, new in swaps.items()}
    names = np.where(can_swap, [swaps.get(name, name) for name in start.atom_names], start.atom_names)
    for seed in range(4):
        xyz = start.xyz + rng.normal(0, 0.05, start.xyz.shape)
        written(start.moved(xyz), tmp_path / "usual" / f"{seed}.pdb")
        written(replace(start, xyz=xyz, atom_names=names), tmp_path / "swapped" / f"{seed}.pdb")
    usual, swapped = (
        published_restraint(start, start, read_ensemble([tmp_path / name], start).xyz).restraint.wells
        for name in ("usual", "swapped")
    )
    assert len(usual.atoms) > 100 and all(np.array_equal(*pair) for pair in zip(usual, swapped, strict=True))
