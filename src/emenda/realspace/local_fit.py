"""What a map says of single residues: how poorly they fit, and whether it shows them at all."""

import numpy as np

from emenda.arrays import Floats, Ints
from emenda.realspace.energy import Prior
from emenda.realspace.target import Target

_SEEN, _WELL_SEEN = 0.6, 0.75  # of the density that a backbone should have
_CLEARLY_MORE = 4  # residues


class LocalFit:
    """For one molecule in one map. `residues` are in order, and conformations are (N, 3)."""

    def __init__(self, prior: Prior, target: Target) -> None:
        self._prior, self._target, self._structure = prior, target, prior.ideal.structure
        self._backbones = self._structure.atoms_named(["N", "CA", "C", "O"])
        self.expected = _own_density(prior, target)
        """(N,) The density that each atom should have."""

    def misfits(self, xyz: Floats, residues: Ints) -> Floats:
        """(n,) In kJ/mol: a χ² of each residue's density, and the cost of its φ and ψ."""
        owners, weights, seen, due = self._densities(xyz, residues)
        costs, tables = self._prior.ramachandran_costs(xyz)
        return np.bincount(owners, weights * (seen - due) ** 2 / due) + costs[tables[residues], residues]

    def is_seen(self, xyz: Floats, old: Floats, residues: Ints) -> bool:
        """Whether the map shows their backbone as it is in `xyz`: on the whole, or in clearly more than in `old`."""
        atoms = self._backbones[residues]
        new, before = (
            self._target.at(each[atoms.ravel()]).reshape(-1, 4).sum(axis=1) / self.expected[atoms].sum(axis=1)
            for each in (xyz, old)
        )
        return bool(new.mean() > _SEEN or (new > _WELL_SEEN).sum() >= (before > _WELL_SEEN).sum() + _CLEARLY_MORE)

    def idle_gain(self, xyz: Floats, old: Floats, residues: Ints) -> float:
        """The part of the gain from `old` to `xyz` that leaving residues out would have given too, in kJ/mol."""

        def excess(conformation: Floats) -> float:
            owners, weights, seen, due = self._densities(conformation, residues)
            return float(np.maximum(np.bincount(owners, weights * (due - 2 * seen)), 0).sum())

        return max(excess(old) - excess(xyz), 0)

    def _densities(self, xyz: Floats, residues: Ints) -> tuple[Ints, Floats, Floats, Floats]:
        """For each of their atoms: its residue's place among them, its weight, the map there, and the model's map."""
        target, residue_of = self._target, self._structure.residue_of
        atoms = np.isin(residue_of, residues, kind="table")
        owners, weights = np.searchsorted(residues, residue_of[atoms]), target.weight * target.atom_weights[atoms]
        return owners, weights, target.at(xyz[atoms]), target.due(xyz, atoms)


def _own_density(prior: Prior, target: Target) -> Floats:
    """(N,) What each atom would have from itself and those up to three bonds away: the mean for atoms of its kind."""
    structure, (a, b) = prior.ideal.structure, prior.bonded.nonzero()
    shares = target.atom_weights[b] * target.overlap(structure.xyz[a, None], structure.xyz[b, None])[:, 0, 0]
    names = np.char.add(structure.residue_names[structure.residue_of], structure.atom_names)
    _, kinds = np.unique(names, return_inverse=True)
    return (np.bincount(kinds[a], shares) / np.bincount(kinds))[kinds]
