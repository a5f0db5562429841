"""The formal charges and tautomers of residues at pH 7."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from emenda.arrays import Flags, Ints
from emenda.structure.chemistry.connectivity import metal_sites
from emenda.structure.chemistry.elements import USUAL_METAL_CHARGE
from emenda.structure.geometry.vectors import measure, unit
from emenda.structure.hydrogens.surroundings import REACH, Surroundings
from emenda.structure.hydrogens.valence import hydrogen_counts
from emenda.structure.model import Structure

ALKALI_METALS = ("Li", "Na", "K", "Rb", "Cs")
_HARD_METALS = (*ALKALI_METALS, "Mg", "Ca", "Sr", "Ba")

# A group's central atom, the end to which it has a double bond, its other end, and its charge.
_CHARGED_GROUPS = {
    "ASP": ("CG", "OD1", "OD2", -1),
    "GLU": ("CD", "OE1", "OE2", -1),
    "ARG": ("CZ", "NH2", "NH1", 1),
}
_NEUTRAL_FORMS = ["ASH", "GLH", "LYN"]
_HIE_BIAS = 0.1  # of a hydrogen bond: in water, four neutral histidines in five have their proton on NE2


def protonated(structure: Structure, forms: Sequence[str | None] = ()) -> Structure:
    """The heavy atoms of `structure`, with the charges and bond orders from which its hydrogens follow."""
    sites = _nearest_ring_nitrogens(structure, metal_sites(structure))
    sites = sites[~np.isin(structure.elements[sites[:, 0]], ALKALI_METALS)]
    # Magnesium and calcium take a proton from nothing but their own cofactor's ring.
    is_strong = ~np.isin(structure.elements[sites[:, 0]], _HARD_METALS) | (np.ptp(structure.residue_of[sites], 1) == 0)
    held, firmly_held = (np.isin(np.arange(len(structure.xyz)), atoms) for atoms in (sites[:, 1], sites[is_strong, 1]))
    is_unstated = structure.is_metal & (structure.charges == 0)
    structure = replace(structure, charges=np.where(is_unstated, USUAL_METAL_CHARGE, structure.charges))
    if len(forms):
        given = np.array([str(form) for form in forms])
        structure = _with_histidines(_with_usual_charges(structure, given, np.zeros_like(held)), given)
    else:
        structure = _with_usual_charges(structure, structure.residue_names, firmly_held)
        structure = _with_histidines(structure, _histidine_forms(structure, held))
    if (~structure.is_standard[structure.residue_of] & ~structure.is_ion).any():
        from emenda.structure.hydrogens.ionising import ionised  # a plain protein needs no RDKit

        structure = ionised(structure, firmly_held)
    return structure


def _with_usual_charges(structure: Structure, forms: np.ndarray, held: Flags) -> Structure:
    """For standard residues. An atom with a link to another residue has no charge, nor has a `held` amine."""
    charges, bonds = np.where(structure.is_standard[structure.residue_of], 0, structure.charges), structure.bonds
    is_linked = np.isin(np.arange(len(charges)), structure.links)
    is_usual = ~np.isin(forms, _NEUTRAL_FORMS)

    def atoms(name: str, residues: Flags) -> Ints:
        found = structure.atoms_named(name)[residues & structure.is_standard]
        return found[(found >= 0) & ~is_linked[found]]

    for name, (*group, charge) in _CHARGED_GROUPS.items():
        rows = structure.atoms_named(group)[(structure.residue_names == name) & is_usual]
        rows = rows[(rows >= 0).all(axis=1)]
        swapped = is_linked[rows[:, 1]]
        rows[swapped] = rows[swapped][:, [0, 2, 1]]
        bonds = bonds.joined(rows[swapped][:, [0, 1]], 2).joined(rows[swapped][:, [0, 2]], 1)
        ends = rows[:, 1] if charge > 0 else rows[:, 2]
        charges[ends[~is_linked[ends]]] = charge

    names, every = structure.residue_names, np.ones(len(forms), bool)
    is_first = np.isin(np.arange(len(forms)), structure.amino_acids) & ~np.roll(structure.linked, 1)
    amines = np.concatenate([atoms("NZ", is_usual), atoms("N", is_first)])
    charges[amines[~held[amines]]] = 1
    acids = np.concatenate([atoms("SG", names == "CYS"), atoms("OH", names == "TYR")])
    charges[acids[held[acids]]] = -1
    for anions in (atoms("SG", np.isin(forms, ["CYM", "CYX"])), *(atoms(end, every) for end in ("OXT", "OP2", "OP3"))):
        charges[anions] = -1
    return replace(structure, charges=charges, bonds=bonds)


def _with_histidines(structure: Structure, forms: np.ndarray) -> Structure:
    """HIN, which lies between two metals, has neither proton."""
    delta, carbon, epsilon = structure.atoms_named(["ND1", "CE1", "NE2"]).T
    is_whole = (structure.residue_names == "HIS") & (np.minimum.reduce([delta, carbon, epsilon]) >= 0)
    charges, is_delta = structure.charges.copy(), forms == "HID"
    charges[delta[is_whole & (forms == "HIP")]] = 1
    charges[epsilon[is_whole & (forms == "HIN")]] = -1
    bonds = structure.bonds.joined(np.column_stack([delta, carbon])[is_whole], np.where(is_delta, 1, 2)[is_whole])
    bonds = bonds.joined(np.column_stack([epsilon, carbon])[is_whole], np.where(is_delta, 2, 1)[is_whole])
    return replace(structure, charges=charges, bonds=bonds)


def _histidine_forms(structure: Structure, held: Flags) -> np.ndarray:
    """(R,) Each has its proton where a metal or a link leaves room, or else where its hydrogen bond is better."""
    rings = structure.atoms_named(["CG", "ND1", "CE1", "NE2", "CD2"])
    histidines = np.flatnonzero((structure.residue_names == "HIS") & (rings >= 0).all(axis=1))
    forms = np.full(len(rings), "HIE")
    if not len(histidines):
        return forms
    xyz, tree = structure.xyz, KDTree(structure.xyz)
    surroundings = Surroundings.of(structure, hydrogen_counts(structure) > 0)
    for residue, ring in zip(histidines, rings[histidines], strict=True):
        nitrogens = ring[[1, 3]]
        linked = np.isin(nitrogens, structure.links)
        if linked.any():
            forms[residue] = "HIP" if linked.all() else "HID" if linked[0] else "HIE"
        elif held[nitrogens].any():
            forms[residue] = "HIN" if held[nitrogens].all() else "HIE" if held[nitrogens[0]] else "HID"
        else:
            near = np.array(tree.query_ball_point(xyz[ring[2]], REACH + 1.4))
            near = near[~np.isin(near, rings[histidines])]  # another histidine could go either way
            protons = xyz[nitrogens] + unit(xyz[nitrogens] - xyz[ring].mean(axis=0))
            on_delta, on_epsilon = surroundings.cost(protons, xyz, near)
            forms[residue] = "HID" if on_delta < on_epsilon - _HIE_BIAS else "HIE"
    return forms


def _nearest_ring_nitrogens(structure: Structure, sites: Ints) -> Ints:
    """Without the further nitrogen of a histidine that has both near one metal."""
    sites = sites[np.argsort(measure(structure.xyz, sites))]
    in_ring = np.isin(structure.atom_names[sites[:, 1]], ["ND1", "NE2"]) & structure.is_protein[sites[:, 1]]
    # A ring's two nitrogens get one number, which no atom has.
    donors = np.where(in_ring, -1 - structure.residue_of[sites[:, 1]], sites[:, 1])
    return sites[np.unique(np.column_stack([sites[:, 0], donors]), axis=0, return_index=True)[1]]
