"""A structure as gemmi holds it, with its entities, sequences and links: what the two writers share."""

import itertools
import string
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import replace

import gemmi
import numpy as np

from emenda.arrays import Flags, Floats, Ints
from emenda.structure.chemistry.amino_acids import AMINO_ACIDS
from emenda.structure.chemistry.connectivity import metal_sites
from emenda.structure.chemistry.templates import NUCLEOTIDES
from emenda.structure.model import Structure

_POLYMER_TYPES = {"protein": gemmi.PolymerType.PeptideL, "DNA": gemmi.PolymerType.Dna, "RNA": gemmi.PolymerType.Rna}


def as_written(structure: Structure) -> Structure:
    """Without the OXT that closes a chain at a gap for the force field, or a sequence that it no longer fits."""
    acids = structure.amino_acids
    inner = acids[:-1][np.diff(structure.chain_of[acids]) == 0]
    kept = structure.subset(~(np.isin(structure.residue_of, inner) & (structure.atom_names == "OXT")))
    polymers = np.setdiff1d(np.arange(len(kept.residues)), kept.ligands)
    sequences = dict(kept.sequences)
    for _, own in itertools.groupby(polymers, kept.chain_of.__getitem__):
        residues = [kept.residues[index] for index in own]
        remaining = iter(sequences.get(residues[0].chain, ()))
        if not all(residue.name in remaining for residue in residues):  # each search goes on from the last find
            sequences.pop(residues[0].chain, None)
    return replace(kept, sequences=sequences)


def is_hetero(structure: Structure) -> Flags:
    """(R,) Whether each residue's atoms are HETATM records."""
    return ~np.isin(structure.residue_names, [*AMINO_ACIDS, *NUCLEOTIDES])


def unused_chain_names(taken: Collection[str]) -> Iterator[str]:
    """A, B and so on to 9, and then names of more letters, without end."""
    letters = string.ascii_uppercase + string.ascii_lowercase + string.digits
    names = ("".join(name) for size in itertools.count(1) for name in itertools.product(letters, repeat=size))
    return (name for name in names if name not in taken)


def to_gemmi(structure: Structure, occupancies: Floats | None = None) -> gemmi.Structure:
    """Its atoms keep their order. `occupancies` are by residue."""
    converted = gemmi.Structure()
    residues = _residues(structure, np.ones(len(structure.residues)) if occupancies is None else occupancies)
    converted.entities = gemmi.EntityList(_entities(structure, residues))
    model = gemmi.Model(1)
    for _, own in itertools.groupby(range(len(residues)), structure.chain_of.__getitem__):
        indices = list(own)
        chain = gemmi.Chain(structure.residues[indices[0]].chain)
        chain.append_residues([residues[index] for index in indices])
        model.add_chain(chain)
    converted.add_model(model)
    converted.connections = gemmi.ConnectionList(list(_connections(structure)))
    return converted


def _residues(structure: Structure, occupancies: Floats) -> list[gemmi.Residue]:
    residues = []
    for own, hetero in zip(structure.residues, is_hetero(structure), strict=True):
        residue = gemmi.Residue()
        residue.name, residue.seqid = own.name, gemmi.SeqId(own.number, own.insertion or " ")
        residue.het_flag = "H" if hetero else "A"
        residues.append(residue)
    columns = (structure.residue_of, structure.atom_names, structure.elements, structure.charges, structure.xyz)
    for index, name, element, charge, xyz in zip(*(column.tolist() for column in columns), strict=True):
        atom = gemmi.Atom()
        atom.name, atom.element, atom.charge, atom.pos = name, gemmi.Element(element), charge, gemmi.Position(*xyz)
        atom.b_iso, atom.occ = structure.b_factors[index], occupancies[index]
        residues[index].add_atom(atom)
    return residues


def _entities(structure: Structure, residues: list[gemmi.Residue]) -> list[gemmi.Entity]:
    """Also tells each of `residues` its molecule. That is named after its chain, if it is the chain's first."""
    chain_names = {residue.chain for residue in structure.residues}
    free, unused = {name for name in chain_names if name.isascii() and name.isalnum()}, unused_chain_names(chain_names)
    entities = []
    for number, (kind, sequence, copies) in enumerate(structure.entities, 1):
        entity = gemmi.Entity(str(number))
        entity.entity_type = gemmi.EntityType.NonPolymer if kind == "ligand" else gemmi.EntityType.Polymer
        if kind != "ligand":
            entity.polymer_type, entity.full_sequence = _POLYMER_TYPES[kind], list(sequence)
        subchains = []
        for copy in copies:
            chain = structure.residues[copy[0]].chain
            subchains.append(chain if chain in free else next(unused))
            free.discard(chain)
            for residue in (residues[index] for index in copy):
                residue.subchain, residue.entity_id = subchains[-1], entity.name
                residue.entity_type = entity.entity_type
        entity.subchains = subchains
        entities.append(entity)
    return entities


def _connections(structure: Structure) -> Iterator[gemmi.Connection]:
    """As the PDB lists them: links, the backbone bonds of unusual residues, and metal sites."""
    pairs = structure.bonds.pairs
    across = pairs[np.ptp(structure.residue_of[pairs], axis=1) > 0]
    unusual = is_hetero(structure)[structure.residue_of]
    covalent = np.unique(np.concatenate([structure.links, across[unusual[across].any(axis=1)]]), axis=0)
    is_bridge = (structure.atom_names[covalent] == "SG").all(axis=1)
    kinds: list[tuple[gemmi.ConnectionType, Ints]] = [
        (gemmi.ConnectionType.Disulf, covalent[is_bridge]),
        (gemmi.ConnectionType.Covale, covalent[~is_bridge]),
        (gemmi.ConnectionType.MetalC, metal_sites(structure)[:, ::-1]),
    ]
    copies = Counter(structure.residues)  # a file cannot say which of two like-numbered residues it means
    for kind, links in kinds:
        for number, link in enumerate(links.tolist(), 1):
            if all(copies[structure.residues[index]] == 1 for index in structure.residue_of[link]):
                connection = gemmi.Connection()
                connection.name, connection.type, connection.asu = f"{kind.name.lower()}{number}", kind, gemmi.Asu.Same
                connection.partner1, connection.partner2 = (_address(structure, atom) for atom in link)
                yield connection


def _address(structure: Structure, atom: int) -> gemmi.AtomAddress:
    chain, number, insertion, name = structure.residues[structure.residue_of[atom]]
    return gemmi.AtomAddress(chain, gemmi.SeqId(number, insertion or " "), name, str(structure.atom_names[atom]))
