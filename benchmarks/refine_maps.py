"""Refinement into cryo-EM maps, through the command and with one recipe for all cases.

python benchmarks/refine_maps.py DATA WORK [SEED...]

Each run is kept in WORK and is not repeated, so the benchmark can be stopped and taken up again. With no seeds, it only
prints the table of what has been run.
"""

import csv
import json
import re
import resource
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import gemmi
import numpy as np
from held_out import held_out
from targets import unpacked

import emenda
from emenda.structure.comparison.matching import match_residues, matched_coordinates
from emenda.structure.geometry.vectors import core_superposed
from emenda.structure.reading import read_structure
from emenda.structure.stereochemistry.figures import stereochemistry_of
from emenda.structure.writing import pdb_text

RESOLUTIONS = {"5925": 3.6, "6555": 2.9, "5778": 3.3}
TUNED_ON = {"5925_original_1", "5925_original_2", "5925_original_3", "5778_original_1", "5778_original_2"}
SIMULATED_RESOLUTION, VOXEL = 4.0, 1.0  # Å
BACKBONE_B, SIDE_CHAIN_B = 100.0, 140.0  # Å²


@dataclass(frozen=True)
class Case:
    group: str
    name: str
    start: Path
    native: Path
    map: Path
    resolution: float


def experimental_cases(data, work):
    for entry, resolution in RESOLUTIONS.items():
        folder = unpacked(data / "cryoem" / f"emd_{entry}.tar.xz", work)
        for start in sorted(folder.rglob("*original*")):
            group = f"EMD-{entry}, {'tuned on' if start.stem in TUNED_ON else 'unseen'}"
            yield Case(group, start.stem, start, folder / "native.pdb", folder / "map.mrc", resolution)


def kinase_case(data, work):
    """The open form of adenylate kinase, in a map of the closed one."""
    folder = unpacked(data / "cryoem" / "adenylate_kinase.tar.xz", work)
    closed, native = read_structure(folder / "pdb1ake.pdb"), folder / "closed.pdb"
    native.write_text(pdb_text(closed.subset((closed.chain_of[closed.residue_of] == 0) & closed.is_protein)))
    return Case("Adenylate kinase, tuned on", "4ake", folder / "4akeA_alg_fixed.pdb", native, folder / "1ake.mrc", 5.0)


def simulated_cases(data, work):
    """Each single-chain target that has a first model under GDT_TS 80 gives the best such model.

    Targets that are held out are left so, and the assembly T1137 gives only its first piece. That makes ten.
    """
    index = data / "predictions" / "index.tsv"
    with index.open(newline="") as stream:
        rows = [row for row in csv.DictReader(stream, delimiter="\t") if row["set"] in ("casp15", "pdb2024")]
    for row in rows:
        name, firsts = row["target"], re.findall(r"(\w+) x\d+ first ([\d.]+)", row["gdt_ts_by_predictor"])
        poor = [(float(score), predictor) for predictor, score in firsts if float(score) < 80]
        if poor and name not in held_out(index) and (not name.startswith("T1137") or name == "T1137s1-D1"):
            folder = unpacked(data / "predictions" / f"{row['set']}.tar.xz", work) / name
            start = min((folder / "predictions").glob(f"{max(poor)[1]}_*"))
            yield simulated_case(start, next(folder.glob("native.*")), work / "simulated" / name)


def simulated_case(start, native, folder):
    """The start is cut to the native's range and superposed on it. Residues that the native lacks have no density."""
    files = (folder / name for name in ("start.pdb", "native.pdb", "map.mrc"))
    case = Case("Simulated, unseen", folder.name, *files, SIMULATED_RESOLUTION)
    if not case.map.exists():
        folder.mkdir(parents=True, exist_ok=True)
        start, native = read_structure(start), read_structure(native)
        native = native.subset(native.is_protein)
        partners = match_residues(start, native)
        start = start.subset((start.residue_of >= partners[partners >= 0].min()) & (start.residue_of <= partners.max()))
        start = start.moved(core_superposed(start.xyz, matched_coordinates(native, start), start.ca))
        case.start.write_text(pdb_text(start))
        case.native.write_text(pdb_text(native))
        write_simulated_map(case.native, case.map)
    return case


