"""Parameters for ligands, cofactors, sugars and modified residues, and for the links that join them to the rest."""

from collections import Counter

import numpy as np
from rdkit import Chem

from emenda.arrays import Flags, Ints
from emenda.simulation.parameters.charges import ELEMENTS
from emenda.simulation.parameters.metals import ion_lennard_jones
from emenda.simulation.parameters.sage import sage_parameters
from emenda.simulation.parameters.terms import Parameters, Spring
from emenda.structure.chemistry.connectivity import metal_sites
from emenda.structure.chemistry.molecules import to_rdkit
from emenda.structure.geometry.vectors import measure
from emenda.structure.hydrogens.ionising import with_neighbours
from emenda.structure.model import Structure
from emenda.units import ANGSTROM_PER_NM

_STAND_INS = {"B": "C", "Si": "C", "As": "P", "Se": "S", "Te": "S"}
"""Elements that Sage lacks, and those whose charges, sizes and torsions they take."""
_COVALENCY = 0.75  # the share of its negative charge that an atom gives to the metals that it holds
_BOND_STIFFNESS, _ANGLE_STIFFNESS = 200_000.0, 500.0  # kJ/mol/nm² and kJ/mol/rad², as usual for single bonds


def ligand_parameters(structure: Structure, is_unusual: Flags, in_backbone: set[int]) -> Parameters:
    """Every term with an atom that is flagged in (N,) `is_unusual`, unless all such atoms are `in_backbone`."""
    own = set(np.flatnonzero(is_unusual).tolist()) - in_backbone
    # A Cβ keeps Amber's type for the sake of φ and ψ, but its charge is the side chain's.
    betas = in_backbone.intersection(structure.atoms_named("CB").tolist())
    on_betas = {atom for beta in betas for atom in structure.bonds.neighbours[beta] if not structure.is_heavy[atom]}
    charged = own | betas | on_betas
    is_known = np.isin(structure.elements, [*ELEMENTS, *_STAND_INS])
    atoms = with_neighbours(structure, is_unusual)
    sage, found = _sage(structure, atoms[is_known[atoms]]), Parameters()
    for atom in sorted(charged):
        found.charges[atom] = sage.charges.get(atom, float(structure.charges[atom]))
    _share_with_metals(structure, found.charges)
    for atom in sorted(own):
        found.lennard_jones[atom] = sage.lennard_jones.get(atom) or ion_lennard_jones(structure.elements[atom])
    found.torsions = {row: cosines for row, cosines in sage.torsions.items() if not own.isdisjoint(row)}

    # Where Sage has no term, or one for another element, the shape is held as it is.
    is_foreign = ~np.isin(structure.elements, ELEMENTS)
    for terms, known, rows, scale, stiffness in (
        (found.bonds, sage.bonds, structure.bonds.pairs, ANGSTROM_PER_NM, _BOND_STIFFNESS),
        (found.angles, sage.angles, structure.bonds.angles, 1, _ANGLE_STIFFNESS),
    ):
        rows = rows[np.isin(rows, list(own)).any(axis=1)]
        for row, rest in zip(rows.tolist(), (measure(structure.xyz, rows) / scale).tolist(), strict=True):
            term = None if is_foreign[row].any() else known.get(tuple(row))
            terms[tuple(row)] = term or Spring(rest, stiffness)
    return found


def _share_with_metals(structure: Structure, charges: dict[int, float]) -> None:
    """A cofactor's bonds to its metals are partly covalent. Whole ionic charges would crush an iron-sulfur cluster."""
    sites = metal_sites(structure)
    sites = sites[np.ptp(structure.residue_of[sites], axis=1) == 0].tolist()
    metal_counts = Counter(donor for _, donor in sites)
    shares = {donor: _COVALENCY * min(charges[donor], 0) / count for donor, count in metal_counts.items()}
    for metal, donor in sites:
        charges[metal] += shares[donor]
        charges[donor] -= shares[donor]


def _sage(structure: Structure, atoms: Ints) -> Parameters:
    """For each molecule that `atoms` make, with hydrogens in the place of what is cut off."""
    whole = Chem.AddHs(to_rdkit(structure, atoms))
    Chem.Kekulize(whole, clearAromaticFlags=True)
    for atom in whole.GetAtoms():
        if stand_in := _STAND_INS.get(atom.GetSymbol()):
            if atom.GetSymbol() == "B":
                atom.SetFormalCharge(0)
            atom.SetAtomicNum(Chem.GetPeriodicTable().GetAtomicNumber(stand_in))
            atom.SetNoImplicit(True)
    places: list[tuple[int, ...]] = []
    found = Parameters()
    for molecule, indices in zip(
        Chem.GetMolFrags(whole, asMols=True, sanitizeFrags=False, fragsMolAtomMapping=places), places, strict=True
    ):
        molecule.UpdatePropertyCache(strict=False)
        Chem.GetSymmSSSR(molecule)
        ours = {place: int(atoms[index]) for place, index in enumerate(indices) if index < len(atoms)}
        found.update(sage_parameters(molecule), ours)
    for atom in atoms[structure.elements[atoms] == "B"].tolist():
        found.charges[atom] += int(structure.charges[atom])
    return found
