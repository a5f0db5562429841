"""A restraint file means what its format says, and the same data give the same predictions in any format."""

from importlib.resources import files

import mdtraj
import numpy as np
import pytest
from molecules import relabelled, villin

from emenda import InputError
from emenda.data import read_datasets
from emenda.data.frames import read_frame_columns
from emenda.observables.agreement import agreement
from emenda.observables.forward import ForwardModel
from emenda.observables.settings import DataSettings
from emenda.structure.hydrogens.adding import add_hydrogens
from emenda.trajectories.topology import to_structure


@pytest.fixture(scope="module")
def protein():
    return add_hydrogens(relabelled(villin(), offset=1 - villin().residues[0].number))


def predicted(structure, *datasets, **settings):
    model = ForwardModel(datasets, structure, DataSettings(**settings))
    return model, model.predict(structure.xyz)


def loop(category, tags, rows, frame="list"):
    lines = [f"save_{frame}", "loop_", *(f"_{category}.{tag}" for tag in tags.split())]
    return "\n".join([*lines, *(" ".join(map(str, row)) for row in rows), "stop_", "save_", ""])


NEF = "restraint_id sequence_code_1 atom_name_1 sequence_code_2 atom_name_2"
STAR = "ID Seq_ID_1 Atom_ID_1 Seq_ID_2 Atom_ID_2"
AXES = " ".join(f"(resid {{axis}} and name {name})" for name in ("OO", "Z", "X", "Y"))


def selection(number, atom):
    return f"(resid {number} and name {atom.replace('%', '#') if atom != 'H' else 'HN'})"


def noe_files(rows, names):
    """Rows of a residue and an atom, twice, and an upper limit. Names are NEF's."""
    pseudo = [[f"Q{each[1:-1]}" if "%" in str(each) else each for each in row] for row in rows]
    numbered = [(index, *row) for index, row in enumerate(rows, 1)]
    return {
        "a.csv": "kind,res,atom,res2,atom2,r (nm)\n"
        + "".join(f"noe_upper,{a},{b},{c},{d},{e / 10}\n" for a, b, c, d, e in rows),
        "a.nef": loop("nef_distance_restraint", f"{NEF} upper_limit", numbered),
        "a.str": loop(
            "Gen_dist_constraint", f"{STAR} Distance_upper_bound_val", [(i, *row) for i, row in enumerate(pseudo)]
        ),
        "a.tbl": "".join(f"assign {selection(a, b)} {selection(c, d)} 2 2 {e - 2}\n" for a, b, c, d, e in rows),
        "a.upl": "".join(f"{a} {names[a - 1]} {b} {c} {names[c - 1]} {d} {e}\n" for a, b, c, d, e in pseudo),
    }


def rdc_files(rows, names):
    """Rows of a residue and an atom, twice, a value and its error."""
    numbered = [(index, *row) for index, row in enumerate(rows, 1)]
    named = [f"{a} {names[a - 1]} {b} {c} {names[c - 1]} {d} {value} {error}" for a, b, c, d, value, error in rows]
    return {
        "a.csv": "res;atom;res2;atom2;RDC\n" + "".join(f"{a};{b};{c};{d};{e} ± {f}\n" for a, b, c, d, e, f in rows),
        "a.nef": loop("nef_rdc_restraint", f"{NEF} target_value target_value_uncertainty", numbered),
        "a.str": loop(
            "RDC_constraint",
            f"{STAR} RDC_lower_bound RDC_upper_bound",
            [(*r[:5], r[5] - r[6], r[5] + r[6]) for r in numbered],
        ),
        "a.tbl": "".join(
            f"assign {AXES.format(axis=500)} {selection(a, b)} {selection(c, d)} {e} {f}\n" for a, b, c, d, e, f in rows
        ),
        "a.rdc": "\n".join(named),
        "a.tab": "VARS RESID_I RESNAME_I ATOMNAME_I RESID_J RESNAME_J ATOMNAME_J D DD W\n" + " 1\n".join([*named, ""]),
    }


def coupling_files(rows, names):
    """Rows of a residue, its HN-HA coupling and the error."""
    phi = "(resid {0} and name C) (resid {1} and name N) (resid {1} and name CA) (resid {1} and name C)"
    return {
        "a.csv": "Residue,3J(HN-HA),stdev\n" + "".join(f"{a},{b},{c}\n" for a, b, c in rows),
        "a.str": loop("Coupling_constant", f"{STAR} Val Val_err", [(a, a, "H", a, "HA", b, c) for a, b, c in rows]),
        "a.tbl": "coefficients 7.97 -1.26 0.63 -60\n"
        + "".join(f"assign {phi.format(a - 1, a)} {b} {c}\n" for a, b, c in rows),
        "a.cco": "".join(f"{a} {names[a - 1]} H {a} {names[a - 1]} HA {b} {c} 1 0.63 -1.26 7.97\n" for a, b, c in rows),
    }


