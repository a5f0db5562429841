"""A molecule's chemistry apart from any coordinates, from a SMILES or from the Chemical Component Dictionary."""

from collections.abc import Collection
from importlib.resources import files
from typing import Any, NamedTuple

import numpy as np
from rdkit import Chem, rdBase

from emenda.arrays import Flags, Ints, Names
from emenda.structure.bonds import ORDERS, UNKNOWN_ORDER, Bonds
from emenda.structure.chemistry.elements import METALS, USUAL_METAL_CHARGE
from emenda.structure.chemistry.graphs import Graph
from emenda.structure.chemistry.handedness import Centre, stated_centres

_USUAL_VALENCES = {"C": 4, "N": 3, "O": 2, "S": 2, "Se": 2, "P": 3, "F": 1, "Cl": 1, "Br": 1, "I": 1}


class Description(NamedTuple):
    """The n heavy atoms of a molecule."""

    names: Names | None
    elements: Names
    charges: Ints
    bonds: Bonds
    may_leave: Flags
    """The atoms that it may lose in bonding to another residue."""
    centres: tuple[Centre, ...] = ()
    """The chiral atoms whose handedness is stated."""

    @property
    def graph(self) -> Graph:
        return Graph.of(self.elements, self.bonds.pairs)


def from_smiles(smiles: str) -> Description | None:
    """None if it is not valid SMILES."""
    # Atoms that hold a metal are often written with one bond too many.
    checks = Chem.SANITIZE_ALL ^ Chem.SANITIZE_PROPERTIES ^ Chem.SANITIZE_CLEANUP_ORGANOMETALLICS
    with rdBase.BlockLogs():
        molecule = Chem.MolFromSmiles(smiles, sanitize=False)
        if molecule is None or not molecule.GetNumAtoms() or Chem.SanitizeMol(molecule, checks, catchErrors=True):
            return None
    Chem.Kekulize(molecule)
    molecule = Chem.AddHs(molecule)
    elements = np.array([atom.GetSymbol() for atom in molecule.GetAtoms()])
    charges = np.array([atom.GetFormalCharge() for atom in molecule.GetAtoms()])
    pairs = np.array([(bond.GetBeginAtomIdx(), bond.GetEndAtomIdx()) for bond in molecule.GetBonds()])
    bonds = Bonds.of(pairs, len(elements), np.array([bond.GetBondTypeAsDouble() for bond in molecule.GetBonds()]))
    whole = _heavy_atoms(Description(None, elements, charges, bonds, np.zeros(len(elements), bool)))
    may_leave = (whole.bonds.valences == 1) & (whole.elements != "C")
    return whole._replace(may_leave=may_leave, centres=stated_centres(molecule))


def from_dictionary(names: Collection[str]) -> dict[str, Description]:
    """The entries that biotite's copy of the dictionary has for these residue names. Reading it takes a second."""
    from biotite.structure.io.pdbx import BinaryCIFFile

    # biotite's own lookup decodes and keeps every column, which takes 900 MB.
    dictionary = BinaryCIFFile.read(str(files("biotite.structure.info") / "components.bcif")).block
    atom_columns = ("atom_id", "type_symbol", "charge", "pdbx_leaving_atom_flag")
    atoms = _rows_of(dictionary.pop("chem_comp_atom"), names, atom_columns)
    bonds = _rows_of(dictionary.pop("chem_comp_bond"), names, ("atom_id_1", "atom_id_2", "value_order"))
    found = {}
    for name, rows in atoms.items():
        atom_names, symbols, charges, leaves = map(np.array, zip(*rows, strict=True))
        place = {atom: index for index, atom in enumerate(atom_names.tolist())}
        table = [(place[a], place[b], ORDERS.get(order, UNKNOWN_ORDER)) for a, b, order in bonds.get(name, [])]
        a, b, orders = np.array(table, int).reshape(-1, 3).T
        own = Bonds.of(np.column_stack([a, b]), len(rows), orders)
        found[name] = _heavy_atoms(Description(atom_names, np.strings.capitalize(symbols), charges, own, leaves == "Y"))
    return found


def _rows_of(table: Any, names: Collection[str], columns: tuple[str, ...]) -> dict[str, list[tuple]]:
    """Each column is decoded in its turn, and let go."""
    owners = table.pop("comp_id").data.array
    rows = np.flatnonzero(np.isin(owners, list(names)))
    owners = owners[rows].tolist()
    found: dict[str, list[tuple]] = {}
    for owner, *row in zip(owners, *(table.pop(name).data.array[rows].tolist() for name in columns), strict=True):
        found.setdefault(owner, []).append(tuple(row))
    return found


def _heavy_atoms(whole: Description) -> Description:
    """Without hydrogens, and with each bond to a metal made ionic: heme becomes Fe²⁺ in a doubly charged ring."""
    is_metal = np.isin(whole.elements, list(METALS))
    to_metal = is_metal[whole.bonds.pairs].any(axis=1)
    bonds, charges = whole.bonds.where(~to_metal), whole.charges.astype(int)
    bound = np.unique(whole.bonds.pairs[to_metal])
    for atom in bound[~is_metal[bound]]:
        if (usual := _USUAL_VALENCES.get(str(whole.elements[atom]))) is not None:
            charges[atom] = bonds.valences[atom] - usual
    if len(unstated := bound[is_metal[bound] & (charges[bound] <= 0)]):
        # The whole keeps its charge, if that leaves a possible one for each metal.
        each = (whole.charges.sum() - np.delete(charges, unstated).sum()) / len(unstated)
        charges[unstated] = each if each in range(1, 7) else USUAL_METAL_CHARGE
    heavy = np.flatnonzero(~np.isin(whole.elements, ["H", "D"]))
    names = None if whole.names is None else whole.names[heavy]
    return Description(names, whole.elements[heavy], charges[heavy], bonds.among(heavy), whole.may_leave[heavy])