def write_simulated_map(model, path):
    """By gemmi's electron scattering factors, with white noise that leaves a correlation of 0.5 at the resolution.

    Half maps would then correlate by 0.143 there. The map is cut off at the resolution, and is not sharpened.
    """
    structure = gemmi.read_structure(str(model))
    xyz = np.array([site.atom.pos.tolist() for site in structure[0].all()])
    origin = np.floor(xyz.min(axis=0)) - 16
    shape = (np.ceil((xyz.max(axis=0) + 16 - origin) / VOXEL / 4) * 4).astype(int)
    for site in structure[0].all():
        site.atom.pos -= gemmi.Position(*origin)
        site.atom.b_iso = BACKBONE_B if site.atom.name in ("N", "CA", "C", "O", "CB") else SIDE_CHAIN_B
    calculator = gemmi.DensityCalculatorE()
    calculator.grid.set_unit_cell(gemmi.UnitCell(*shape * VOXEL, 90, 90, 90))
    calculator.grid.spacegroup = gemmi.SpaceGroup("P1")
    calculator.grid.set_size(*shape)
    calculator.add_model_density_to_grid(structure[0])
    clean = np.array(calculator.grid.array)
    noise = np.random.default_rng(0).normal(size=shape)
    axes = np.meshgrid(*(np.fft.fftfreq(size, VOXEL) for size in shape), indexing="ij")
    frequency = SIMULATED_RESOLUTION * np.sqrt(sum(axis**2 for axis in axes))
    # As in practice, the correlation is that within a mask about the molecule.
    mask = clean > 0.02 * clean.max()
    powers = [np.mean(np.abs(np.fft.fftn(each)[np.abs(frequency - 1) < 0.04]) ** 2) for each in (clean, noise * mask)]
    spectrum = np.fft.fftn(clean + noise * np.sqrt(3 * powers[0] / powers[1]))
    values = np.fft.ifftn(spectrum * np.clip((1.1 - frequency) / 0.1, 0, 1)).real.astype(np.float32)
    stored = gemmi.Ccp4Map()
    stored.grid = gemmi.FloatGrid(values, calculator.grid.unit_cell, calculator.grid.spacegroup)
    stored.update_ccp4_header()
    for word, value in enumerate(origin, 50):
        stored.set_header_float(word, value)
    stored.write_ccp4_map(str(path))


def cpu_seconds(*command):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(list(map(str, command)), check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def figures(model, native):
    [comparison], geometry = emenda.compare(model, native), stereochemistry_of(read_structure(model))
    return {"gdt_ts": comparison.gdt_ts, "rmsd": comparison.rmsd, **geometry._asdict()}


def measure(case, seed, out):
    flags = ["--map", case.map, "--resolution", case.resolution, "--seed", seed, "--out", out]
    seconds = cpu_seconds(sys.executable, "-m", "emenda", "refine", case.start, *flags)
    faults = json.loads((out / "summary.json").read_text())["models"][0]["geometry_faults"]
    return {
        "before": figures(case.start, case.native),
        "after": figures(out / "model_1.pdb", case.native),
        "residues": len(read_structure(case.start).ca),
        "seconds": seconds,
        "faults": sum(faults.values()),
    }


def print_table(cases, runs):
    shown = ("rmsd", "clashscore", "ramachandran_favoured", "rotamer_outliers")
    print("| Case | Runs | Residues | GDT_TS | Least gain |", " | ".join(shown), "| Faults | CPU, s |")
    print("|---" * 11 + "|")
    rows = {case.name: [case] for case in cases}
    rows |= {group: [case for case in cases if case.group == group] for group in sorted({c.group for c in cases})}
    for label, own in rows.items():
        if results := [json.loads(path.read_text()) for case in own for path in runs.glob(f"{case.name}.*.json")]:
            changes = [
                " → ".join(f"{np.mean([each[when][key] for each in results]):.1f}" for when in ("before", "after"))
                for key in ("gdt_ts", *shown)
            ]
            least = min(each["after"]["gdt_ts"] - each["before"]["gdt_ts"] for each in results)
            residues, seconds = (round(np.mean([each[key] for each in results])) for key in ("residues", "seconds"))
            faults = sum(each["faults"] for each in results)
            cells = [label, len(results), residues, changes[0], f"{least:+.1f}", *changes[1:], faults, seconds]
            print("|", " | ".join(map(str, cells)), "|")


if __name__ == "__main__":
    data, work = Path(sys.argv[1]), Path(sys.argv[2])
    (runs := work / "runs").mkdir(parents=True, exist_ok=True)
    cases = [*experimental_cases(data, work), *simulated_cases(data, work), kinase_case(data, work)]
    for seed in sys.argv[3:]:
        for case in cases:
            if not (record := runs / f"{case.name}.{seed}.json").exists():
                record.write_text(json.dumps(measure(case, seed, runs / f"{case.name}.{seed}")))
    print_table(cases, runs)