@pytest.mark.parametrize("seed", range(4))
def test_the_same_data_in_any_format_give_the_same_predictions(read, protein, seed):
    rng, names = np.random.default_rng(seed), protein.residue_names
    some = sorted(
        rng.choice(
            [n for n in range(2, len(names) + 1) if names[n - 1] not in ("GLY", "PRO")], 14, replace=False
        ).tolist()
    )
    protons, noes = ["H", "HA", "HB%"], []
    for first, second in zip(some, rng.permutation(some).tolist(), strict=True):
        noes += [(first, rng.choice(protons), second, rng.choice(protons), round(rng.uniform(3, 6), 2))] * (
            first != second
        )
    rdcs = [(n, a, n, b, round(rng.normal(0, 8), 2), 1.5) for a, b in (("N", "H"), ("CA", "HA")) for n in some]
    couplings = [(n, round(rng.uniform(3, 10), 2), round(rng.uniform(0.1, 1), 2)) for n in some]
    for write, rows in ((noe_files, noes), (rdc_files, rdcs), (coupling_files, couplings)):
        results = []
        for name, text in write(rows, names).items():
            model, values = predicted(protein, read(text, name))
            results.append([values, *zip(*((each.value, each.error) for each in model.measurements), strict=True)])
        assert np.shape(results[0]) == (3, len(rows))
        np.testing.assert_allclose(results[1:], [results[0]] * (len(results) - 1), rtol=1e-5, atol=1e-5)


def test_either_of_two_protons_is_not_taken_for_one(read, protein):
    star = loop("Gen_dist_constraint", f"{STAR} Distance_val Auth_atom_ID_1", [(1, 3, "HB2", 4, "H", 3.2, "HBx")])
    both = loop("nef_distance_restraint", f"{NEF} upper_limit", [(1, 3, "HB%", 4, "H", 3.2)])
    (model, values), (_, expected) = predicted(protein, read(star)), predicted(protein, read(both))
    assert values == expected and model.measurements[0].kind.name == "noe_upper"
    with pytest.raises(InputError, match="need a stereospecific assignment"):
        read(loop("nef_rdc_restraint", f"{NEF} target_value", [(1, 3, "CB", 3, "HBx", 3.2)]))


GOOD = "assign (resid 2 and name HA) (resid 3 and name HN) 1.8 0.7 1.0\n"


@pytest.mark.parametrize(
    ("name", "odd", "reason"),
    [
        ("a.tbl", "assign (don and resid 5 and name HN) (acc and resid 2 and name O)", "'don' is not known"),
        ("a.tbl", "asign (resid 5 and name HN) (resid 2 and name HA) 2 2 2", "'asign' is not known"),
        ("a.tbl", "assign (resid 5 and name HN) (resid 2 and name HA)", "numbers are missing"),
        ("a.tbl", "assign (resid 5 and name HN) (resid 5 and name HN) 2 2 2", "an atom to itself"),
        ("a.nef", "2 3 HA @7 H 4.0 1", "not assigned"),
        ("a.nef", "2 3 HBx 3 HBx 4.0 1", "an atom to itself"),
        ("a.nef", "2 3 HA 5 H 4.0 0", "a weight of zero"),
        ("a.upl", "3 ASP HA 5 ASP H 4.o", "not a number"),
    ],
)
def test_an_odd_entry_is_left_out_and_named(read, protein, name, odd, reason):
    text = {
        "a.tbl": f"{GOOD}{odd}\n{GOOD}",
        "a.nef": loop(
            "nef_distance_restraint", f"{NEF} upper_limit weight", [["1 2 HA 3 H 3 1"], [odd], ["3 4 HA 5 H 3 1"]]
        ),
        "a.upl": f"2 SER HA 3 ASP H 3\n{odd}\n4 GLU HA 5 ASP H 3\n",
    }[name]
    model, _ = predicted(protein, read(text, name))
    line = text.splitlines().index(odd) + 1
    assert len(model.measurements) == 2 and reason in model.notes[0] and f"(line {line})" in model.notes[0]


