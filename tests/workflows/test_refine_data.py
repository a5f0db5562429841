import numpy as np
import pytest
from molecules import bent, joined, peptide, relabelled, villin, written
from running import shorten
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation

import emenda
from emenda.cryoem.maps import write_map
from emenda.cryoem.simulated import simulated_map
from emenda.data import read_data
from emenda.guides.peptides import _flipped, flipped_peptides
from emenda.observables.forward import ForwardModel
from emenda.observables.likelihood import Likelihood
from emenda.structure.building import rotamers_of
from emenda.structure.chemistry.amino_acids import AMINO_ACIDS, CB
from emenda.structure.geometry.vectors import dihedral, measure, unit
from emenda.structure.hydrogens.adding import add_hydrogens
from emenda.structure.reading import read_structure, read_structures


@pytest.fixture(autouse=True)
def no_report(monkeypatch):
    monkeypatch.setattr("emenda.report.refine.page.write_report", lambda *_: None)


def exact_rdcs(structure, path, media):
    """Along Cα-C, for a random alignment tensor in each medium."""
    lines = ["kind,residue,atom,residue2,atom2,value,error,medium"]
    for medium in media:
        tensor = np.random.default_rng(medium).normal(size=(3, 3))
        tensor -= np.trace(tensor) / 3 * np.eye(3)
        bonds = unit(np.subtract(*structure.xyz[structure.atoms_named(["CA", "C"])].swapaxes(0, 1)))
        values = 2 * np.einsum("ri,ij,rj->r", bonds, tensor, bonds)
        for residue, value in zip(structure.residues, values, strict=True):
            lines.append(f"rdc,{residue.number},CA,{residue.number},C,{value:.3f},0.1,medium{medium}")
    path.write_text("\n".join(lines))
    return path


def exact_noes(structure, path):
    """An upper limit for each two protons on carbon that lie within 4 Å, with a methyl group as one pseudo-atom."""
    whole, lines = add_hydrogens(structure), set()
    protons = [
        atom for atom in np.flatnonzero(~whole.is_heavy) if whole.elements[whole.bonds.neighbours[atom][0]] == "C"
    ]

    def named(atom):
        residue, name = whole.residues[whole.residue_of[atom]], whole.atom_names[atom]
        is_methyl = np.sum(~whole.is_heavy[list(whole.bonds.neighbours[whole.bonds.neighbours[atom][0]])]) == 3
        return f"{residue.number} {residue.name} {f'Q{name[1:-1]}' if is_methyl else name}"

    for first, second in np.array(protons)[np.argwhere(np.triu(cdist(whole.xyz[protons], whole.xyz[protons]) < 4))]:
        if whole.residue_of[first] != whole.residue_of[second]:
            lines.add(f"{named(first)} {named(second)} 4.0\n")
    path.write_text("".join(sorted(lines)))
    return path, len(lines)


def test_rdcs_mend_a_bent_start_also_on_a_medium_held_out_and_leave_the_native_alone(tmp_path):
    native = peptide(2, 18)
    files = {
        "data": exact_rdcs(native, tmp_path / "fit.csv", range(3)),
        "validate": exact_rdcs(native, tmp_path / "held_out.csv", [3]),
        "native": written(native, tmp_path / "native.pdb"),
    }
    results = emenda.refine(written(bent(native, 2, 1), tmp_path / "start.pdb"), out=tmp_path / "bent", **files).results
    assert [(fit.role, fit.measure) for fit in results.data] == [("fit", "Q"), ("validate", "Q")]
    assert all(fit.after < 0.6 * fit.before for fit in results.data)
    assert results.native.top1.rmsd < 0.6 * results.native.initial.rmsd
    assert not any(results.models[0].geometry_faults.values())

    guided = emenda.refine(files["native"], out=tmp_path / "right", data=files["data"])
    plain = emenda.refine(files["native"], out=tmp_path / "plain")
    assert guided.models[0].read_text() == plain.models[0].read_text()
    assert "leave it as it is" in guided.results.notes[-1]


def test_all_noes_are_used_and_turn_a_side_chain_back_while_fixed_residues_stay(tmp_path):
    native, start = villin(), bent(villin(), 2, 0)
    atoms = native.atoms_named(AMINO_ACIDS["PHE"].atoms)[16]  # in the core
    rotamers = rotamers_of(AMINO_ACIDS["PHE"], np.where(np.arange(len(atoms))[:, None] > CB, np.nan, start.xyz[atoms]))
    chi1 = native.atoms_named(["N", "CA", "CB", "CG"])[[16]]
    xyz = start.xyz.copy()
    xyz[atoms] = max(rotamers, key=lambda rotamer: np.linalg.norm(rotamer[-1] - start.xyz[atoms[-1]]))
    assert np.cos(measure(xyz, chi1) - measure(native.xyz, chi1)) < 0
    (noes, count), given = exact_noes(native, tmp_path / "all.upl"), written(native.moved(xyz), tmp_path / "start.pdb")
    fix, reference = str(native.residues[0].number), written(native, tmp_path / "native.pdb")
    run = emenda.refine(given, out=tmp_path / "out", data=noes, fix=fix, native=reference)
    [fit], model = run.results.data, read_structure(run.models[0])
    assert fit.count == count > 200 and fit.after < fit.before / 4
    assert run.results.native.top1.rmsd < 0.6 * run.results.native.initial.rmsd
    assert np.cos(measure(model.xyz, chi1) - measure(native.xyz, chi1)) > 0.8
    assert model.xyz[native.atoms_of(0)] == pytest.approx(xyz[native.atoms_of(0)], abs=2e-3)


