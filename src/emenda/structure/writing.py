"""Structures as PDB text. `files.mmcif` writes mmCIF."""

from collections import Counter

import gemmi
import numpy as np

from emenda.arrays import Floats
from emenda.structure.chemistry.connectivity import metal_sites
from emenda.structure.files.conversion import as_written, is_hetero, to_gemmi
from emenda.structure.files.short_names import with_short_names
from emenda.structure.model import Structure


def fits_pdb(structure: Structure) -> bool:
    """Whether PDB's columns can hold its residue numbers, and the names of its chains, residues and atoms."""
    short = with_short_names(structure)
    same_names = short.residues == structure.residues and np.array_equal(short.atom_names, structure.atom_names)
    return same_names and all(-999 <= residue.number <= 9999 for residue in structure.residues)


def pdb_text(structure: Structure, occupancies: Floats | None = None, frames: Floats | None = None) -> str:
    """With SEQRES, SSBOND, LINK and CONECT records, and with short names in place of those that are too long.

    `occupancies` are (R,). With (F, N, 3) `frames`, the text has a MODEL for each of those.
    """
    short = with_short_names(structure)
    written = as_written(short)
    converted = to_gemmi(written, occupancies)
    if frames is not None:
        del converted[0]
        for number, xyz in enumerate(frames, 1):
            other = to_gemmi(as_written(short.moved(xyz)), occupancies)
            other[0].num = number
            converted.add_model(other[0])
    _forget_ambiguous_sequences(converted)
    _add_conect(converted, written)
    options = gemmi.PdbWriteOptions(minimal=True, cryst1_record=False, end_record=True, preserve_serial=True)
    options.seqres_records = options.ssbond_records = options.link_records = options.conect_records = True
    return converted.make_pdb_string(options)


def _forget_ambiguous_sequences(converted: gemmi.Structure) -> None:
    """SEQRES lines are told apart by their chain's name alone."""
    polymers = [chain for chain in converted[0] if len(chain.get_polymer())]
    counts = Counter(chain.name for chain in polymers)
    for chain in polymers:
        if counts[chain.name] > 1:
            converted.get_entity_of(chain.get_polymer()).full_sequence = []


def _add_conect(converted: gemmi.Structure, structure: Structure) -> None:
    """A double bond is listed twice, as PyMOL and RDKit read it."""
    converted.assign_serial_numbers(numbered_ter=True)
    serials = np.array([site.atom.serial for site in converted[0].all()])
    unusual = is_hetero(structure)[structure.residue_of]
    listed = structure.bonds.where(unusual[structure.bonds.pairs].any(axis=1))
    listed = listed.joined(np.concatenate([structure.links, metal_sites(structure)]))
    for (first, second), order in zip(serials[listed.pairs].tolist(), listed.orders.tolist(), strict=True):
        converted.add_conect(first, second, max(order, 1))
