"""The verdict of a refinement agrees with its own numbers, whatever they are.

The checks read the words and figures as a user does. They know nothing of how the verdict is reached.
"""

import re
from collections import Counter

import numpy as np
import pytest

from emenda.cli.refine import print_refinement
from emenda.report.refine.verdict import verdict
from emenda.results.refinement import Results
from emenda.workflows.refine.results import Refinement

RESIDUES = [f"ALA {number}" for number in range(1, 21)]
PLACEMENT = {"resolution": 3.5, "resolution_from": "given", "moved": 0, "over_chance": 2, "copies": 1, "domains": []}


def model(rank=1, confidence=85.0, faults=0, **more):
    confidence = np.broadcast_to(confidence, len(RESIDUES))
    own = {"confidence": confidence.tolist(), "mean_confidence": confidence.mean(), "movement": [0.4] * len(RESIDUES)}
    made = {"file": f"model_{rank}.pdb", "origin": "", "goap": 0, "rmsd_to_start": 0.4}
    return made | own | {"geometry_faults": {"clashes": faults}} | more


def native(before, after, start=None, best=None):
    start, best = (
        {"gdt_ts": gdt, "gdt_ha": 50, "rmsd": 1, "lddt": 0.8, "tm_score": 0.8} | (more or {})
        for gdt, more in ((before, start), (after, best))
    )
    scores = {"initial": start, "best_sampled": best, "top1": best, "top5": best, "models": [best]}
    return {"file": "native.pdb", "top5_rank": 1, "superposed": ""} | scores


def data(role, before, after, measure="Q"):
    return {
        "file": "d.csv",
        "kind": "rdc",
        "count": 9,
        "measure": measure,
        "role": role,
        "before": before,
        "after": after,
    }


def water(crossings, share=None, possible=None):
    blend = None if share is None else {"share": share, "possible_share": possible}
    sampling = {"time_per_copy_ps": 5000, "copies": 2, "atoms": 900, "frames": 500, "ns_per_day": 9}
    sampling |= {"exchanges": {"tried": 1, "made": 1}, "walks": [], "temperature_edges": [], "windows": []}
    selection = {"max_temperature": 300, "cold_frames": 99, "frames_used": 99, "hottest_frame_used": 300}
    return {
        "protocol": "explicit",
        "sampling": sampling | {"crossings": crossings},
        "selection": selection | {"clusters": [], "blend": blend},
        "room_temperature_ensemble": {"file": "cold.pdb", "temperature": 293, "frames": 99, "effective_size": 40},
    }


def results(members=20, **changes):
    plain = {"format": 2, "protocol": "quick", "seed": 0, "settings": {}, "input_sha256": {}, "notes": []}
    plain["start"] = {"file": "start.pdb", "residues": RESIDUES, "geometry_faults": {"clashes": 3}, "weight": 0.1}
    plain["ensemble"] = {"members": [{"name": "m", "weight": 0.1, "coverage": 1}] * members, "left_out": {}}
    plain["restraint"] = {"kind": "", "contact_count": 0, "terms": {}, "examples": []}
    return Results(**plain | {"models": [model()]} | changes)


def made_up(rng):
    def sometimes(chance=0.35):
        return rng.random() < chance

    def pair(low, high, step):
        before = rng.uniform(low, high)
        return before, float(np.clip(before + rng.normal(0, step * rng.choice([0.05, 1, 5])), low, high))

    def both(key, *limits):
        return [{key: value} for value in pair(*limits)] if sometimes() else [{}, {}]

    confidence = 0 if sometimes(0.2) else rng.normal(rng.uniform(25, 100), 8, len(RESIDUES)).clip(1, 100)
    interfaces = [{"between": ["chain A", "ATP B:1"], "confidence": rng.uniform(20, 100)}] if sometimes() else []
    first = model(1, confidence, int(sometimes(0.1)), interfaces=interfaces)
    changes = {"models": [first, *map(model, range(2, rng.integers(2, 6)))], "members": int(rng.choice([0, 4, 30]))}
    if sometimes(0.45):
        parts = zip(both("dockq", 0, 1, 0.05), both("ligand_rmsd", 0, 6, 0.5), strict=True)
        changes["native"] = native(*pair(25, 100, 2), *(dockq | ligand for dockq, ligand in parts))
    if sometimes():
        before, after = pair(0.1, 0.95, 0.04)
        changes["map"] = {"file": "m.mrc", "resolution": 3.5, "correlation_before": before, "correlation_after": after}
        found = {"is_clear": sometimes(0.8), "is_where_given": sometimes(), "rivals": int(sometimes())}
        changes["placement"] = PLACEMENT | found
    if sometimes(0.45):
        roles = ["fit", *rng.choice(["fit", "validate"], rng.integers(5))]
        changes["data"] = [data(role, *pair(0.05, 0.9, 0.04)) for role in roles]
    if sometimes():
        possible = rng.choice([0.03, 0.3, 0.7])
        changes |= water(rng.integers(9), *([possible * rng.uniform(0.5, 1), possible] if sometimes(0.7) else []))
    return results(**changes, warnings=["It touched its image."] if sometimes(0.1) else [])


CONTRADICTIONS = [
    ("Use model_1", "Try another start|Keep the start|Do not rely|Compare model_1"),
    ("Use model_1", "further from the native than|worse than the start|poorly supported|far from right|is doubtful"),
    ("Use model_1", "still has faults"),
    ("Keep the start", "closer to the native than|better than the start|Try another start|Do not rely|likely to help"),
    ("Do not rely|Keep the start", "To see how the protein moves|less likely alternatives"),
    ("Sampling longer is likely|larger --", "will not help|little more to gain"),
    ("well supported", "only the parts|much of it|poorly supported"),
    ("more accurate than its confidence", "only the parts|much of it|less accurate than"),
    ("nothing here shows", "closer to the native|well supported|held-out data better"),
    ("only the start, repaired", "Sampling|well supported"),
]


