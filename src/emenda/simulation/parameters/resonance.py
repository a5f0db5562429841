"""Formal charges averaged over resonance forms (Gilson, Gilson and Potter, J Chem Inf Comput Sci 43:1982, 2003).

A form turns into another when a donor passes a pair of electrons along alternating bonds to an acceptor.
"""

from collections.abc import Iterator

import numpy as np
from rdkit import Chem

from emenda.arrays import Floats

# Element, charge and bond orders. Giving or taking a pair turns each into its counterpart in the other set.
_DONORS = {("O", -1, (1,)), ("S", -1, (1,)), ("N", 0, (1, 1, 1)), ("N", -1, (1, 1)), ("N", -1, (2,))}
_ACCEPTORS = {("O", 0, (2,)), ("S", 0, (2,)), ("N", 1, (1, 1, 2)), ("N", 0, (1, 2)), ("N", 0, (3,))}
_SULFOXIDE = Chem.MolFromSmarts("[SX3+0](=O)([!O])[!O]")
_MOST_FORMS = 5000

Orders = dict[int, dict[int, int]]
"""For each atom, the order of its bond to each neighbour."""


def mean_formal_charges(molecule: Chem.Mol) -> Floats:
    """(N,) The mean over the forms with fewest charged atoms. `molecule` has its hydrogens, and Kekulé bonds."""
    charges = np.array([atom.GetFormalCharge() for atom in molecule.GetAtoms()], float)
    orders: Orders = {atom: {} for atom in range(len(charges))}
    for bond in molecule.GetBonds():
        first, second = bond.GetBeginAtomIdx(), bond.GetEndAtomIdx()
        orders[first][second] = orders[second][first] = int(bond.GetBondTypeAsDouble())
    for sulfur, oxygen, *_ in molecule.GetSubstructMatches(_SULFOXIDE):  # NAGL learnt them as S⁺-O⁻
        charges[[sulfur, oxygen]] = 1, -1
        orders[sulfur][oxygen] = orders[oxygen][sulfur] = 1

    elements = [atom.GetSymbol() for atom in molecule.GetAtoms()]
    kinds = [(elements[atom], charges[atom], tuple(sorted(orders[atom].values()))) for atom in orders]
    donors = {atom for atom in orders if kinds[atom] in _DONORS}
    acceptors = {atom for atom in orders if kinds[atom] in _ACCEPTORS}
    unsaturated = {atom for atom in orders if max(orders[atom].values(), default=1) > 1}
    for system in _conjugated_systems(orders, donors | unsaturated):
        atoms = sorted(system)
        # A donor that has given its pair away gains a charge, and an acceptor that has taken one loses a charge.
        forms = np.array(
            [
                [charges[atom] + (atom in donors) - (atom in form) for atom in atoms]
                for form in _forms(system, frozenset(donors & system), (donors | acceptors) & system, orders)
            ]
        )
        charged = np.count_nonzero(forms, axis=1)
        charges[atoms] = forms[charged == charged.min()].mean(axis=0)
    return charges


def _conjugated_systems(orders: Orders, atoms: set[int]) -> Iterator[set[int]]:
    while atoms:
        system, edge = set(), {min(atoms)}
        while edge:
            system |= edge
            edge = {other for atom in edge for other in orders[atom]} & (atoms - system)
        atoms = atoms - system
        yield system


def _forms(system: set[int], donors: frozenset[int], ends: set[int], orders: Orders) -> list[frozenset[int]]:
    """Every form, named by which of the `ends` are its donors. The rest of them are its acceptors."""
    found = {donors: {atom: {b: order for b, order in orders[atom].items() if b in system} for atom in system}}
    forms = [donors]
    for form in forms:  # which grows as forms are found
        for path in (path for donor in sorted(form) for path in _alternating_paths([donor], found[form])):
            other = form - {path[0]} | {path[-1]}
            if path[-1] in ends - form and other not in found and len(forms) < _MOST_FORMS:
                found[other] = _shifted(found[form], path)
                forms.append(other)
    return forms


def _alternating_paths(path: list[int], orders: Orders) -> Iterator[list[int]]:
    """Every way to extend `path` by pairs of bonds, the second of each being one order higher than the first."""
    for middle, lower in orders[path[-1]].items():
        if middle in path or (len(path) > 1 and lower != orders[path[0]][path[1]]):
            continue
        for end, higher in orders[middle].items():
            if higher == lower + 1 and end not in path:
                yield [*path, middle, end]
                yield from _alternating_paths([*path, middle, end], orders)


def _shifted(orders: Orders, path: list[int]) -> Orders:
    shifted = {atom: dict(bonds) for atom, bonds in orders.items()}
    for step in range(len(path) - 1):
        first, second = path[step : step + 2]
        shifted[first][second] = shifted[second][first] = orders[first][second] + (-1 if step % 2 else 1)
    return shifted
