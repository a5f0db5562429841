"""Templates for the residues that Amber lacks. Their backbones take Amber's atom types, and the rest blank ones."""

from collections.abc import Mapping, Sequence
from typing import Any
from xml.etree import ElementTree

import numpy as np
from openmm import app

from emenda.simulation.parameters.terms import COULOMB_14, LENNARD_JONES_14
from emenda.structure.geometry.vectors import dihedral
from emenda.structure.model import Structure

_PEPTIDE_ATOMS = ("N", "CA", "C", "O", "OXT", "CB")
_PHOSPHATE_ATOMS = ("P", "OP1", "OP2", "OP3", "O5'")
_SUBSTITUTED = ("N", "CA", "CB")  # these keep their types with other atoms in the place of hydrogens


def template_name(residue: int) -> str:
    """That which `templates_xml` gives the residue with this index."""
    return f"unusual-{residue}"


def backbone_types(structure: Structure, residues: Sequence[int], templates: Mapping[str, Any]) -> dict[int, Any]:
    """For each atom of `residues` that Amber can describe, its counterpart in one of OpenMM's `templates`."""
    found: dict[int, Any] = {}
    for residue in residues:
        names = _nearest_templates(structure, residue) if structure.in_chain[residue] else []
        if template := next((templates[name] for name in names if name in templates), None):
            for part in _parts(structure, residue):
                matches = [_counterparts(structure, atom, template) for atom in part]
                if all(matches):
                    found |= {atom: other for match in matches for atom, other in match.items()}
    return found


def templates_xml(structure: Structure, residues: Sequence[int], counterparts: Mapping[int, Any]) -> str:
    """A force-field file with a template for each of `residues`, and a type with no terms for each element."""
    root = ElementTree.Element("ForceField")
    types, listed = ElementTree.SubElement(root, "AtomTypes"), ElementTree.SubElement(root, "Residues")
    nonbonded = ElementTree.SubElement(
        root, "NonbondedForce", coulomb14scale=str(COULOMB_14), lj14scale=str(LENNARD_JONES_14)
    )
    for element in np.unique(structure.elements).tolist():
        name, mass = f"blank-{element}", app.Element.getBySymbol(element).mass._value
        ElementTree.SubElement(types, "Type", {"class": name}, name=name, element=element, mass=str(mass))
        ElementTree.SubElement(nonbonded, "Atom", type=name, charge="0", sigma="1", epsilon="0")
    for residue in residues:
        template = ElementTree.SubElement(listed, "Residue", name=template_name(residue))
        atoms = structure.atoms_of(residue).tolist()
        for atom in atoms:
            attributes = {"type": f"blank-{structure.elements[atom]}"}
            if known := counterparts.get(atom):
                attributes = {"type": known.type} | {key: str(value) for key, value in known.parameters.items()}
            ElementTree.SubElement(template, "Atom", attributes, name=str(atom))
        for atom in atoms:
            for other in structure.bonds.neighbours[atom]:
                if structure.residue_of[other] != residue:
                    ElementTree.SubElement(template, "ExternalBond", atomName=str(atom))
                elif atom < other:
                    ElementTree.SubElement(template, "Bond", atomName1=str(atom), atomName2=str(other))
    return ElementTree.tostring(root, "unicode")


def _nearest_templates(structure: Structure, residue: int) -> list[str]:
    """What the force fields may call the standard residue with the same backbone."""
    n, ca, c, cb, oxt, p = structure.atoms_named(["N", "CA", "C", "CB", "OXT", "P"])[residue]
    neighbours = structure.bonds.neighbours
    if residue in structure.nucleotides:
        if not structure.linked[residue]:
            end = "3"
        elif p < 0:
            end = "5"
        else:
            end = ""
        return [f"{prefix}{structure.parent_names[residue]}{end}" for prefix in ("", "R")]
    if min(n, ca, c) < 0:
        return []
    # A D-amino acid takes glycine's φ,ψ energies, which have no handedness.
    is_l = cb >= 0 and dihedral(*structure.xyz[[c, n, ca, cb]]) < 0
    name = "ALA" if is_l else "GLY"
    if len(neighbours[n]) == 4:
        return [f"N{name}"]
    if oxt >= 0 and len(neighbours[oxt]) == 1:
        return [f"C{name}"]
    return [name]


def _parts(structure: Structure, residue: int) -> list[list[int]]:
    """Sets of heavy atoms that are Amber's together or not at all."""
    atoms = structure.atoms_of(residue)
    atoms = atoms[structure.is_heavy[atoms]]
    names = structure.atom_names[atoms]
    if residue not in structure.nucleotides:
        return [[atom] for atom in atoms[np.isin(names, _PEPTIDE_ATOMS)].tolist()]
    in_phosphate = np.isin(names, _PHOSPHATE_ATOMS)
    in_sugar = np.char.endswith(names, "'") & ~in_phosphate
    parts = [in_phosphate, in_sugar]
    if structure.is_standard[residue]:
        parts.append(~in_phosphate & ~in_sugar)
    return [atoms[part].tolist() for part in parts]


def _counterparts(structure: Structure, atom: int, template: Any) -> dict[int, Any]:
    """The template's atoms for a heavy atom and its hydrogens, or none if the two differ."""
    name, around = structure.atom_names[atom], structure.bonds.neighbours[atom]
    known = next((each for each in template.atoms if each.name == name), None)
    if known is None or known.element.symbol != structure.elements[atom]:
        return {}
    ours = [other for other in around if not structure.is_heavy[other]]
    theirs = [template.atoms[index] for index in known.bondedTo if template.atoms[index].element.symbol == "H"]
    is_alike = len(around) == len(known.bondedTo) + known.externalBonds
    is_alike &= len(ours) == len(theirs) or name in _SUBSTITUTED
    is_linked = atom in structure.links and name not in ("N", "C")
    return {atom: known, **dict(zip(ours, theirs, strict=False))} if is_alike and not is_linked else {}