def gains(found):
    """Of each key figure that has an arrow, but for the faults: +1 if it improved, -1 if it got worse, or 0."""
    arrows = [(*map(float, value.split(" → ")), name) for value, name in found.key_figures[:-1] if "→" in value]
    return [np.sign(b - a) * (1 if re.match("GDT|DockQ|correlation", name) else -1) for a, b, name in arrows]


def test_no_results_get_a_verdict_that_contradicts_itself_or_its_numbers():
    rng, met = np.random.default_rng(0), Counter()
    for _ in range(2500):
        made = made_up(rng)
        found = verdict(made)
        headline, first = found.headline, found.advice[0]
        said = " ".join([headline, *found.findings, *found.advice])
        for pair in CONTRADICTIONS:
            hits = [bool(re.search(each, said)) for each in pair]
            assert not all(hits), found
            met.update(each for each, hit in zip(pair, hits, strict=True) if hit)
        assert len(re.findall("Use model_1|Keep the start|Do not rely|Compare model_1", said)) == 1, found
        assert (found.level == "poor") == first.startswith(("Do not", "Keep")), found
        if found.level == "good":
            assert first.startswith("Use model_1.pdb.") and not re.search("Worse|doubt|ambiguous|touched", said), found
        if re.search("is closer|better than", headline):
            assert 1 in gains(found), found
        if re.search("further|worse", headline):
            assert -1 in gains(found) and not first.startswith("Use"), found
        if "cautions above" in first:
            assert re.search("Worse|doubt|ambiguous|touched", said) or not made.ensemble.members, found
        if made.native and (made.placement is None or made.placement.is_clear):
            assert made.native.gain > -0.6 or "further" in headline, found
            assert made.native.gain < 0.6 or "closer" in headline, found
    assert {each for pair in CONTRADICTIONS for each in pair} == set(met), "each must be said of some results"


MAP = {"file": "m.mrc", "resolution": 3.6, "correlation_before": 0.61, "correlation_after": 0.83}
DOCKED = PLACEMENT | {"is_clear": True, "is_where_given": True, "rivals": 0}
UNJUDGED = {"members": 0, "models": [model(confidence=0)]}
CASES = {
    "quick": ({}, "good", "and is well supported", "Use model_1.pdb. Its B-factor"),
    "unsure": ({"models": [model(confidence=60)]}, "caution", "partly supported", "trust only the parts"),
    "poor": ({"models": [model(confidence=30)]}, "poor", "poorly supported", "Try another start"),
    "no evidence": (UNJUDGED, "caution", "only the start, repaired", "nothing here shows"),
    "faulty": ({"models": [model(faults=1)]}, "poor", "still has faults", "Do not rely"),
    "harmed": ({"native": native(85, 81)}, "poor", "further from the native", "Keep the start"),
    "right, though unsure": (
        {"native": native(97, 99), "models": [model(confidence=40)], **water(0)},
        "good",
        "closer to the native",
        "accurate already",
    ),
    "better, but wrong": ({"native": native(30, 36)}, "poor", "still far from right", "Do not rely"),
    "a worse ligand": (
        {"native": native(90, 92, {"ligand_rmsd": 0.5}, {"ligand_rmsd": 3})},
        "caution",
        "further in another",
        "Compare model_1.pdb with the start",
    ),
    "placed": ({"map": MAP, "placement": DOCKED}, "good", "fits the map better", "Use model_1.pdb."),
    "ambiguous": ({"map": MAP, "placement": DOCKED | {"rivals": 1}}, "caution", "the map better", "dock the start"),
    "guessed": ({"map": MAP, "placement": DOCKED | {"is_clear": False}}, "poor", "It is doubtful", "voxel size"),
    "tested": (
        UNJUDGED | {"data": [data("fit", 0.5, 0.1), data("validate", 0.3, 0.2)]},
        "good",
        "held-out data better",
        "Use model_1.pdb.",
    ),
    "untested": (UNJUDGED | {"data": [data("fit", 0.5, 0.1)]}, "caution", "fits the data better", "nothing here shows"),
    "overfitted": (
        {"data": [data("fit", 5, 0.1, "χ²"), data("validate", 0.4, 0.51, "χ²")]},
        "poor",
        "held-out data worse",
        "Keep the start",
    ),
    "short": (water(1, 0.1, 0.5) | {"settings": {"budget": 60}}, "good", "well supported", "a larger --budget"),
    "too few crossings to be settled": (water(1, 0.49, 0.5), "good", "well supported", "likely to help"),
    "sure": (water(1, 0.01, 0.05), "good", "well supported", "will not help"),
    "well sampled": (water(30, 0.49, 0.5), "good", "well supported", "little more to gain"),
    "unfinished": (water(1) | {"models": []}, "caution", "has not finished", "emenda select"),
}


@pytest.mark.parametrize(("changes", "level", "headline", "advice"), CASES.values(), ids=CASES)
def test_each_sort_of_run_gets_its_verdict(changes, level, headline, advice):
    found = verdict(results(**changes))
    assert found.level == level and headline in found.headline and advice in " ".join(found.advice)


def test_the_terminal_gives_the_pages_verdict(tmp_path, capsys):
    harmed = results(native=native(85, 81), data=[data("fit", 0.5, 0.1)])
    print_refinement(Refinement(tmp_path, harmed))
    printed, found = capsys.readouterr().out, verdict(harmed)
    assert all(sentence in printed for sentence in (found.headline, *found.advice)) and "Keep the start" in printed
