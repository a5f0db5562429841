"""`emenda refine --data`, with its defaults: what each kind of measurement does for a wrong model, and to a right one.

python benchmarks/refine_data.py nmr|poses|kinds|water DATA WORK [NAME ...]

Finished runs in WORK are not repeated. The method was developed on GB3, adenylate kinase, 1D6R and 7TA3.
"""

import argparse
import contextlib
import gzip
import io
import lzma
import time
from pathlib import Path
from unittest.mock import patch

import numpy as np
from scipy.spatial.distance import cdist
from targets import all_targets, unpacked

import emenda
from emenda.cli import main as emenda_command
from emenda.data import read_data
from emenda.examples.refine import bent
from emenda.guides.data import DataGuide
from emenda.observables.agreement import agreement
from emenda.observables.forward import ForwardModel
from emenda.selection.sampling import sampled_frames
from emenda.simulation.checkpoints import load_checkpoint
from emenda.simulation.protocols import PROTOCOLS
from emenda.simulation.repair import repair
from emenda.structure.comparison.matching import matched_coordinates
from emenda.structure.geometry.backbone import phi_and_psi
from emenda.structure.geometry.vectors import measure, wrapped
from emenda.structure.reading import read_structure
from emenda.structure.writing import pdb_text

SEEDS = (0, 1, 2)
COMPLEXES = ("1D6R", "7TA3", "2OOB", "8CZF", "8CZH", "8K00")
"""Those with a member whose DockQ is under `RIGHT_POSE`, and another over it. H1072's has merely lost its chains."""
RIGHT_POSE = 0.49
LINK_LIMIT = 25.0  # Å between Cα atoms, as for sulfo-SDA


def refined(out, *arguments):
    """The run in `out`, and the CPU seconds that it took in this process."""
    seconds = out.with_name(f"{out.name}.seconds")
    if not seconds.exists():
        began = time.process_time()
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
            emenda_command(["refine", *map(str, arguments), "--out", str(out)])
        seconds.write_text(f"{time.process_time() - began:.1f}")
    return emenda.Refinement.open(out), float(seconds.read_text())


def protein(path, out):
    """The first chain of a file, whole and without hydrogens."""
    structure = read_structure(path)
    chain = structure.subset((structure.chain_of[structure.residue_of] == 0) & structure.is_protein)
    out.write_text(pdb_text(repair(chain).structure))
    return out


def decompressed(path, work):
    (work / path.stem).write_bytes(lzma.decompress(path.read_bytes()))
    return work / path.stem


def bent_copy(native, size, seed):
    out = native.with_name(f"{native.stem}-{size}-{seed}.pdb")
    if not out.exists():
        out.write_text(pdb_text(bent(read_structure(native), size, np.random.default_rng((size, seed)))))
    return out


def heading(*columns):
    print(f"| {' | '.join(columns)} |\n{'|---' * len(columns)}|")