def test_noes_flip_a_peptide_back(tmp_path):
    native = peptide(2, 18)
    table = tmp_path / "amide.upl"
    whole, row = add_hydrogens(native), 7
    amide, protons = whole.atoms_named("H")[row + 1], np.flatnonzero(np.isin(whole.atom_names, ["H", "HA"]))
    near = [atom for atom in protons if 0 < np.linalg.norm(whole.xyz[atom] - whole.xyz[amide]) < 4]
    ends = [f"{whole.residues[whole.residue_of[atom]].number} UNK {whole.atom_names[atom]}" for atom in (amide, *near)]
    lengths = np.linalg.norm(whole.xyz[near] - whole.xyz[amide], axis=1)
    table.write_text("".join(f"{ends[0]} {end} {length:.2f}\n" for end, length in zip(ends[1:], lengths, strict=True)))
    likelihood = Likelihood(ForwardModel([read_data(table)], native, is_ensemble=False))
    wrong, free = _flipped(native, native.xyz, np.array([row])), np.ones(len(native.xyz), bool)
    assert np.linalg.norm(wrong - native.xyz, axis=1).max() > 3
    for xyz in (wrong, native.xyz):
        assert flipped_peptides(native.moved(xyz), likelihood, free, np.copy) == pytest.approx(native.xyz)


def test_cross_links_choose_the_one_right_pose_and_the_false_ones_are_named(cli, tmp_path):
    first, second = relabelled(peptide(20, 12), "A"), relabelled(peptide(0, 18), "B")
    right, middle = joined(first, second), first.xyz.mean(axis=0)
    beyond = Rotation.from_rotvec([0, 0, np.pi]).apply(second.xyz - middle) + middle
    wrong = joined(first, second.moved(beyond + 4 * unit(beyond.mean(axis=0) - middle)))
    for seed in range(3):
        written(bent(wrong, 0.3, seed), tmp_path / "members" / f"wrong{seed}.pdb")
    written(right, tmp_path / "members" / "right.pdb")
    distances = cdist(first.xyz[first.ca], second.xyz[second.ca])
    pairs = [*np.argwhere(distances < 12)[::5][:8], *np.argwhere(distances > 20)[[0, -1]]]
    numbers = [(first.residues[a].number, second.residues[b].number) for a, b in pairs]
    (tmp_path / "links.txt").write_text("".join(f"{a} A {b} B 0.2\n" for a, b in numbers))
    given = [written(wrong, tmp_path / "start.pdb"), "--ensemble", tmp_path / "members"]
    cli("refine", *given, "--out", tmp_path / "plain")
    _, out, _ = cli(
        "refine", *given, "--data", f"crosslink,upper=12:{tmp_path}/links.txt", "--out", tmp_path / "linked"
    )
    models = [tmp_path / name / "model_1.pdb" for name in ("plain", "linked")]
    plain, linked = emenda.compare(models, tmp_path / "members" / "right.pdb")
    assert plain.rmsd > 4 and linked.rmsd < 0.5
    [fit] = emenda.Refinement.open(tmp_path / "linked").results.data
    assert (fit.count, fit.after) == (10, 2) and list(fit.unmet) == [f"A:{a} - B:{b}" for a, b in numbers[-2:]]
    assert f"perhaps false: A:{numbers[-2][0]} - B:{numbers[-2][1]}" in out


def test_debyes_curve_draws_a_stretched_model_in_and_is_reported_as_chi_squared(tmp_path, monkeypatch):
    monkeypatch.setattr("emenda.guides.following._ROUNDS", 1)
    native, q = peptide(2, 18), np.linspace(0.01, 0.4, 30)
    curve = np.array([np.sinc(each * cdist(native.xyz, native.xyz) / np.pi).mean() for each in q])
    np.savetxt(tmp_path / "curve.dat", np.column_stack([q, curve, 0.003 * np.sqrt(curve)]))
    along = np.linalg.svd(native.xyz - native.xyz.mean(axis=0))[2][0]
    stretched = native.xyz + 0.4 * np.outer(native.xyz[native.ca] @ along, along)[native.residue_of]
    start = written(bent(native.moved(stretched), 0.1, 0), tmp_path / "start.pdb")
    run = emenda.refine(start, out=tmp_path / "out", data=f"saxs:{tmp_path}/curve.dat")
    [fit], [judged] = run.results.data, emenda.validate(run.models[0], data=f"saxs:{tmp_path}/curve.dat")[0].data
    assert fit.measure == "χ²" and fit.after == pytest.approx(judged.chi2, rel=0.05) and fit.after < fit.before / 3
    before, after = (read_structure(path).xyz.var(axis=0).sum() for path in (start, run.models[0]))
    assert after < 0.9 * before


