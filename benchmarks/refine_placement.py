"""Placing a start in a whole map. Each result is kept in WORK, so the benchmark can be stopped and taken up again.

python benchmarks/refine_placement.py search DATA WORK      docking alone, in simulated maps with neighbours
python benchmarks/refine_placement.py maps DATA WORK        experimental maps, through the command, with three seeds
python benchmarks/refine_placement.py peer DATA WORK SERVALCAT MONOMERS      the time beside Servalcat's
"""

import contextlib
import json
import sys
import time
import zlib
from pathlib import Path

import numpy as np
from refine_maps import cpu_seconds, figures, simulated_case
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation
from targets import all_targets, unpacked

import emenda
from emenda.cryoem.docking import dock
from emenda.cryoem.maps import DensityMap, read_reconstruction, write_map
from emenda.cryoem.simulated import simulated_map
from emenda.cryoem.spectra import estimate_resolution
from emenda.errors import InputError
from emenda.structure.comparison.lddt import residue_lddt
from emenda.structure.comparison.matching import matched_coordinates
from emenda.structure.confidence import StatedConfidence
from emenda.structure.geometry.vectors import core_superposed
from emenda.structure.reading import read_structure
from emenda.structure.writing import pdb_text

NOISE, NEAR = 0.2, 3.0  # of the density at an atom, and Å
NEIGHBOURS = ("8Q6E", "8V5C", "9CYP", "8Y2U", "8QXY")
TUNED_ON = {"T1113", "T1121", "T1123", "T1133", "T1137", "T1145", "T1180", "T0967", "T0980s1"}
TUNED_ON |= {"1VFB", "H1072", "7b5gD", "8en0D", "8U77", "8S1J", "9FFD", *NEIGHBOURS}
SEARCHES = [(4, "present"), (7, "present"), (4, "absent"), (4, "mirrored")]
SEEDS = range(3)
SERVALCAT_SETTINGS = {
    "default": [],
    "jelly body": ["--jellybody"],
    "jelly body, 30 cycles": ["--jellybody", "--ncycle", 30],
}


def kept(path, function, *arguments):
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(function(*arguments)))
    return json.loads(path.read_text())


def tumbled(xyz, rng):
    return Rotation.random(rng=rng).apply(xyz - xyz.mean(axis=0)) + rng.normal(0, 60, 3)


def heavy_atoms(path):
    structure = read_structure(path)
    return structure.subset(structure.is_heavy)


def packed(core, others, rng):
    """Each of `others`, turned at random and brought in from a random side until it touches what is there."""
    parts = [core]
    for other in others:
        tree, other = KDTree(np.concatenate(parts)), Rotation.random(rng=rng).apply(other - other.mean(axis=0))
        side = Rotation.random(rng=rng).apply([1, 0, 0])
        for distance in np.arange(0, 400, 2):
            xyz = other + core.mean(axis=0) + distance * side
            if np.isfinite(tree.query(xyz[::4], distance_upper_bound=2.5)[0]).sum() < 5:
                break
        parts.append(xyz)
    return parts[1:]


def docked(start, truth, others, resolution, kind, scratch, rng):
    """`kind` is whether the map has the protein as it is ("present"), its mirror image, or only its neighbours."""
    truth = heavy_atoms(truth)
    atoms = np.concatenate([*packed(truth.xyz, others, rng), *([] if kind == "absent" else [truth.xyz])])
    write_map(simulated_map(-atoms if kind == "mirrored" else atoms, resolution, NOISE, rng, 16), scratch)
    model = heavy_atoms(start)
    model, goal = model.moved(tumbled(model.xyz, rng)), matched_coordinates(truth, model)[model.ca]

    def share_near(trace):
        return float((np.linalg.norm(trace - goal, axis=1) < NEAR).sum() / np.isfinite(goal[:, 0]).sum())

    began, whole = time.process_time(), read_reconstruction(scratch)
    result = {
        "resolution": estimate_resolution(whole),
        "superposed": share_near(core_superposed(model.xyz[model.ca], goal)),
    }
    try:
        docking = dock(model, whole, result["resolution"], StatedConfidence.of(model).plddt)
    except InputError:
        return result | {"verdict": "wrong hand", "seconds": time.process_time() - began}
    placement = docking.placement
    return result | {
        "verdict": "doubtful" if not placement.is_clear else "ambiguous" if len(placement.rivals.shifts) else "clear",
        "seconds": time.process_time() - began,
        "over_chance": placement.over_chance,
        "copies": placement.copies,
        "moves": len(docking.moves),
        "placed": share_near(docking.placed.xyz[model.ca]),
        "assembled": share_near(docking.assembly.xyz[model.ca]),
    }


