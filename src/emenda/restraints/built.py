"""The restraint of each protocol, and a description of it as plain data."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from emenda.arrays import Floats
from emenda.restraints.ebm import (
    HISTOGRAM_CENTRES,
    distance_histograms,
    ensemble_based_model,
    weighted_model,
)
from emenda.restraints.sbm import is_peptide, structure_based_model
from emenda.restraints.shadow import shadow_contacts
from emenda.restraints.terms import Restraint
from emenda.results.refinement import ContactFit, RestraintOutline
from emenda.structure.geometry.vectors import measure
from emenda.structure.model import Structure

_EXAMPLES = 6


@dataclass(frozen=True, eq=False)
class BuiltRestraint:
    kind: str
    structure: Structure
    """The reference structure."""
    restraint: Restraint
    members: Floats
    """(M, N, 3)"""
    weights: Floats | None = None

    def outline(self) -> RestraintOutline:
        counts = {name: len(terms.atoms) for name, terms in self.restraint.term_sets().items()}
        contact_count = len(self.restraint.contact_pairs)
        return RestraintOutline(kind=self.kind, contact_count=contact_count, terms=counts, examples=self._examples())

    def _contacts(self) -> list[dict[str, Any]]:
        """Each pair of atoms, counted from 1, with its Lennard-Jones depth or its Gaussian wells."""
        pairs = self.restraint.contact_pairs
        found = {
            (a, b): {"i": a + 1, "j": b + 1, "atoms": [self.structure.label(a), self.structure.label(b)], "distance": d}
            for (a, b), d in zip(pairs.tolist(), measure(self.structure.xyz, pairs).tolist(), strict=True)
        }
        for pair, _, depth, _ in zip(*self.restraint.contacts, strict=True):
            found[tuple(pair)]["depth"] = depth
        for pair, centre, height, width in zip(*self.restraint.wells, strict=True):
            found[tuple(pair)].setdefault("wells", []).append({"centre": centre, "height": height, "width": width})
        return list(found.values())

    def export(self, temperature_range: dict[str, float]) -> dict[str, Any]:
        """Every term, for JSON, with atoms counted from 1."""
        bonded = {
            name: [
                {"atoms": atoms + 1, "value": value, "strength": k} for atoms, value, k, _ in zip(*terms, strict=True)
            ]
            for name, terms in self.restraint.term_sets().items()
            if name not in ("contacts", "wells")
        }
        atoms = [self.structure.label(atom) for atom in range(len(self.structure.xyz))]
        general = {
            "kind": self.kind,
            "atoms": atoms,
            "temperature_range": temperature_range,
            "repulsion": self.restraint.repulsion,
        }
        return general | {"contacts": self._contacts()} | bonded

    def _examples(self) -> list[ContactFit]:
        """Some contacts with their histograms, from that with the most wells to that with the fewest."""
        fitted = sorted((c for c in self._contacts() if "wells" in c), key=lambda contact: -len(contact["wells"]))
        if not fitted:
            return []
        places = np.linspace(0, 1, _EXAMPLES) ** 3 * (len(fitted) - 1)
        chosen = [fitted[at] for at in np.unique(places.astype(int))]
        pairs = np.array([(contact["i"] - 1, contact["j"] - 1) for contact in chosen])
        histograms = distance_histograms(self.members, pairs, self.weights)
        return [
            ContactFit(**contact, bins=HISTOGRAM_CENTRES.tolist(), histogram=histogram.tolist())
            for contact, histogram in zip(chosen, histograms, strict=True)
        ]


def published_restraint(reference: Structure, given: Structure, members: Floats) -> BuiltRestraint:
    """The paper's, from (M, N, 3) members. Contacts are those of the atoms as `given`, which SMOG would find."""
    sbm = structure_based_model(reference, contacts=shadow_contacts(given))
    restraint = ensemble_based_model(sbm, members)
    return BuiltRestraint("EBM" if len(restraint.wells.atoms) else "SBM", reference, restraint, members)


def tuned_restraint(reference: Structure, members: Floats, weights: Floats | None) -> BuiltRestraint:
    """From (M, N, 3) members with (M,) weights; with no weights, from `reference` alone.

    It leaves out the stiff terms that the force field has already, save those that keep hot peptide bonds from turning.
    """
    sbm = structure_based_model(reference)
    peptides = sbm.rigid_dihedrals.where(is_peptide(reference, sbm.rigid_dihedrals.atoms))
    if weights is None:
        restraint = Restraint(
            rigid_dihedrals=peptides, flexible_dihedrals=sbm.flexible_dihedrals, contacts=sbm.contacts
        )
        return BuiltRestraint("SBM", reference, restraint, members)
    ligand_contacts = sbm.contacts.where((~reference.is_protein[sbm.contacts.atoms]).any(axis=1))
    wells = weighted_model(reference, members[:, reference.ca], weights)
    restraint = Restraint(rigid_dihedrals=peptides, contacts=ligand_contacts, wells=wells)
    return BuiltRestraint("weighted EBM", reference, restraint, members, weights)