def row(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def change(before, after, digits):
    return f"{before:.{digits}f} → {after:.{digits}f}"


def fault_count(run):
    return sum(run.results.models[0].geometry_faults.values())


def nmr_sets(data, work):
    """For each protein its structure, and flags that fit its NOEs and three types of RDC, and hold out Cα-Hα."""
    # 2LUM lists its upper and then its lower limits, each for three states that are numbered 100 apart.
    lines = gzip.decompress((data / "gb3" / "2LUM.mr.gz").read_bytes()).decode().splitlines(True)
    for name, part in (("gb3.upl", lines[24:2676]), ("gb3.lol", lines[2676:5145])):
        (work / name).write_text("".join(line for line in part if int(line.split()[0]) < 100))
    restraints = data / "ubiquitin" / "1D3Z.mr"
    sets = {
        "GB3": (
            "gb3/gb3-1P7E.pdb",
            [work / "gb3.upl", work / "gb3.lol"],
            data / "gb3/gb3-residual-dipolar-couplings.dat",
        ),
        "ubiquitin": ("ubiquitin/ubq-1UBQ.pdb", [f"noe:{restraints}"], restraints),
    }
    for name, (native, noes, rdcs) in sets.items():
        fitted = [*noes, *(f"{kind}:{rdcs}" for kind in ("1d_n_hn", "1d_ca_co", "1d_co_n"))]
        yield name, protein(data / native, work / f"{name}.pdb"), ["--data", *fitted, "--validate", f"1d_ca_ha:{rdcs}"]


def nmr(data, work, names):
    heading("Protein", "Bent by, Å", "Seed", "Held-out Q", "GDT_HA", "Cα RMSD", "Clashscore", "Favoured", "Faults", "s")
    for name, native, flags in nmr_sets(data, work):
        if names and name not in names:
            continue
        for size, seed in [(0, 0), *((size, seed) for size in (1, 2, 3, 4) for seed in SEEDS)]:
            start = bent_copy(native, size, seed) if size else native
            run, seconds = refined(work / f"nmr-{start.stem}", start, *flags, "--seed", seed)
            held_out, models = run.results.data[-1], [start, run.models[0]]
            (old, new), (rough, sound) = emenda.compare(models, native), emenda.validate(models)
            cells = [change(held_out.before, held_out.after, 3), change(old.gdt_ha, new.gdt_ha, 1)]
            cells += [change(old.rmsd, new.rmsd, 2), change(rough.clashscore, sound.clashscore, 1)]
            cells += [change(rough.ramachandran_favoured, sound.ramachandran_favoured, 0)]
            row(name, size, seed, *cells, fault_count(run), seconds)


def simulated_links(start, native, seed, out):
    """Between chains, from a Lys, Ser, Thr or Tyr to any residue: eight within reach, and two over 5 Å beyond it."""
    structure, rng = read_structure(start), np.random.default_rng(seed)
    trace = matched_coordinates(read_structure(native), structure)[structure.ca]
    residues, distances = structure.amino_acids, cdist(trace, trace)
    chains = structure.chain_of[residues]
    can_link = (chains[:, None] != chains) & np.isin(structure.residue_names[residues], ["LYS", "SER", "THR", "TYR"])
    true, false = (np.argwhere(can_link & each) for each in (distances < LINK_LIMIT, distances > LINK_LIMIT + 5))
    pairs = residues[np.concatenate([rng.choice(true, 8, replace=False), rng.choice(false, 2, replace=False)])]
    ends = [[f"{structure.residues[end].number} {structure.residues[end].chain}" for end in pair] for pair in pairs]
    out.write_text("".join(f"{first} {second} 0.2\n" for first, second in ends))
    return f"crosslink,upper={LINK_LIMIT}:{out}"


def poses(data, work, names):
    """From the standard start and, if that is right, also from the first wrong member."""
    heading("Complex", "Start", "Its DockQ", "Without links", "With links, three seeds", "Unmet links", "Faults", "s")
    targets = {target.name: target for target in all_targets(data, work)}
    for target in (targets[name] for name in names or COMPLEXES):
        members = sorted(target.ensemble.iterdir())
        dockq = {path: each.dockq for path, each in zip(members, emenda.compare(members, target.native), strict=True)}
        standard, wrong = target.starts["standard"], next(path for path in members if dockq[path] < RIGHT_POSE)
        for start in [standard] if dockq[standard] < RIGHT_POSE else [standard, wrong]:
            stem, given, runs = f"{target.name}-{start.stem}", [start, "--ensemble", target.ensemble], []
            plain, _ = refined(work / stem, *given)
            for seed in SEEDS:
                links = simulated_links(start, target.native, seed, work / f"{stem}-{seed}.txt")
                runs.append(refined(work / f"{stem}-{seed}", *given, "--data", links, "--seed", seed))
            found = emenda.compare([plain.models[0], *(run.models[0] for run, _ in runs)], target.native)
            without, *linked = (f"{each.dockq:.2f}" for each in found)
            unmet = ", ".join(f"{run.results.data[0].after:g}" for run, _ in runs)
            faults, seconds = sum(fault_count(run) for run, _ in runs), max(seconds for _, seconds in runs)
            row(target.name, start.stem, f"{dockq[start]:.2f}", without, ", ".join(linked), unmet, faults, seconds)


def simulated_table(structure, header, rows, error, out):
    """A table whose values are the forward model's for `structure`, with Gaussian noise."""
    out.write_text(f"{header},value\n" + "".join(f"{each},1.1\n" for each in rows))
    forward = ForwardModel([read_data(out)], structure, is_ensemble=False)
    values = forward.predict(structure.xyz) + np.random.default_rng(0).normal(0, error, len(rows))
    lines = [f"{each},{value:.4f},{error}\n" for each, value in zip(rows, values, strict=True)]
    out.write_text(f"{header},value,error\n{''.join(lines)}")
    return out


def simulated_curve(structure, out):
    """By Debye's sum over Gaussian atoms, which is not Emenda's model, with noise of 0.5% at q = 0."""
    q, rng = np.linspace(0.01, 0.25, 150), np.random.default_rng(0)
    counts, edges = np.histogram(cdist(structure.xyz, structure.xyz), np.arange(-0.05, 150, 0.1))
    curve = np.sinc(np.outer(q, edges[:-1] + 0.05) / np.pi) @ counts / counts.sum() * np.exp(-((2 * q) ** 2))
    errors = 0.005 * np.sqrt(curve)
    np.savetxt(out, np.column_stack([q, curve + rng.normal(0, errors), errors]))
    return f"saxs:{out}"


def kind_cases(data, work):
    """A name, the data, a model that is right by them, and perhaps one that is wrong."""
    kinase, measured = unpacked(data / "cryoem" / "adenylate_kinase.tar.xz", work), data / "measurements"
    closed = protein(kinase / "pdb1ake.pdb", work / "closed.pdb")
    opened, structure = protein(kinase / "4akeA_alg_fixed.pdb", work / "open.pdb"), read_structure(closed)
    yield "kinase-saxs", [simulated_curve(structure, work / "kinase.dat")], closed, opened
    amides = [each.number for each in structure.residues[1:] if each.name != "PRO"]
    rows = [f"pre,{site},{amide}" for site in (55, 75, 148) for amide in amides if amide != site]
    yield "kinase-pre", [simulated_table(structure, "kind,site,residue", rows, 0.05, work / "pre.csv")], closed, opened
    pairs = ["55,169", "148,41", "127,194", "142,75", "55,148", "41,169", "148,191", "25,50"]
    for kind, r0, error in (("deer_distance", "", 1), ("fret", 45, 0.02)):
        rows = [f"{kind},{pair},{r0}" for pair in pairs]
        table = simulated_table(structure, "kind,site,site2,r0", rows, error, work / f"{kind}.csv")
        yield f"kinase-{kind}", [table], closed, opened
    lysozyme = protein(measured / "saxs/lysozyme/6lyz.pdb", work / "lysozyme.pdb")
    yield "lysozyme-saxs", [f"saxs:{measured / 'saxs/lysozyme/lyzexp.dat'}"], lysozyme, bent_copy(lysozyme, 4, 0)
    protease = decompressed(measured / "saxs/SASDJG5/SASDJG5.pdb.xz", work)
    yield "protease-saxs", [f"saxs:{measured / 'saxs/SASDJG5/SASDJG5.dat'}"], protease, None
    acbp = protein(decompressed(measured / "labels/pre_acbp/1nti.pdb.xz", work), work / "acbp.pdb")
    conditions = "frequency=750,r2=12.6"
    files = sorted(measured.glob("labels/pre_acbp/measured/*"))
    ratios = [f"pre,site={file.stem.removeprefix('exp')},{conditions}:{file}" for file in files]
    yield "acbp-pre", [*ratios, "--tumbling-time", "2ns"], acbp, bent_copy(acbp, 4, 0)
    for name, native, _ in nmr_sets(data, work):
        couplings = next(data.glob(f"{name.lower()}/*-scalar-couplings.dat"))
        yield f"{name}-couplings", [couplings], native, bent_copy(native, 2, 0)


def phi_error(path, reference):
    """RMS, in degrees."""
    structure = read_structure(reference)
    phi = phi_and_psi(structure)[0]
    quartets = phi[phi[:, 0] >= 0]
    xyz = matched_coordinates(read_structure(path), structure)
    return np.degrees(np.sqrt(np.mean(wrapped(measure(xyz, quartets) - measure(structure.xyz, quartets)) ** 2)))


def kinds(data, work, names):
    heading("Case", "Model", "Largest set's misfit", "Cα RMSD from the right model, Å", "φ error, °", "Faults", "s")
    for name, flags, right, wrong in kind_cases(data, work):
        for role, start in (("right", right), ("wrong", wrong)):
            if start is None or (names and name not in names):
                continue
            run, seconds = refined(work / f"{name}-{role}", start, "--data", *flags)
            fit, models = max(run.results.data, key=lambda each: each.count), [start, run.models[0]]
            rmsds = change(*(each.rmsd for each in emenda.compare(models, right)), 2)
            angles = change(*(phi_error(model, right) for model in models), 0)
            row(
                name,
                role,
                f"{fit.measure} {change(fit.before, fit.after, 2)}",
                rmsds,
                angles,
                fault_count(run),
                seconds,
            )


def water(data, work, names):
    """The same short run with and without the data's forces. The frames are those of its last three quarters."""
    heading("Protein", "Forces", "Frames' Q: fitted N-H, held out", "Model 1: held-out Q", "GDT_HA")
    for name, native, flags in nmr_sets(data, work):
        if names and name not in names:
            continue
        start, short = bent_copy(native, 2, 0), ["--protocol", "explicit", "--time", "40ps", "--copies", 1]
        sources = [next(each for each in flags if str(each).startswith("1d_n_hn")), flags[-1]]
        models = [ForwardModel([read_data(source)], read_structure(native)) for source in sources]
        for forces, pull in (("off", lambda *_: None), ("on", DataGuide.pull)):
            with patch.object(DataGuide, "pull", pull):
                run, _ = refined(work / f"water-{name}-{forces}", start, *flags, *short)
            state, held_out = load_checkpoint(run.folder), run.results.data[-1]
            frames = sampled_frames(run.folder, state, PROTOCOLS["explicit"].walk_interval)["xyz"]
            found = [agreement(each.measurements, each.predict(frames[len(frames) // 4 :]), False) for each in models]
            accuracy = change(*(each.gdt_ha for each in emenda.compare([start, run.models[0]], native)), 1)
            q = ", ".join(f"{each.misfit.q:.3f}" for [each] in found)
            row(name, forces, q, change(held_out.before, held_out.after, 3), accuracy)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (nmr, poses, kinds, water)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("names", nargs="*")
    given = parser.parse_args()
    given.work.mkdir(parents=True, exist_ok=True)
    parts[given.part](given.data, given.work, given.names)