def test_xplors_comments_ranges_and_lower_limits(read):
    text = "remarks assign (x)\n{ a {nested} assign (resid 9) }\nassign (atom A 2 HA) (resid 3:4 and name HN) 4 1 0.5"
    upper, lower = read(text).measurements
    assert (upper.value, lower.kind.name, lower.value) == (4.5, "noe_lower", 3)
    assert [(a.chain, a.number, b.number) for a, b in upper.assignments] == [("A", 2, 3), ("A", 2, 4)]


def test_other_data_in_a_star_file_are_read_or_counted(read, protein):
    text = loop("Order_param", "Seq_ID Atom_ID Order_param_val", [(3, "N", 0.8)])
    text += loop("Atom_chem_shift", "Seq_ID Atom_ID Val", [(3, "CA", 55), (4, "CA", 56)])
    text += loop("T1", "Seq_ID Val", [(3, 0.5), (4, 0.5), (5, 0.6)])
    model, _ = predicted(protein, read(text))
    assert [each.kind.name for each in model.measurements] == ["s2"]
    assert "3 that are relaxation data" in model.notes[0] and "2 that are shifts" in model.notes[0]


def test_the_authors_numbers_serve_where_they_match(read, protein):
    rows = [(n, n + 40, protein.residue_names[n - 1], "N", 0.8) for n in (3, 4, 5)]
    model, _ = predicted(protein, read(loop("Order_param", "Auth_seq_ID Seq_ID Comp_ID Atom_ID Order_param_val", rows)))
    assert [each.label for each in model.measurements] == ["ASP3 N", "GLU4 N", "ASP5 N"]


def shifts_numbered_twice(tmp_path, protein, settings):
    rows = [(n, n + 40, protein.residue_names[n - 1], "CA", 50 + n) for n in (3, 4, 5)]
    (tmp_path / "a.str").write_text(loop("Atom_chem_shift", "Auth_seq_ID Seq_ID Comp_ID Atom_ID Val", rows))
    return read_datasets([tmp_path / "a.str"], settings)


def test_chosen_residues_are_the_molecules_where_the_authors_numbers_serve(tmp_path, protein):
    settings = DataSettings(residues="4-20")
    model = ForwardModel(shifts_numbered_twice(tmp_path, protein, settings), protein, settings, ["4 CA", "5 CA"])
    assert [each.value for each in model.measurements] == [54, 55] and "1 that lie outside" in model.notes[0]


def test_predicted_shifts_are_found_by_the_authors_numbers(tmp_path, protein):
    datasets = shifts_numbered_twice(tmp_path, protein, DataSettings())
    (tmp_path / "frames.csv").write_text("CA.5,CA.4,CA.3\n55.5,54.5,53.5\n")
    columns = read_frame_columns([tmp_path / "frames.csv"], datasets)
    model = ForwardModel(datasets, protein, columns=columns)
    assert model.quantities(protein.xyz[None], columns).tolist() == [[53.5, 54.5, 55.5]]


def test_the_tenth_copy_in_a_star_file_has_its_chain(read):
    rows = [(copy, 3, "N", 0.8) for copy in (9, 10, 11, 26)]
    found = read(loop("Order_param", "Entity_assembly_ID Seq_ID Atom_ID Order_param_val", rows)).measurements
    assert [each.sites[0].chain for each in found] == ["I", "J", "K", "Z"]


@pytest.mark.parametrize(("error", "message"), [("-1", "negative"), ("5 parsecs", "a.tbl.*not a number")])
def test_a_prefix_with_a_bad_error_is_refused(read, error, message):
    with pytest.raises(InputError, match=message):
        read(f"assign {selection(3, 'HA')} {selection(4, 'H')} 2 0 1", "a.tbl", f"noe,error={error}:")


def test_a_few_odd_residues_are_left_out_once_names_confirm_the_numbering(read, protein):
    rows = [f"{number} {name} 7.0" for number, name in enumerate(protein.residue_names[1:15], 2)]
    model, _ = predicted(protein, read("\n".join([*rows, "16 TRP 7.0", "90 ALA 7.0"]), prefix="3j_hn_ha:"))
    assert len(model.measurements) == 14 and "call residue 16 TRP, not ALA (line 15)" in model.notes[0]
    with pytest.raises(InputError, match="residue 90 is not in"):
        predicted(protein, read("2 7.0\n90 7.0", prefix="3j_hn_ha:"))


