"""How well the potential ranks models, when some lack side chains or residues.

    python benchmarks/score_ranking.py FOLDER TARGET...

FOLDER holds the unpacked archives of casp/. Each figure is Spearman's correlation with GDT_TS, in which missing
residues count as wrong. An ensemble is ranked as it comes, and then with a random half of its models cut down.
"Plain sum" adds up the pairs of atoms that are there; its distance term alone has the form of DFIRE.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.stats import spearmanr

from emenda.scoring.pairs import typed_atoms
from emenda.scoring.potential import load_potential
from emenda.structure.comparison.reference import Reference
from emenda.structure.files.collections import each_model
from emenda.structure.model import Structure
from emenda.structure.reading import read_structure

_KEPT_ATOMS = [["N", "CA", "C", "O", "CB"], ["N", "CA", "C", "O"], ["CA"]]


def without_side_chains(model: Structure, rng: np.random.Generator) -> Structure:
    return model.subset(np.isin(model.atom_names, _KEPT_ATOMS[rng.integers(len(_KEPT_ATOMS))]))


def shortened(model: Structure, rng: np.random.Generator) -> Structure:
    """Without up to 15% of its residues at each end, and up to 10% from within."""
    place, gap = np.linspace(0, 1, len(model.residues))[model.residue_of], rng.uniform(0.2, 0.7)
    inside = (place >= rng.uniform(0, 0.15)) & (place <= 1 - rng.uniform(0, 0.15))
    return model.subset(inside & ~((place > gap) & (place < gap + rng.uniform(0, 0.1))))


def scores(model: Structure, reference: Reference) -> list[float]:
    potential, atoms = load_potential(), typed_atoms(model)
    as_whole = replace(atoms, whole_sizes=np.bincount(atoms.residues, minlength=len(model.residues)))
    distance, angular = as_whole.energies(model.xyz[None], potential.energies)[0].sum(axis=0)
    return [-reference.compare(model).gdt_ts, distance, distance + angular, potential.score(model).goap]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("targets", nargs="+")
    arguments = parser.parse_args()
    print("| Target | Models | Half of them | Distance term, plain sum | Both terms, plain sum | `emenda score` |")
    print("|---|--:|---|--:|--:|--:|")
    for target in arguments.targets:
        reference, rng = Reference(read_structure(arguments.folder / target / "native.pdb")), np.random.default_rng(0)
        models = list(each_model(arguments.folder / target / "ensemble", lambda model: model))
        given, chosen = [scores(model, reference) for model in models], rng.permutation(len(models))[::2]
        for name, cut in {"as they come": None, "lack side chains": without_side_chains, "shorter": shortened}.items():
            table = np.array(given)
            if cut is not None:
                table[chosen] = [scores(cut(models[index], rng), reference) for index in chosen]
            cells = " | ".join(f"{spearmanr(table[:, 0], column)[0]:.2f}" for column in table.T[1:])
            print(f"| {target} | {len(models)} | {name} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