def search(data, work):
    """Every second target that was neither tuned on nor held out, from a weaker predictor's model in a random pose."""
    targets = all_targets(data, work)
    others = [heavy_atoms(target.native).xyz for target in targets if target.name in NEIGHBOURS]
    unseen = [each for each in targets if not each.is_held_out and not each.name.startswith(tuple(TUNED_ON))]
    verdicts = ("clear", "ambiguous", "doubtful", "wrong hand")
    header = ["Map", "Cases", *verdicts, "Right", "Clear but wrong", "Near: superposed, docked", "Least change"]
    print("|", " | ".join(header), "| Resolution found | CPU, s |\n" + "|---" * 12 + "|")
    for resolution, kind in SEARCHES:
        rows = []
        for target in unseen[::2]:
            start = target.starts.get("p50") or list(target.starts.values())[-1]
            arguments = (start, target.native, others, resolution, kind, work / "scratch.mrc")
            rng = np.random.default_rng(zlib.crc32(target.name.encode()))
            rows.append(kept(work / "search" / f"{target.name}.{resolution}.{kind}.json", docked, *arguments, rng))
        superposed, assembled = (np.array([row.get(key, 0) for row in rows]) for key in ("superposed", "assembled"))
        said, is_right = np.array([row["verdict"] for row in rows]), assembled > superposed / 2
        cells = [f"{resolution} Å, {kind}", len(rows), *((said == verdict).sum() for verdict in verdicts)]
        cells += [is_right.sum(), (~is_right & (said == "clear")).sum()]
        if is_right.any():
            cells.append(f"{superposed[is_right].mean():.0%}, {assembled[is_right].mean():.0%}")
            cells.append(f"{(assembled - superposed)[is_right].min():+.0%}")
        else:
            cells += ["", ""]
        cells += [f"{np.median([row[key] for row in rows]):.1f}" for key in ("resolution", "seconds")]
        print("|", " | ".join(map(str, cells)), "|", flush=True)


def judged(model, native, density, resolution):
    [row] = emenda.validate(model, map=density, resolution=resolution)
    found = {key: value for key, value in row.as_json().items() if isinstance(value, float)}
    return found | (figures(model, native) if native else {})


def refined(start, native, density, resolution, seed, out):
    """The run is told nothing but the map. The published resolution only serves to judge it."""
    seconds = cpu_seconds(
        sys.executable, "-m", "emenda", "refine", start, "--map", density, "--seed", seed, "--out", out
    )
    results = emenda.Refinement.open(out).results
    before, after = (judged(out / name, native, density, resolution) for name in ("start.pdb", "model_1.pdb"))
    if native:
        model = read_structure(out / "model_1.pdb")
        goal = matched_coordinates(read_structure(native), model)[model.ca]
        true = 100 * residue_lddt(model.xyz[None, model.ca], goal)[0]
        stated, true = np.array([results.models[0].confidence, true])[:, np.isfinite(true)]
        after |= {"confidence": stated.mean(), "true_lddt": true.mean(), "their_r": np.corrcoef(stated, true)[0, 1]}
    faults = sum(results.models[0].geometry_faults.values())
    return {"before": before, "after": after, "seconds": seconds, "faults": faults, **results.placement.model_dump()}