def test_a_files_own_karplus_coefficients_serve_unless_others_are_asked_for(read):
    folder = files("emenda.examples") / "ala5"
    frame = mdtraj.load(str(folder / "ala5.pdb"))
    structure, phi = to_structure(frame.top, 10 * frame.xyz[0], "ala5"), mdtraj.compute_phi(frame)[1][0, 1]
    atoms = "(resid 2 and name C) (resid 3 and name N) (resid 3 and name CA) (resid 3 and name C)"
    dataset, cosine = read(f"coefficients 6.0 -1.0 2.0 -55\nassign {atoms} 7.0 0.5"), np.cos(phi - np.radians(55))
    assert predicted(structure, dataset)[1] == pytest.approx(6 * cosine**2 - cosine + 2, abs=1e-3)
    expected = mdtraj.compute_J3_HN_HA(frame, model="Bax2007")[1][0, 1]
    assert predicted(structure, dataset, karplus="mdtraj-bax2007")[1] == pytest.approx(expected, abs=1e-3)


def test_a_stated_error_is_no_smaller_than_the_forward_models(read, protein):
    dataset = read("residue,3JHNHA,error,weight\n3,7,0.01,1\n4,7,1.5,1\n5,7,1.5,0.25\n")
    assert [each.error for each in predicted(protein, dataset)[0].measurements] == [0.42, 1.5, 3]
    assert predicted(protein, dataset, errors="stated")[0].measurements[0].error == 0.01


def couplings(structure, seed, first, second):
    """Exact RDCs of one type of bond, in a random medium, as rows for `rdc_files`."""
    tensor = np.random.default_rng(seed).normal(size=(3, 3))
    tensor += tensor.T - 2 * np.eye(3) * np.trace(tensor) / 3
    ratios, rows = {"H": 26.752, "C": 6.7283, "N": 2.7116}, []
    for number, (a, b) in enumerate(structure.atoms_named([first, second])[1:], 2):
        bond = structure.xyz[b] - structure.xyz[a]
        size = 0.1 * ratios[first[0]] * ratios[second[0]] / np.linalg.norm(bond) ** 5
        rows += [(number, first, number, second, round(size * bond @ tensor @ bond, 3), 0.01)] if b >= 0 else []
    return rows


@pytest.mark.parametrize("name", ["a.tbl", "a.tab", "a.str"])
def test_media_are_told_apart_and_joined_by_what_they_hold(read, protein, name):
    def media(*lists):
        datasets = [
            read(rdc_files(rows, protein.residue_names)[name], f"{index}{name}") for index, rows in enumerate(lists)
        ]
        model, values = predicted(protein, *datasets)
        assert max(each.misfit.q for each in agreement(model.measurements, values)) < 0.01
        return len({each.medium for each in model.measurements}), len(model.measurements)

    amides, others, alphas = (
        couplings(protein, 0, "N", "H"),
        couplings(protein, 1, "N", "H"),
        couplings(protein, 0, "CA", "HA"),
    )
    assert media(amides + others[1:]) == media(amides, others[1:]) == (2, 65)
    assert media(amides, alphas[:4]) == (1, 37)  # too few for a tensor of their own
    assert media(others, alphas) == media(others + alphas) == (2, 65)
    assert media([(*amides[0][:4], 999.0, 0.01), *amides[1:]]) == (1, 32)


def test_two_media_that_cannot_be_told_apart_are_refused(read, protein):
    rows = sorted(couplings(protein, 0, "N", "H") + couplings(protein, 1, "N", "H"))
    with pytest.raises(InputError, match="lines 2 and 3: one bond has two couplings"):
        predicted(protein, read(rdc_files(rows, protein.residue_names)["a.csv"]))


def test_alanines_methyl_is_told_from_its_ca_cb_bond_by_its_list(read, protein):
    methyls = [(8, "CB", 8, "CA", 3.0, 1), (9, "CG1", 9, "CB", 20.0, 1)]
    rows = couplings(protein, 0, "N", "H") + methyls + couplings(protein, 0, "CA", "CB")
    model, values = predicted(protein, read(rdc_files(rows, protein.residue_names)["a.tbl"]))
    assert len(model.measurements) == len(rows) - 2 and agreement(model.measurements, values)[0].misfit.q < 0.01


def test_pales_weights(read):
    header = "VARS RESID_I RESNAME_I ATOMNAME_I RESID_J RESNAME_J ATOMNAME_J D DD W\n"
    dataset = read(header + "2 ALA N 2 ALA H 999 1 0\n3 ALA N 3 ALA H 5 1 0.5\n")
    assert [each.weight for each in dataset.measurements] == [0.25] and dataset.skipped == {
        "have a weight of zero": [2]
    }
