"""From a start as users bring it to one that can be simulated."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from emenda.errors import InputError
from emenda.simulation.regularising import regularise
from emenda.structure.amino_acids import AMINO_ACIDS, CB, OXT, C, N
from emenda.structure.bonds import disulfides
from emenda.structure.building import complete
from emenda.structure.geometry import Faults, IdealGeometry, ideal_geometry
from emenda.structure.model import Structure
from emenda.structure.names import CAPS, IONS, NUCLEOTIDES

MAX_RESIDUES = 3_000
_BACKBONE_TETHER, _SIDE_CHAIN_TETHER = 200.0, 20.0  # kJ/mol/Å²


@dataclass(frozen=True, eq=False)
class Repair:
    structure: Structure
    """With every heavy atom, and sound geometry."""
    ideal: IdealGeometry
    """Its `structure` has every heavy atom too, but the given ones where they were given."""
    faults: Faults
    """What was wrong with the atoms that were given."""
    notes: tuple[str, ...]
    """What was changed, or left alone, that the user should know."""


def repair(start: Structure, drop_ligands: bool = False) -> Repair:
    """Complete a structure and mend its geometry, moving its backbone as little as possible. Gaps stay gaps."""
    given, notes = _usable_part(start, drop_ligands)
    whole = complete(given)
    known = np.where(whole.slot_of >= 0, given.slots[whole.residue_of, whole.slot_of] >= 0, True)
    ideal = ideal_geometry(whole)
    stiffness = known * np.where(whole.slot_of < CB, _BACKBONE_TETHER, _SIDE_CHAIN_TETHER)
    mended = whole.moved(regularise(ideal, whole.xyz, stiffness))
    faults = ideal_geometry(given).faults(given.xyz)
    if added := int((~known & (whole.slot_of != OXT)).sum()):
        notes.append(f"Built {added} missing heavy atoms.")
    if not faults.sound:
        found = ", ".join(f"{rule.replace('_', ' ')}: {count}" for rule, count in faults.counts().items() if count)
        notes.append(f"Mended the start's geometry ({found}).")
    for bridge in whole.residue_of[disulfides(whole)]:
        notes.append("Disulfide between {} and {}.".format(*(whole.residues[index] for index in bridge)))
    for before, after in zip(whole.amino_acids[:-1], whole.amino_acids[1:], strict=True):
        if whole.chain_of[before] == whole.chain_of[after] and not whole.linked[before]:
            notes.append(f"The gap between {whole.residues[before]} and {whole.residues[after]} stays open.")
    return Repair(mended, ideal, faults, tuple(notes))


def has_backbone(structure: Structure) -> bool:
    """Whether most residues have N and C as well as Cα."""
    return bool((structure.slots[structure.amino_acids][:, [N, C]] >= 0).all(axis=1).mean() >= 0.5)


def _usable_part(start: Structure, drop_ligands: bool) -> tuple[Structure, list[str]]:
    if len(start.residues) > MAX_RESIDUES:
        raise InputError(f"{start.name} has over {MAX_RESIDUES:,} residues. Refine its domains or chains one by one.")
    if len(start.ca) < 3:
        raise InputError(f"{start.name} has fewer than three amino acids. Give a protein.")
    if not has_backbone(start):
        raise InputError(
            f"{start.name} has Cα atoms but little other backbone. Start from a model with N, CA and C; "
            "this one can still be a member of --ensemble."
        )
    ligands = [residue for residue in start.residues if residue.name not in AMINO_ACIDS]
    unknown = [residue for residue in ligands if residue.name not in IONS | CAPS | NUCLEOTIDES] + list(start.modified)
    if unknown and not drop_ligands:
        raise InputError(
            f"{start.name}: the force field does not know {_listed(unknown)}, first at {unknown[0]}. Pass "
            "--drop-ligands to go on with the amino acids alone; modified ones then become their parents."
        )
    if not drop_ligands:
        return start, [f"Kept {_listed(ligands)}."] * bool(ligands)
    notes = [f"Dropped {_listed(ligands)}."] * bool(ligands)
    notes += [f"Replaced {_listed(start.modified)} by the parent amino acids."] * bool(start.modified)
    return start.subset(start.slot_of >= 0), notes


def _listed(residues: list | tuple) -> str:
    counts = Counter(residue.name for residue in residues)
    return ", ".join(name if count == 1 else f"{count} × {name}" for name, count in counts.items())
