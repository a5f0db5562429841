"""Structures as mmCIF text, with the tables of ModelCIF."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import gemmi
import numpy as np

from emenda.arrays import Floats
from emenda.structure.bonds import ORDERS
from emenda.structure.files.components import Component, with_components
from emenda.structure.files.conversion import as_written, to_gemmi, unused_chain_names
from emenda.structure.model import Structure

_ORDER_WORDS = {order: word.lower() for word, order in ORDERS.items()}
_LINKING_TYPES = {"protein": "L-peptide linking", "DNA": "DNA linking", "RNA": "RNA linking"}
_GLOBAL, _LOCAL, _OF_LIGAND = 1, 2, 3  # the numbers of the confidence metrics


def mmcif_text(structure: Structure, confidence: Floats | None = None) -> str:
    """With entities, whole sequences, links, metal sites, bond orders and charges.

    (R,) `confidence`, 0-100, is written as ModelCIF's pLDDT, and in place of the B factors.
    """
    if confidence is not None:
        structure = replace(structure, b_factors=confidence)
    named, components = with_components(_with_distinct_chains(structure))
    written = as_written(named)
    converted = to_gemmi(written.moved(written.xyz.round(3), b_factors=written.b_factors.round(2)))
    converted.assign_label_seq_id(force=True)
    groups = gemmi.MmcifOutputGroups(True, cell=False, symmetry=False, chem_comp=False, auth_all=True)
    block = converted.make_mmcif_block(groups)
    residues = [residue for chain in converted[0] for residue in chain]
    _add_chemistry(block, written, components)
    _add_numbering(block, written, converted, residues)
    _add_model(block, converted)
    if confidence is not None:
        _add_confidence(block, residues, confidence)
    block.move_item(block.get_index("_atom_site.id"), -1)
    return block.as_string(gemmi.cif.WriteOptions(gemmi.cif.Style.Pdbx))


def _with_distinct_chains(structure: Structure) -> Structure:
    """mmCIF has no TER, so a chain that repeats the name and a number of another takes an unused name."""
    unused = unused_chain_names({residue.chain for residue in structure.residues})
    chains = list(zip(structure.chain_of.tolist(), structure.residues, strict=True))
    first_chain: dict[tuple[str, int, str], int] = {}
    repeats = set()
    for chain, own in chains:
        if first_chain.setdefault((own.chain, own.number, own.insertion), chain) != chain:
            repeats.add(chain)
    names = dict(zip(sorted(repeats), unused, strict=False))
    return replace(structure, residues=tuple(own._replace(chain=names.get(chain, own.chain)) for chain, own in chains))


def _add_chemistry(block: gemmi.cif.Block, structure: Structure, components: dict[str, Component]) -> None:
    """Standard residues are listed too, since readers that find a table of bonds look no further."""
    types = dict.fromkeys(components, "non-polymer")
    for kind, sequence, _ in structure.entities:
        if kind != "ligand":
            types |= {name: "peptide linking" if name == "GLY" else _LINKING_TYPES[kind] for name in sequence}
    _add_table(block, "chem_comp", "id type", sorted(types.items()))
    atoms = ((name, *atom) for name, component in components.items() for atom in component.elements.items())
    _add_table(block, "chem_comp_atom", "comp_id atom_id type_symbol", atoms)
    bonds = (
        (name, a, b, _ORDER_WORDS.get(order), "N")
        for name, component in components.items()
        for a, b, order in component.bonds()
    )
    _add_table(block, "chem_comp_bond", "comp_id atom_id_1 atom_id_2 value_order pdbx_aromatic_flag", bonds)
    ligands = [(number, own.sequence[0]) for number, own in enumerate(structure.entities, 1) if own.kind == "ligand"]
    _add_table(block, "pdbx_entity_nonpoly", "entity_id comp_id", ligands)


def _add_numbering(
    block: gemmi.cif.Block, structure: Structure, converted: gemmi.Structure, residues: list[gemmi.Residue]
) -> None:
    """The user's chain, number and insertion code for each place in each molecule."""
    labels = {
        (residue.subchain, residue.label_seq): (own.chain, own.number, own.number, own.insertion or False)
        for own, residue in zip(structure.residues, residues, strict=True)
    }
    chain_names = {subchain: label[0] for (subchain, _), label in labels.items()}
    polymers = (
        (subchain, entity.name, name, place, *labels.get((subchain, place), (chain_names[subchain], None, None, False)))
        for entity in converted.entities
        for subchain in entity.subchains
        for place, name in enumerate(entity.full_sequence, 1)
    )
    ligands = (
        (residue.subchain, residue.entity_id, residue.name, 1, *labels[residue.subchain, None])
        for residue in (residues[index] for index in structure.ligands)
    )
    users = "pdb_strand_id pdb_seq_num auth_seq_num pdb_ins_code"
    _add_table(block, "pdbx_poly_seq_scheme", f"asym_id entity_id mon_id seq_id {users}", polymers)
    _add_table(block, "pdbx_nonpoly_scheme", f"asym_id entity_id mon_id ndb_seq_num {users}", ligands)


