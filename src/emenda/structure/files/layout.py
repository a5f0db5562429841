"""What a model's names and numbers say: which atoms make up which residues, and which residues which chains."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from emenda.arrays import Flags, Floats, Ints
from emenda.errors import InputError
from emenda.structure.bonds import Bonds
from emenda.structure.chemistry.amino_acids import AMINO_ACIDS
from emenda.structure.chemistry.connectivity import BACKBONE_BOND_LIMIT
from emenda.structure.chemistry.names import IONS, WATERS, counted, standard_residue
from emenda.structure.files.records import Records
from emenda.structure.files.residues import AtomLabel, Content, content_of, decoded
from emenda.structure.model import Residue, Structure

MAX_RESIDUES = 20_000
_MOST_RUNS = 10 * MAX_RESIDUES  # of consecutive lines that belong to one residue
_HYBRID_36_ZERO = int("A000", 36) - 10_000

_CA_STEP_LIMIT = 4.3  # Å
_STRETCHED_CA_STEP_LIMIT = 5.5  # predictors stretch bonds; their numbering shows that no residue is missing
_STRETCHED_PHOSPHODIESTER_LIMIT = 3.0


@dataclass(frozen=True)
class Layout:
    template: Structure
    """Without whatever depends on coordinates, as bonds do. Its chains are those that names and numbers tell apart."""
    rows: Ints
    """The record behind each atom."""
    centres: Ints
    """The atom that stands for each residue: its Cα, or else its first."""
    has_ca: Flags
    """Whether each residue has one."""
    new_chain: Flags
    """Whether it surely starts a chain."""
    parted: Flags
    """Whether a TER or a new segment lies before it, in a chain with no name."""
    links: Ints
    """(2, 2, R - 1) The C (or O3′) and Cα before each possible link, and the N (or P) and Cα after."""
    limits: Floats
    """(2, R - 1) The C-N and the Cα-Cα distance, under either of which there is a bond; 0 if it has no say."""

    def bonded(self, xyz: Floats) -> Flags:
        """Whether each residue but the last lies as if its backbone were joined to the next."""
        before, after = xyz.take(self.links, axis=0)
        return (np.vecdot(after - before, after - before) < self.limits**2).any(axis=0)


class _Place(NamedTuple):
    """The labels that the atoms of one residue share."""

    chain: bytes
    number: bytes
    insertion: bytes
    name: bytes


@dataclass
class _Group:
    place: _Place
    rows: list[int]
    atoms: list[AtomLabel]
    altlocs: list[bytes] = field(default_factory=list)


class _Found(NamedTuple):
    """A residue that is kept."""

    centre_row: int
    residue: Residue
    content: Content
    rows: list[int]


def has_altlocs(records: Records) -> bool:
    return bool(records.labels["altloc"].tobytes().strip(b" \0"))


def lay_out(records: Records, name: str) -> Layout:
    """From the labels and occupancies alone, so that it serves every model that has the same."""
    found, notes = _find_residues(records, name)
    if not any(each.residue.name in AMINO_ACIDS for each in found):
        raise InputError(f"{name} has no amino acid with a Cα atom. Give a protein, with names in the PDB's columns.")
    centre_rows, residues, contents, rows_of = zip(*sorted(found), strict=True)
    _, atom_names, elements, charges = zip(*(atom for content in contents for atom in content.atoms), strict=True)
    steps = np.diff([residue.number for residue in residues])
    new_chain, parted = _chain_starts(records.labels[list(centre_rows)], residues, steps)
    template = Structure(
        name=name,
        residues=residues,
        chain_of=np.append(0, new_chain.cumsum()),
        linked=np.zeros(len(residues), bool),
        b_factors=np.zeros(len(residues)),
        residue_of=np.repeat(np.arange(len(residues)), list(map(len, rows_of))),
        atom_names=np.array(atom_names),
        elements=np.array(elements, "U2"),
        charges=np.array(charges),
        bonds=Bonds.of(np.empty((0, 2), int), len(atom_names)),
        xyz=np.empty((0, 3)),
        notes=notes,
    )
    ca = template.atoms_named("CA")
    has_ca = (ca >= 0) & (template.elements[ca] == "C")
    centres = np.where(has_ca, ca, np.searchsorted(template.residue_of, np.arange(len(residues))))
    consecutive, (heads, tails) = (steps == 0) | (steps == 1), template.backbone_ends
    links = np.array([[tails[:-1], centres[:-1]], [heads[1:], centres[1:]]])
    has_ends, surely_next = (tails[:-1] >= 0) & (heads[1:] >= 0), consecutive & ~parted
    may_stretch = surely_next & (template.atom_names[heads[1:]] == "P")
    bond_limit = np.where(may_stretch, _STRETCHED_PHOSPHODIESTER_LIMIT, BACKBONE_BOND_LIMIT)
    step_limit = np.where(surely_next, _STRETCHED_CA_STEP_LIMIT, np.where(has_ends, 0, _CA_STEP_LIMIT))
    limits = np.array([np.where(has_ends, bond_limit, 0), np.where(has_ca[1:] & has_ca[:-1], step_limit, 0)])
    rows = np.array(list(itertools.chain(*rows_of)))
    return Layout(template, rows, centres, has_ca, new_chain, parted, links, limits)


def _find_residues(records: Records, name: str) -> tuple[list[_Found], tuple[str, ...]]:
    """The residues that have atoms to keep, and notes on what was changed or left out."""
    found: list[_Found] = []
    ignored: list[str] = []
    groups = list(_groups(records, name))
    spills = _chain_names_spill({group.place.name for group in groups})
    for group in groups:
        chain, number, insertion, written = map(decoded, group.place)
        if spills:
            chain, written = written[3:] + chain, written[:3]
        content = content_of(written, tuple(group.atoms))
        ignored += content.ignored
        if not content.atoms:
            continue
        if (numbering := _numbering(number, insertion)) is None:
            if content.name in AMINO_ACIDS:
                raise InputError(f"{name}: {written} has the residue number {number!r}. Number it in columns 23-26.")
            numbering = found[-1].residue.number + 1 if found else 1, ""  # the columns overflowed after much water
        residue = Residue(chain, *numbering, content.name)
        if content.has_two_ca:
            raise InputError(f"{name}: {residue} has two Cα atoms. Give each residue a number of its own.")
        centre = next((atom for atom in content.atoms if atom.name == "CA"), content.atoms[0])
        found.append(_Found(group.rows[centre.row], residue, content, [group.rows[atom.row] for atom in content.atoms]))
        if len(found) > MAX_RESIDUES:
            raise _too_many(name)
    notes = []
    if selenium := sum(decoded(group.place.name) == "MSE" for group in groups):
        notes.append(f"Read {counted(['MSE'] * selenium)} as methionine.")
    if ignored:
        notes.append(f"Ignored atoms that have no place in their residues: {counted(ignored)}.")
    return found, tuple(notes)


def _groups(records: Records, name: str) -> Iterator[_Group]:
    """The records of each residue but water, wherever in the model they lie."""
    labels, with_altlocs = records.labels, has_altlocs(records)
    shared = [labels[column] for column in ("chain", "number", "insertion", "residue")]
    changes = np.logical_or.reduce([column[1:] != column[:-1] for column in (*shared, labels["piece"])])
    begins = np.append(0, np.flatnonzero(changes) + 1)
    ends = np.append(begins[1:], len(labels))
    solute = np.array([decoded(name).upper() not in WATERS for name in labels["residue"][begins].tolist()])
    if not solute.all():  # OPC, SOL and other names for water are also those of ligands
        solute |= np.logical_or.reduceat(np.strings.startswith(np.strings.lstrip(labels["atom"]), b"C"), begins)
    if solute.sum() > _MOST_RUNS:
        raise _too_many(name)
    begins, ends = begins[solute], ends[solute]
    places = map(_Place, *(column[begins].tolist() for column in shared))
    atoms = labels[["atom", "element", "charge"]]
    groups: list[_Group] = []
    latest: dict[_Place, _Group] = {}
    for place, begin, end in zip(places, begins.tolist(), ends.tolist(), strict=True):
        altlocs = [label.strip() for label in labels["altloc"][begin:end].tolist()] if with_altlocs else []
        run = _Group(place, list(range(begin, end)), atoms[begin:end].tolist(), altlocs)
        if (earlier := latest.get(place)) is not None and _keys(earlier).isdisjoint(_keys(run)):
            earlier.rows += run.rows
            earlier.atoms += run.atoms
            earlier.altlocs += run.altlocs
        elif end - begin > 1 and not any(altlocs) and _are_ions(run):
            groups += [_Group(place, [row], [atom]) for row, atom in zip(run.rows, run.atoms, strict=True)]
        else:
            groups.append(run)
            latest[place] = run
    return _most_occupied(groups, records) if with_altlocs else iter(groups)


def _are_ions(group: _Group) -> bool:
    """Whether it is several ions that share a number."""
    name = decoded(group.place.name)
    return standard_residue(name) in IONS and len({atom[0] for atom in group.atoms}) == 1


def _keys(group: _Group) -> set[tuple[bytes, bytes]]:
    """The name and the alternative location of each atom."""
    return set(itertools.zip_longest((atom[0] for atom in group.atoms), group.altlocs))


def _most_occupied(groups: list[_Group], records: Records) -> Iterator[_Group]:
    """Of alternative locations, and of alternative residues at one place, the most occupied."""
    occupancy = np.nan_to_num(records.occupancy)

    def shares(group: _Group) -> dict[bytes, float]:
        own, labels = occupancy[group.rows], np.array(group.altlocs)
        return {label: own[labels == label].mean() for label in dict.fromkeys(group.altlocs) if label}

    for _, same_place in itertools.groupby(groups, lambda group: group.place[:3] if any(group.altlocs) else id(group)):
        group = max(same_place, key=lambda group: max(shares(group).values(), default=0))
        if share := shares(group):
            ranked = sorted(range(len(group.rows)), key=lambda at: -share.get(group.altlocs[at], -1))
            best = sorted({group.atoms[at][0]: at for at in reversed(ranked)}.values())
            if len(_keys(group)) == len(group.rows):  # or else there are true repeats, which must be seen
                group = _Group(group.place, [group.rows[at] for at in best], [group.atoms[at] for at in best])
        yield group


def _chain_names_spill(names: set[bytes]) -> bool:
    """Whether column 21 holds the first of a chain's two letters. Usually it is the fourth of a residue's name."""
    return any(
        len(name) == 4 and name[:3] in AMINO_ACIDS and standard_residue(name) == name for name in map(decoded, names)
    )


def _numbering(number: str, insertion: str) -> tuple[int, str] | None:
    """Past 9999, programs go on with letters, or into the column of the insertion code."""
    try:
        if insertion.isdigit() and len(number) == 4:
            return int(number + insertion), ""
        is_hybrid = len(number) == 4 and number[0].isupper()
        return int(number, 36) - _HYBRID_36_ZERO if is_hybrid else int(number), insertion
    except ValueError:
        return None


def _chain_starts(labels: np.ndarray, residues: tuple[Residue, ...], steps: Ints) -> tuple[Flags, Flags]:
    """Where a chain surely starts, by a new name or a return to low numbers, and where one may."""
    chains, segments = np.array([residue.chain for residue in residues]), np.strings.strip(labels["segment"])
    nameless, after_ter = chains[1:] == "", np.diff(labels["piece"]) != 0
    new_segment = (segments[1:] != segments[:-1]) & (segments[1:] != b"") & (segments[:-1] != b"")
    restarted = (steps < 0) & (after_ter | new_segment | nameless)
    return (chains[1:] != chains[:-1]) | restarted, nameless & (after_ter | new_segment)


def _too_many(name: str) -> InputError:
    return InputError(f"{name} has more than {MAX_RESIDUES:,} residues. Cut out the part that you need.")
