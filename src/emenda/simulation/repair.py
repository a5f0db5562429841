"""From a start as users bring it to one that can be simulated."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from emenda.simulation.regularising import regularise
from emenda.structure.building import complete
from emenda.structure.chemistry.connectivity import disulfides, undescribed
from emenda.structure.geometry.ideal import Faults, IdealGeometry, ideal_geometry
from emenda.structure.model import Structure
from emenda.structure.screening import kept_part, refuse_hopeless, refuse_misshapen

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


def repair(
    start: Structure,
    drop_ligands: bool = False,
    *,
    drop: Collection[str] = (),
    smiles: Sequence[tuple[str, str]] = (),
    relatives: Iterable[Structure] = (),
) -> Repair:
    """Complete a structure and mend its geometry, moving its backbone as little as possible. Gaps stay gaps.

    Ligands are kept, unless `drop` names them or `drop_ligands` is set. They get their chemistry as in `described`,
    from `smiles` (pairs of a residue name and a SMILES), their file, the dictionary or `relatives`.
    """
    refuse_hopeless(start)
    given, notes = kept_part(start, drop, only_protein=drop_ligands)
    if smiles or undescribed(given):
        from emenda.structure.chemistry.ligands import described  # a plain protein needs no RDKit

        given = described(given, smiles, relatives)
        notes += [line for line in given.notes if line not in notes]
    faults = ideal_geometry(given).faults(given.xyz)
    refuse_misshapen(given, faults)
    whole = complete(given)
    names, name_of, _ = whole.name_index
    known = given.atoms_named(names)[whole.residue_of, name_of] >= 0
    ideal = ideal_geometry(whole)
    stiffness = np.select([~known, whole.is_side_chain], [0.0, _SIDE_CHAIN_TETHER], _BACKBONE_TETHER)
    mended = whole.moved(regularise(ideal, whole.xyz, stiffness))
    if added := int((~known & ~np.isin(whole.atom_names, ["OXT", "OP3"])).sum()):
        notes.append(f"Built {added} missing heavy atoms.")
    if not faults.sound:
        found = ", ".join(f"{rule.replace('_', ' ')}: {count}" for rule, count in faults.counts().items() if count)
        notes.append(f"Mended the start's geometry ({found}).")
    for bridge in whole.residue_of[disulfides(whole)]:
        notes.append("Disulfide between {} and {}.".format(*(whole.residues[index] for index in bridge)))
    for link in whole.links[(whole.atom_names[whole.links] != "SG").any(axis=1)]:
        notes.append("Covalent link between {} and {}.".format(*map(whole.label, link)))
    for before, after in zip(whole.amino_acids[:-1], whole.amino_acids[1:], strict=True):
        if whole.chain_of[before] == whole.chain_of[after] and not whole.linked[before]:
            notes.append(f"The gap between {whole.residues[before]} and {whole.residues[after]} stays open.")
    return Repair(mended, ideal, faults, tuple(notes))