def maps(data, work):
    measles, vp6 = (unpacked(data / "cryoem" / f"emd_{entry}.tar.xz", work) for entry in (2867, 6272))
    model = read_structure(measles / "4uft_af3.cif")
    for seed in SEEDS:
        (work / f"tumbled.{seed}.pdb").write_text(
            pdb_text(model.moved(tumbled(model.xyz, np.random.default_rng(seed))))
        )
    in_measles = (measles / "4uft.pdb", measles / "4uft.mrc", 4.3)
    for name, starts, inputs in [
        ("EMD-2867 docked", [measles / "4uft_af3.cif"] * len(SEEDS), in_measles),
        ("EMD-2867 random", [work / f"tumbled.{seed}.pdb" for seed in SEEDS], in_measles),
        ("EMD-6272", [vp6 / "3j9sA_af2.pdb"] * len(SEEDS), (None, vp6 / "3j9sA.mrc", 2.6)),
    ]:
        outs = [work / "maps" / f"{name}-{seed}" for seed in SEEDS]
        runs = [
            kept(out.with_suffix(".json"), refined, start, *inputs, seed, out)
            for seed, start, out in zip(SEEDS, starts, outs, strict=True)
        ]
        print(f"\n{name}: the start as placed, and model 1 of each seed")
        for key in runs[0]["after"]:
            print(
                f"  {key:24}{runs[0]['before'].get(key, np.nan):8.2f} →", *(f"{run['after'][key]:8.2f}" for run in runs)
            )
        for key in ("faults", "seconds", "resolution", "over_chance", "moved"):
            print(f"  {key:34}", *(f"{run[key]:8.1f}" for run in runs), flush=True)


def peer(data, work, servalcat, monomers):
    """Both get the same docked start, map and resolution."""
    measles = unpacked(data / "cryoem" / "emd_2867.tar.xz", work)
    folder = unpacked(data / "predictions" / "pdb2024.tar.xz", work) / "9FFD"
    case = simulated_case(min(folder.glob("predictions/rosetta*")), next(folder.glob("native.*")), work / "9FFD")
    # Servalcat ignores an MRC file's origin, so both inputs are shifted to need none.
    whole, model = read_reconstruction(case.map), read_structure(case.start)
    write_map(DensityMap(whole.values, np.zeros(3), whole.voxel, case.resolution), case.map.with_stem("shifted"))
    case.start.with_stem("shifted").write_text(pdb_text(model.moved(model.xyz - whole.origin)))
    for name, start, native, density, resolution in [
        ("9FFD", case.start.with_stem("shifted"), case.native, case.map.with_stem("shifted"), case.resolution),
        ("EMD-2867", measles / "4uft_af3.cif", measles / "4uft.pdb", measles / "4uft.mrc", 4.3),
    ]:

        def timed(model, *command, native=native, density=density, resolution=resolution):
            return {"seconds": cpu_seconds(*command)} | judged(model, native, density, resolution)

        out, inputs = work / "peer" / name, ["--map", density, "--resolution", resolution]
        rows = {"start": {"seconds": 0} | judged(start, native, density, resolution)}
        ours = [sys.executable, "-m", "emenda", "refine", start, *inputs, "--out", out / "emenda"]
        rows["Emenda"] = kept(out / "emenda.json", timed, out / "emenda" / "model_1.pdb", *ours)
        for number, (label, flags) in enumerate(SERVALCAT_SETTINGS.items()):
            prefix = out / f"servalcat{number}"
            theirs = [servalcat, "refine_spa_norefmac", "--model", start, *inputs, "--monlib", monomers, "-o", prefix]
            theirs += ["--bfactor", 100]  # a prediction has none
            with contextlib.chdir(out):  # it writes its log where it runs
                record, model = prefix.with_suffix(".json"), prefix.with_suffix(".pdb")
                rows[f"Servalcat, {label}"] = kept(record, timed, model, *theirs, *flags)
        shown = (
            "seconds",
            "rmsd",
            "gdt_ts",
            "map_correlation",
            "clashscore",
            "ramachandran_favoured",
            "rotamer_outliers",
        )
        print(f"\n| {name} |", " | ".join(shown), "|\n" + "|---" * 8 + "|")
        for label, row in rows.items():
            print(f"| {label} |", " | ".join(f"{row[key]:.2f}" for key in shown), "|", flush=True)


if __name__ == "__main__":
    job, *paths = sys.argv[1:]
    {"search": search, "maps": maps, "peer": peer}[job](*(Path(path).absolute() for path in paths))
