"""The residues and atoms of a structure that measurements name. Missing hydrogens are placed."""

from collections.abc import Sequence
from functools import cache, cached_property
from typing import NamedTuple

import gemmi
import numpy as np

from emenda.arrays import Floats, Ints
from emenda.errors import InputError
from emenda.observables.atom_names import matching_atoms
from emenda.observables.copies import exchanges, like_chains
from emenda.observables.measurements import Site, UnusableError
from emenda.observables.placing import Placement, Placements, WholeMolecule, backbone_placements
from emenda.structure.chemistry.names import parent_of, standard_residue
from emenda.structure.model import Structure


class Nucleus(NamedTuple):
    atom: int
    """Its place in the coordinates that `Sites.completed` gives."""
    element: str


class Sites:
    """Residues are given by their places in `structure.residues`.

    Attributes
    ----------
    atoms_of
        For each residue, its atoms by name.
    chains
        The names of the chains that have amino acids or nucleotides.
    """

    def __init__(self, structure: Structure) -> None:
        self.structure = structure
        self.atoms_of: list[dict[str, int]] = [{} for _ in structure.residues]
        for atom, (residue, name) in enumerate(zip(structure.residue_of, structure.atom_names.tolist(), strict=True)):
            self.atoms_of[residue][name] = atom
        self._numbered: dict[int, list[int]] = {}
        for index, each in enumerate(structure.residues):
            self._numbered.setdefault(each.number, []).append(index)
        self._in_polymer = {index for index, atoms in enumerate(self.atoms_of) if atoms.keys() & {"CA", "C4'"}}
        self.chains = list(dict.fromkeys(structure.residues[each].chain for each in sorted(self._in_polymer)))
        self._like_chains = like_chains(structure)
        self._placed: dict[Placement, int] = {}
        self._placements = Placements.of(())
        self._nuclei: dict[tuple[int, str], list[Nucleus]] = {}

    @cached_property
    def whole(self) -> WholeMolecule:
        return WholeMolecule(self.structure, self.atoms_of)

    @cached_property
    def exchanges(self) -> list[Ints]:
        """Orders of the atoms that put each other chain of a symmetric oligomer in the place of the first."""
        return exchanges(self._like_chains, self.atoms_of)

    def candidates(self, site: Site) -> list[int]:
        """The residues that have a site's number and, where it matters, its chain."""
        residues, numbered = self.structure.residues, self._numbered.get(site.number, [])
        likely = [each for each in numbered if each in self._in_polymer or residues[each].name == site.residue]
        return [each for each in likely or numbered if len(self.chains) < 2 or site.chain in ("", residues[each].chain)]

    def copies(self, site: Site) -> list[int]:
        """The residue that a site names and, if it names no chain, the same residue in every like chain."""
        first = self.residue(site)
        return [first] if site.chain and len(self.chains) > 1 else self._copies_of(first)

    def are_in_every_chain(self, sites: Sequence[Site]) -> bool:
        """Whether sites name no chain of a symmetric oligomer, so that every chain counts in what they measure."""
        if not (self._like_chains and sites):
            return False
        counts = [len(self.copies(site)) for site in sites]
        return min(counts) > 1 and all((len(self.exchanges) + 1) % count == 0 for count in counts)

    def residue(self, site: Site) -> int:
        """The residue that a site names: in the first of like chains, if it names none."""
        candidates, source = self.candidates(site), self.structure.name
        found = [each for each in candidates if self.is_called(each, site.residue)]
        if not candidates:
            chain = f" of chain {site.chain}" if site.chain and len(self.chains) > 1 else ""
            raise InputError(f"residue {site.number}{chain} is not in {source}, which has {self._extent()}.")
        if not found:
            name = self.structure.residues[candidates[0]].name
            raise InputError(f"residue {site.number} is {site.residue} here, but {name} in {source}.")
        if len(found) > 1 and found != self._copies_of(found[0]):
            raise InputError(
                f"{source} has {len(found)} residues numbered {site.number}. "
                "Add a `chain` column, or number the topology's residues so that they differ."
            )
        return found[0]

    def nuclei(self, site: Site) -> list[Nucleus]:
        """Every atom that a site stands for."""
        if self._like_chains and not all(map(self._is_like_its_copies, self.copies(site)[1:])):
            raise UnusableError("name residues that are not whole in every chain")
        return self.nuclei_in(self.residue(site), site.atom)

    def nuclei_in(self, residue: int, atom: str) -> list[Nucleus]:
        """Every atom of a residue that a name stands for."""
        if (residue, atom) not in self._nuclei:
            present, placeable = self.atoms_of[residue], backbone_placements(self.structure, self.atoms_of, residue)
            if atom.startswith(tuple("HQM123")) and atom not in ("H", "HA"):
                placeable = self.whole.hydrogens(residue) | placeable
                present = self.whole.renamed(residue, present) if self.structure.is_standard[residue] else present
            names = matching_atoms(atom, placeable | present)
            if not names:
                raise UnusableError(f"name atoms that {self.structure.name} lacks")
            atoms = [present[name] if name in present else self.place(placeable[name]) for name in names]
            self._nuclei[residue, atom] = [Nucleus(atom, name[0]) for atom, name in zip(atoms, names, strict=True)]
        return self._nuclei[residue, atom]

    def place(self, placement: Placement) -> int:
        """Have `completed` place one more atom, and give its index there."""
        return self._placed.setdefault(placement, len(self.structure.xyz) + len(self._placed))

    def completed(self, xyz: Floats) -> Floats:
        """Frames (frames, atoms, 3), with the atoms that have had to be placed after the structure's own."""
        if not self._placed:
            return xyz
        return np.concatenate([xyz, self.placements.placed(xyz)], axis=1)

    @property
    def placements(self) -> Placements:
        """Of the atoms that `completed` adds, so far."""
        if len(self._placements.anchors) < len(self._placed):
            self._placements = Placements.of(self._placed)
        return self._placements

    def is_called(self, residue: int, name: str) -> bool:
        """Whether a table's name for a residue, in one letter or three, could mean this one."""
        return not name or _letter(name) == _letter(self.structure.residues[residue].name)

    def name_of(self, residue: int) -> str:
        chain, number, _, name = self.structure.residues[residue]
        return f"{chain}:{name}{number}" if len(self.chains) > 1 else f"{name}{number}"

    def _copies_of(self, residue: int) -> list[int]:
        number = self.structure.residues[residue].number
        for chains in self._like_chains:
            copies = [chain[number] for chain in chains if number in chain]
            if residue in copies:
                return copies
        return [residue]

    def _is_like_its_copies(self, residue: int) -> bool:
        copies, linked = self._copies_of(residue), self.structure.linked
        is_linked_alike = linked[residue - 1] == linked[copies[0] - 1] and linked[residue] == linked[copies[0]]
        return is_linked_alike and self.atoms_of[residue].keys() == self.atoms_of[copies[0]].keys()

    def _extent(self) -> str:
        spans = []
        for chain in self.chains or [self.structure.residues[0].chain]:
            numbers = [each.number for each in self.structure.residues if each.chain == chain]
            spans.append(f"{min(numbers)}-{max(numbers)}" + (f" in chain {chain}" if len(self.chains) > 1 else ""))
        return "residues " + ", ".join(spans)


@cache
def _letter(name: str) -> str:
    name = parent_of(standard_residue(name.rstrip("+-")))
    known = gemmi.find_tabulated_residue(name)
    return known.one_letter_code.upper().strip() or name if known and known.is_amino_acid() else name
