"""Bond orders and charges for ligands and modified residues, from the first source whose atoms fit."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
from rdkit import Chem, rdBase

from emenda.arrays import Ints
from emenda.errors import InputError
from emenda.structure.bonds import UNKNOWN_ORDER, Bonds
from emenda.structure.chemistry.connectivity import excess_lengths, undescribed
from emenda.structure.chemistry.descriptions import Description, from_dictionary, from_smiles
from emenda.structure.chemistry.graphs import Graph, embeddings
from emenda.structure.chemistry.handedness import contradicted
from emenda.structure.chemistry.molecules import to_rdkit
from emenda.structure.chemistry.names import counted
from emenda.structure.geometry.vectors import measure
from emenda.structure.model import Structure

_LONGEST_STRETCH = 0.7  # Å beyond the covalent radii
# Programs give these names to any ligand, but the dictionary has entries for most of them.
_PLACEHOLDER = re.compile(r"LIG.*|LG\d|L\d\d|MOL|DRG|UNL|INH", re.IGNORECASE)
_CHARGE_AT_VALENCE = {("N", 4): 1, ("O", 3): 1, ("B", 4): -1}

Fit = tuple[Description, Ints]
"""A description, and its atom for each atom of a residue."""


def described(
    structure: Structure, smiles: Sequence[tuple[str, str]] = (), relatives: Iterable[Structure] = ()
) -> Structure:
    """`structure`, which has no hydrogens, with every bond's order and every charge outside its standard residues.

    They come from the user's `smiles` (pairs of a residue name and a SMILES), the file's own SMILES or bonds, the
    dictionary's entry for the name, or `relatives`: other models of the complex, which are read only if need be.
    Handedness stays as the coordinates have it. Where a SMILES says otherwise, the result has a line in its `notes`.
    """
    residues = undescribed(structure)
    fits = _by_user(structure, residues, smiles)
    fits |= _by_own_sources(structure, [index for index in residues if index not in fits])
    if unknown := [index for index in residues if index not in fits]:
        fits |= _by_relatives(structure, unknown, relatives)
    for index in residues:
        if index not in fits:
            raise _unknown(structure, index)
    whole = _with_possible_valences(_applied(structure, fits))
    for index in residues:
        _check_valences(whole, index)
    notes = [line for index in residues if (line := _handedness_note(whole, index, fits[index]))]
    return replace(whole, notes=(*whole.notes, *notes))


def _by_user(structure: Structure, residues: list[int], smiles: Sequence[tuple[str, str]]) -> dict[int, Fit]:
    """A name may have several SMILES. One for a name that only other models use serves whichever ligand it fits."""
    fits: dict[int, Fit] = {}
    names = {index: structure.residues[index].name.upper() for index in residues}
    for name, text in smiles:
        if (description := from_smiles(text)) is None:
            raise InputError(f"--ligand {name}={text}: that is not valid SMILES. Check it, and put it in quotes.")
        named = [index for index in residues if names[index] == name.upper()]
        found = {index: fit for index in named or residues if (fit := _fit(structure, index, description))}
        if not found and named:
            raise _misfit(structure, named[0], description)
        if not found:
            listed = counted(structure.residues[index].name for index in residues) or "no ligand to describe"
            raise InputError(f"--ligand {name}: {structure.name} has no such residue. It has {listed}.")
        if named:
            fits |= found
        else:
            fits = found | fits  # it does not displace one that was given by name
    return fits


def _by_own_sources(structure: Structure, residues: Sequence[int]) -> dict[int, Fit]:
    fits = {}
    for index in residues:
        text = structure.smiles.get(structure.residues[index].name)
        by_smiles = _fit(structure, index, from_smiles(text)) if text else None
        if fit := by_smiles or _as_stated(structure, index):
            fits[index] = fit
    names = {index: structure.residues[index].name.upper() for index in residues if index not in fits}
    entries = from_dictionary(set(names.values())) if names else {}
    return fits | {index: fit for index, name in names.items() if (fit := _fit(structure, index, entries.get(name)))}


def _by_relatives(structure: Structure, residues: list[int], relatives: Iterable[Structure]) -> dict[int, Fit]:
    fits: dict[int, Fit] = {}
    for description in _descriptions_in(relatives, structure):
        fits = {index: fit for index in residues if (fit := _fit(structure, index, description))} | fits
        if len(fits) == len(residues):
            break
    return fits


def _descriptions_in(relatives: Iterable[Structure], known: Structure) -> Iterator[Description]:
    """Of the ligands that these models name or describe otherwise than `known` does."""

    def key(model: Structure, index: int) -> tuple:
        name = model.residues[index].name
        return name, model.smiles.get(name), _as_stated(model, index) is None

    seen = {key(known, index) for index in undescribed(known)}
    for model in relatives:
        new = {key(model, index): index for index in undescribed(model)}
        for description, _ in _by_own_sources(model, [new[each] for each in new if each not in seen]).values():
            yield description._replace(names=None)
        seen.update(new)


def _as_stated(structure: Structure, residue: int) -> Fit | None:
    """If the file has given every bond's order. Around a metal that is no use without the charges too."""
    atoms = structure.atoms_of(residue)
    bonds, charges = structure.bonds.among(atoms), structure.charges[atoms]
    needs_charges = structure.is_metal[atoms].any() or not len(bonds.pairs)
    if (bonds.orders == UNKNOWN_ORDER).any() or (needs_charges and not charges.any()):
        return None
    return Description(None, structure.elements[atoms], charges, bonds, np.zeros(len(atoms), bool)), atoms - atoms[0]