def _add_model(block: gemmi.cif.Block, converted: gemmi.Structure) -> None:
    """What ModelCIF asks of every file: the molecules that were modelled, and a list of the models."""
    _add_table(block, "audit_conform", "dict_name dict_version", [("mmcif_ma.dic", "1.4.7")])
    _add_table(block, "software", "pdbx_ordinal name classification", [(1, "Emenda", "model building")])
    entities, model_data = [entity.name for entity in converted.entities], len(converted.entities) + 1
    data = [*((name, f"Entity {name}", "target") for name in entities), (model_data, "Model", "model coordinates")]
    _add_table(block, "ma_data", "id name content_type", data)
    _add_table(block, "ma_target_entity", "entity_id data_id origin", [(name, name, None) for name in entities])
    copies = [(subchain, entity.name) for entity in converted.entities for subchain in entity.subchains]
    _add_table(block, "ma_target_entity_instance", "asym_id entity_id", copies)
    _add_table(block, "ma_model_list", "ordinal_id model_name data_id model_type", [(1, "Model", model_data, "Other")])
    _add_table(block, "ma_model_group", "id name", [(1, "Models")])
    _add_table(block, "ma_model_group_link", "group_id model_id", [(1, 1)])


def _add_confidence(block: gemmi.cif.Block, residues: list[gemmi.Residue], confidence: Floats) -> None:
    """A ligand has no place in a sequence, so ModelCIF gives its confidence to it as a "feature"."""
    rated = list(zip(residues, (f"{value:.2f}" for value in confidence), strict=True))
    polymers = [(residue, value) for residue, value in rated if residue.label_seq is not None]
    ligands = list(enumerate(((residue, value) for residue, value in rated if residue.label_seq is None), 1))
    modes = {_GLOBAL: "global", _LOCAL: "local"} | ({_OF_LIGAND: "per-feature"} if ligands else {})
    _add_table(block, "ma_qa_metric", "id name type mode", [(at, "pLDDT", "pLDDT", modes[at]) for at in modes])
    metric = "ordinal_id model_id metric_id metric_value"
    _add_table(block, "ma_qa_metric_global", metric, [(1, 1, _GLOBAL, f"{np.mean(confidence):.2f}")])
    local = (
        (row, 1, _LOCAL, value, residue.subchain, residue.label_seq, residue.name)
        for row, (residue, value) in enumerate(polymers, 1)
    )
    _add_table(block, "ma_qa_metric_local", f"{metric} label_asym_id label_seq_id label_comp_id", local)
    features = [(row, "entity instance", "non-polymer") for row, _ in ligands]
    _add_table(block, "ma_feature_list", "feature_id feature_type entity_type", features)
    instances = [(row, row, residue.subchain) for row, (residue, _) in ligands]
    _add_table(block, "ma_entity_instance_feature", "ordinal_id feature_id label_asym_id", instances)
    values = [(row, 1, _OF_LIGAND, value, row) for row, (_, value) in ligands]
    _add_table(block, "ma_qa_metric_feature", f"{metric} feature_id", values)


def _add_table(block: gemmi.cif.Block, category: str, columns: str, rows: Iterable[Sequence]) -> None:
    """None is written as ?, and False as a dot. A table with no rows is left out."""
    if values := list(zip(*rows, strict=True)):
        block.set_mmcif_category(f"_{category}", dict(zip(columns.split(), map(list, values), strict=True)))
