import numpy as np
import pytest
from molecules import bent, peptide, written

import emenda
from emenda.structure.geometry.vectors import dihedral, unit
from emenda.structure.reading import read_structure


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


def test_rdcs_improve_every_bent_start_also_on_a_medium_held_out(tmp_path):
    native = peptide(2, 18)
    files = {
        "data": exact_rdcs(native, tmp_path / "fit.csv", range(3)),
        "validate": exact_rdcs(native, tmp_path / "held_out.csv", [3]),
        "native": written(native, tmp_path / "native.pdb"),
    }
    ratios = []
    for seed in range(4):
        start = written(bent(native, 2, seed), tmp_path / f"{seed}.pdb")
        results = emenda.refine(start, out=tmp_path / f"{seed}", seed=seed, **files).results
        assert [fit.role for fit in results.data] == ["fit", "validate"]
        fitted, held_out = (fit.after / fit.before for fit in results.data)
        ratios.append((fitted, held_out, results.native.top1.rmsd / results.native.initial.rmsd))
    assert (np.max(ratios, axis=0) < [0.6, 0.95, 1.02]).all()
    assert (np.mean(ratios, axis=0) < [0.45, 0.75, 0.95]).all()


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
