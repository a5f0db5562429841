"""What a structure file says besides its atoms: sequences, the chemistry of ligands, and links."""

import re
from collections.abc import Mapping
from typing import NamedTuple

import gemmi

from emenda.structure.bonds import ORDERS, UNKNOWN_ORDER
from emenda.structure.chemistry.connectivity import AtomAddress, StatedBonds
from emenda.structure.chemistry.names import standard_residue
from emenda.structure.chemistry.templates import TEMPLATES

_EXPDTA = re.compile(rb"EXPDTA([^\r\n]*)")
_EXPERIMENT = re.compile("DIFFRACTION|NMR|MICROSCOPY|CRYSTALLOGRAPHY", re.IGNORECASE)  # and not THEORETICAL MODEL
_SEQRES = re.compile(rb"SEQRES.{5}(.).{7}([^\r\n]{0,51})")
_LINK = re.compile(rb"LINK {8}(.{4}).{5}(.)( *-?\d+)([ A-Z]) {15}(.{4}).{5}(.)( *-?\d+)([ A-Z]?)")


class Header(NamedTuple):
    sequences: Mapping[str, tuple[str, ...]] = {}
    """By chain name."""
    smiles: Mapping[str, str] = {}
    """By residue name."""
    bonds: StatedBonds = StatedBonds()
    is_experimental: bool = False


def pdb_header(text: bytes) -> Header:
    """From the EXPDTA, SEQRES and LINK lines."""
    sequences: dict[str, tuple[str, ...]] = {}
    for chain, names in _SEQRES.findall(text):
        name = _text(chain)
        sequences[name] = (*sequences.get(name, ()), *map(standard_residue, _text(names).split()))
    links = [(_pdb_address(*fields[:4]), _pdb_address(*fields[4:])) for fields in _LINK.findall(text)]
    methods = _text(b" ".join(_EXPDTA.findall(text)))
    return Header(sequences, bonds=StatedBonds(between=links), is_experimental=bool(_EXPERIMENT.search(methods)))


def mmcif_header(block: gemmi.cif.Block, structure: gemmi.Structure) -> Header:
    """From a block, and the structure that gemmi has made of it."""
    sequences = {}
    for chain in structure[0]:
        entity = structure.get_entity_of(chain.get_polymer()) if len(chain.get_polymer()) else None
        if entity is not None and entity.full_sequence:
            sequences[chain.name] = tuple(standard_residue(entity.first_mon(name)) for name in entity.full_sequence)
    rows = [(row.str(0), row.str(1)) for row in block.find("_chem_comp.", ["id", "pdbx_smiles"])]
    smiles = {name: text for name, text in rows if text and name not in TEMPLATES}
    within: dict[str, list[tuple[str, str, int]]] = {}
    for row in block.find("_chem_comp_bond.", ["comp_id", "atom_id_1", "atom_id_2", "value_order"]):
        if row.str(0) not in TEMPLATES:
            order = ORDERS.get(row.str(3).upper(), UNKNOWN_ORDER)
            within.setdefault(row.str(0), []).append((row.str(1), row.str(2), order))
    links = [
        (_mmcif_address(link.partner1), _mmcif_address(link.partner2))
        for link in structure.connections
        if link.type == gemmi.ConnectionType.Covale and not _is_along_backbone(link)
    ]
    methods = " ".join(block.find_values("_exptl.method"))
    return Header(sequences, smiles, StatedBonds(within, links), is_experimental=bool(_EXPERIMENT.search(methods)))


def _is_along_backbone(link: gemmi.Connection) -> bool:
    """Some predictors list every peptide bond."""
    (chain, number, _, atom), following = _mmcif_address(link.partner1), _mmcif_address(link.partner2)
    return following[:2] == (chain, number + 1) and (atom, following[3]) in (("C", "N"), ("O3'", "P"))


def _pdb_address(atom: bytes, chain: bytes, number: bytes, insertion: bytes) -> AtomAddress:
    return _text(chain), int(number), _text(insertion), _text(atom)


def _mmcif_address(partner: gemmi.AtomAddress) -> AtomAddress:
    place = partner.res_id.seqid
    return partner.chain_name, 1 if place.num is None else place.num, place.icode.strip(), partner.atom_name


def _text(field: bytes) -> str:
    return field.decode("latin-1").strip()