def _fit(structure: Structure, residue: int, description: Description | None) -> Fit | None:
    """By the atoms' names or order, which survive a distorted shape, or else by which atoms lie bonded."""
    if description is None or (description.bonds.orders == UNKNOWN_ORDER).any():
        return None
    atoms, graph = structure.atoms_of(residue), structure.graph(residue)
    may_lack_atoms = description.names is not None and not _PLACEHOLDER.fullmatch(structure.residues[residue].name)
    by_label = _by_label(structure, atoms, description)
    if (
        by_label is not None
        and _is_plausible(structure, atoms, description.bonds.among(by_label))
        and (may_lack_atoms or _lacks_only_leaving_atoms(structure, atoms, description, by_label))
    ):
        return description, by_label
    by_graph = embeddings(graph, description.graph)
    options = [row for row in by_graph if _lacks_only_leaving_atoms(structure, atoms, description, row)]

    def misplacement(row: Ints) -> float:
        """Least when the double bonds are the short ones."""
        bonds = description.bonds.among(row)
        return float(bonds.orders @ measure(structure.xyz[atoms], bonds.pairs))

    return (description, min(options, key=misplacement)) if options else None


def _by_label(structure: Structure, atoms: Ints, description: Description) -> Ints | None:
    """By name in the dictionary. Predictors keep the order of the atoms in a SMILES."""
    if description.names is None:
        places = np.arange(len(atoms)) if len(atoms) == len(description.elements) else None
    else:
        index = {name: place for place, name in enumerate(description.names.tolist())}
        names = [name.upper() for name in structure.atom_names[atoms].tolist()]
        places = np.array([index[name] for name in names]) if index.keys() >= set(names) else None
    return places if places is not None and (description.elements[places] == structure.elements[atoms]).all() else None


def _is_plausible(structure: Structure, atoms: Ints, bonds: Bonds) -> bool:
    """Whether the coordinates could have these bonds, and clearly have no others."""
    seen = structure.bonds.among(atoms).pairs
    others = atoms[seen[~bonds.are_within(1, seen)]]
    stretched = excess_lengths(structure, atoms[bonds.pairs]) > _LONGEST_STRETCH
    return not stretched.any() and not (np.abs(excess_lengths(structure, others)) < 0.1).any()


def _lacks_only_leaving_atoms(structure: Structure, atoms: Ints, description: Description, places: Ints) -> bool:
    absent = np.setdiff1d(np.arange(len(description.elements)), places)
    outward = np.isin(structure.bonds.pairs, atoms).sum(axis=1) == 1
    most_absent = outward.sum()
    if structure.in_chain[structure.residue_of[atoms[0]]]:
        most_absent += 1  # predictors leave out the last OXT
    return bool(description.may_leave[absent].all()) and len(absent) <= most_absent