def test_a_map_and_data_act_together(tmp_path):
    native = peptide(2, 18)
    write_map(simulated_map(native.xyz, 8), tmp_path / "map.mrc")
    start, rdcs = written(bent(native, 2, 1), tmp_path / "start.pdb"), exact_rdcs(native, tmp_path / "d.csv", range(3))
    run = emenda.refine(start, out=tmp_path / "out", map=tmp_path / "map.mrc", resolution=8, data=rdcs)
    [fit], density = run.results.data, run.results.map
    assert fit.after < 0.5 * fit.before and density.correlation_after > density.correlation_before
    in_place = read_structure(run.models[0]).xyz[native.ca] - native.xyz[native.ca]
    assert np.sqrt(np.mean(np.sum(in_place**2, axis=1))) < 1.2


def test_frames_in_water_follow_a_distance_that_the_start_is_far_from(tmp_path, monkeypatch):
    shorten(monkeypatch)
    monkeypatch.setattr("emenda.guides.data.DataGuide.move", lambda *_: [])  # so that only the dynamics can act
    start = peptide(15, 3)
    ends, numbers = start.atoms_named(["CB", "CZ"])[[0, 1], [0, 1]][None], [each.number for each in start.residues]
    rows = f"pre_upper,{numbers[0]},CB,{numbers[1]},HZ,4,2\n" * 30
    (tmp_path / "near.csv").write_text(f"kind,site,site_atom,residue,atom,value,error\n{rows}")
    settings = {"protocol": "explicit", "time": "4ps", "copies": 1, "platform": "CPU", "data": tmp_path / "near.csv"}
    run = emenda.refine(written(start, tmp_path / "start.pdb"), out=tmp_path / "out", **settings)
    frames = np.array([each.xyz for each in read_structures(run.folder / "room_temperature.pdb")])
    assert measure(start.xyz, ends) > 9 and measure(frames, ends).mean() < 6.5


def test_what_cannot_be_used_or_met_is_named(cli, tmp_path):
    native = peptide(2, 18)
    start, rdcs = written(native, tmp_path / "start.pdb"), exact_rdcs(native, tmp_path / "d.csv", [0])
    with rdcs.open("a") as stream:
        stream.write(f"\nshift,{native.residues[3].number},CA,,,55.0,,")
    status, _, err = cli("refine", start, "--data", rdcs, "--alignment", "local", "--out", tmp_path / "local")
    assert (
        status == 0
        and "left out 1 that are of the kind shift" in err
        and "18 rdc can judge a model, but not move it" in err
    )
    (tmp_path / "rg.csv").write_text("kind,value\nrh,60\n")
    run = emenda.refine(start, out=tmp_path / "huge", data=tmp_path / "rg.csv")
    assert "still disagree" in run.results.notes[-1] and run.results.models[0].rmsd_to_start < 0.5


def test_couplings_are_reported_as_karplus_gives_them_and_a_wrong_residue_is_refused(cli, tmp_path):
    start, table = read_structure(written(peptide(), tmp_path / "start.pdb")), tmp_path / "j.dat"
    xyz = start.xyz[start.atoms_named(["N", "CA", "C"])]
    cosines = np.cos(dihedral(xyz[:-1, 2], xyz[1:, 0], xyz[1:, 1], xyz[1:, 2]) - np.pi / 3)
    couplings = 7.97 * cosines**2 - 1.26 * cosines + 0.63 + 0.5
    table.write_text("".join(f"{r.number} {j:.3f}\n" for r, j in zip(start.residues[1:], couplings, strict=True)))
    status, out, _ = cli("refine", start.name, "--data", f"3j_hn_ha:{table}", "--out", tmp_path / "out")
    assert status == 0 and "5 3j_hn_ha (fit): RMS 0.5" in out
    [row] = emenda.Refinement.open(tmp_path / "out").summary["data"]
    assert (row["measure"], row["before"]) == ("RMS", pytest.approx(0.5, abs=0.01))
    table.write_text("99 7.0\n")
    status, _, err = cli("refine", start.name, "--data", f"3j_hn_ha:{table}", "--out", tmp_path / "other")
    assert status == 2 and "j.dat, line 1" in err and not (tmp_path / "other").exists()