def _applied(structure: Structure, fits: dict[int, Fit]) -> Structure:
    first, second = structure.residue_of[structure.bonds.pairs.T]
    bonds, charges = structure.bonds.where((first != second) | ~np.isin(first, list(fits))), structure.charges.copy()
    for residue, (description, places) in fits.items():
        atoms, own = structure.atoms_of(residue), description.bonds.among(places)
        bonds = bonds.joined(atoms[own.pairs], own.orders)
        charges[atoms] = description.charges[places]
    return replace(structure, bonds=bonds, charges=charges)


def _with_possible_valences(structure: Structure) -> Structure:
    """A link to a full carbon opens its double bond, as in a hemiacetal. Files that list bonds often omit charges."""
    pairs, orders, charges = structure.bonds.pairs, structure.bonds.orders.copy(), structure.charges.copy()
    for atom in np.unique(structure.links):
        multiple = np.flatnonzero((pairs == atom).any(axis=1) & (orders > 1))
        if structure.elements[atom] == "C" and structure.bonds.valences[atom] > 4 and len(multiple):
            orders[multiple[0]] -= 1
    bonds = replace(structure.bonds, orders=orders)
    for (element, valence), charge in _CHARGE_AT_VALENCE.items():
        charges[(structure.elements == element) & (bonds.valences == valence)] = charge
    for nitrogen in np.flatnonzero((structure.elements == "N") & (charges == 1)):
        oxides = [atom for atom in bonds.neighbours[nitrogen] if structure.elements[atom] == "O"]
        charges[[atom for atom in oxides if bonds.valences[atom] == 1]] = -1
    return replace(structure, bonds=bonds, charges=charges)


def _check_valences(structure: Structure, residue: int) -> None:
    touching = np.isin(structure.bonds.pairs, structure.atoms_of(residue)).any(axis=1)
    atoms = np.union1d(structure.atoms_of(residue), structure.bonds.pairs[touching])
    try:
        with rdBase.BlockLogs():
            to_rdkit(structure, atoms)
    except Chem.MolSanitizeException:
        name = structure.residues[residue].name
        raise InputError(
            f"{structure.name}: an atom of {structure.residues[residue]} has more bonds than it can. If it overlaps "
            f"another residue, give another START. Otherwise pass --ligand {name}=SMILES, or --drop {name}."
        ) from None


def _handedness_note(structure: Structure, residue: int, fit: Fit) -> str | None:
    description, places = fit
    if not description.centres:
        return None
    atoms, xyz = structure.atoms_of(residue), np.full((len(description.elements), 3), np.nan)
    xyz[places] = structure.xyz[atoms]
    wrong = contradicted(description.centres, description.elements.tolist(), description.bonds, xyz)
    if not len(wrong):
        return None
    names = ", ".join(structure.atom_names[atoms[np.isin(places, wrong)]])
    return (
        f"The handedness of {structure.residues[residue]} contradicts its SMILES at {names}. It is kept as the start "
        "has it: for the isomer of the SMILES, start from a model that has that one."
    )


def _formula(graph: Graph) -> str:
    elements, counts = np.unique(graph.labels, return_counts=True)
    return "".join(f"{element}{count if count > 1 else ''}" for element, count in zip(elements, counts, strict=True))


def _unknown(structure: Structure, residue: int) -> InputError:
    name = structure.residues[residue].name
    return InputError(
        f"{structure.name}: neither the file nor the PDB's dictionary describes {structure.residues[residue]} "
        f"({_formula(structure.graph(residue))}), and coordinates alone do not tell its bonds and charges. "
        f"Pass --ligand {name}=SMILES to describe it, or --drop {name} to go on without it."
    )


def _misfit(structure: Structure, residue: int, description: Description) -> InputError:
    own, given = _formula(structure.graph(residue)), _formula(description.graph)
    how = "its atoms are joined differently" if own == given else f"that has the heavy atoms {own}, and not {given}"
    return InputError(
        f"--ligand {structure.residues[residue].name}: the SMILES does not fit {structure.residues[residue]} of "
        f"{structure.name}: {how}. Give the SMILES from which the model was predicted."
    )
