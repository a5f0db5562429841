"""NMR-STAR 2.1 and 3, and NEF."""

import re
from collections.abc import Sequence
from dataclasses import replace
from string import ascii_uppercase

from emenda.data.entries import RESIDUE, add, add_limits, lenient_entry, site
from emenda.data.star_loops import Loop, LoopRow, loops
from emenda.data.text import number
from emenda.observables.measurements import Dataset, Site, UnusableError

_KINDS = {
    "rdc": "_rdc. _rdc_constraint. _nef_rdc_restraint. _residual_dipolar_coupling_value",
    "j": "_coupling_constant. _coupling_constant_value _j_three_bond_constraint.",
    "noe": "_gen_dist_constraint. _nef_distance_restraint.",
    "s2": "_order_param. _s2_value",
    "shift": "_atom_chem_shift. _nef_chemical_shift. _atom_shift_assign_id _chem_shift_value_error",
}
"""How the tags of each kind's loops begin."""
_UNREAD = {
    "dihedral restraints, not measurements": "_torsion_angle_constraint. _nef_dihedral_restraint.",
    "relaxation data, which have no forward model": (
        "_t1. _t2. _t1rho. _heteronucl_noe. _auto_relaxation. _t1_value _t2_value _noe_value _cross_correlation_d"
    ),
    "peaks, not measurements": "_nef_peak. _peak. _peak_row_format.",
    "data of kinds that are not read from such files": (
        "_homonucl_noe. _dist_constraint_value. _dipolar_coupling. _h_exch_ _csa. _chem_shift_anisotropy. _pcs "
        "_saxs_constraint. _other_constraint. _other_data. _ph_titr_result. _spectral_density."
    ),
}
_VALUE = (
    *("target_value", "rdc_val", "val", "distance_val", "target_val", "coupling_constant_val", "order_param_val"),
    *("value", "residual_dipolar_coupling_value", "coupling_constant_value", "s2_value", "chem_shift_value"),
)
_ERROR = [tag + ending for tag in _VALUE for ending in ("_uncertainty", "_err", "_error", "_fit_err", "_fit_error")]
_LOWER = ("lower_limit", "rdc_lower_bound", "distance_lower_bound_val", "val_min", "coupling_constant_lower_bound")
_UPPER = ("upper_limit", "rdc_upper_bound", "distance_upper_bound_val", "val_max", "coupling_constant_upper_bound")
_NOT_FROM_NOES = re.compile(r"hydrogen bond|hbond|h-bond|disul|mutation|perturbation|paramagnetic|symmetry|^pre$|metal")
_CHAIN_OF_COPY = {str(copy): letter for copy, letter in enumerate(ascii_uppercase, 1)}
_SITE_TAGS = {
    "residue": ("sequence_code{n}", "seq_id{n}", "comp_index_id{n}", "{atom}residue_seq_code", "auth_seq_id{n}"),
    "name": ("residue_name{n}", "comp_id{n}", "{atom}residue_label", "auth_comp_id{n}"),
    "atom": ("atom_name{n}", "atom_id{n}", "{atom}atom_name", "{atom}name", "auth_atom_id{n}"),
    "chain": ("chain_code{n}", "pdb_strand_id{n}", "auth_asym_id{n}"),
    "copy": ("entity_assembly_id{n}",),
    "author's residue": ("pdb_residue_no{n}", "auth_seq_id{n}"),
    "author's atom": ("auth_atom_id{n}", "auth_atom_name{n}"),
}
"""{n} is the site's number in NMR-STAR 3 and NEF, and {atom} its prefix in NMR-STAR 2.1."""
_ENDS = {
    end: {meaning: [tag.format(n=n, atom=atom) for tag in tags] for meaning, tags in _SITE_TAGS.items()}
    for end, (n, atom) in {0: ("", ""), 1: ("_1", "atom_one_"), 2: ("_2", "atom_two_"), 4: ("_4", "-")}.items()
}
"""The tags of a row's one site, and of its first, second and fourth."""


def is_star(lines: Sequence[str]) -> bool:
    return any(line.strip().lower() == "loop_" for line in lines)


def read_star(dataset: Dataset, lines: Sequence[str]) -> None:
    """Couplings, RDCs, NOEs, order parameters and shifts. Any other data are counted as left out."""
    for loop in loops(lines):
        if kind := _kind_of(loop, _KINDS):
            for rows in _entries(loop.rows(dataset.file), kind):
                with lenient_entry(dataset, rows[0].line):
                    _add_entry(dataset, kind, rows, loop)
        elif what := _kind_of(loop, _UNREAD):
            for line, _ in loop.values[:: len(loop.tags)]:
                dataset.leave_out(line, f"are {what}")


def _kind_of(loop: Loop, kinds: dict[str, str]) -> str:
    for kind, starts in kinds.items():
        if any(tag.startswith(tuple(starts.split())) for tag in loop.tags):
            return kind
    return ""


def _entries(rows: list[LoopRow], kind: str) -> list[list[LoopRow]]:
    """The rows of one restraint share its number, wherever they stand."""
    found: dict[str | int, list[LoopRow]] = {}
    for index, row in enumerate(rows):
        identifier = row.first("restraint_id", "id") if kind in ("noe", "rdc") else ""
        found.setdefault(identifier or index, []).append(row)
    return list(found.values())


def _add_entry(dataset: Dataset, kind: str, rows: list[LoopRow], loop: Loop) -> None:
    row = rows[0]
    value, error, lower, upper = (number(row.first(*tags)) for tags in (_VALUE, _ERROR, _LOWER, _UPPER))
    weight = number(row.first("weight"))
    if kind == "noe":
        _check_distance(rows, loop)
        assignments = [_pair(dataset, each) for each in rows if not _is_one_atom(each)]
        if not assignments:
            raise UnusableError("join an atom to itself")
        if upper is None and (lower is None or value is not None):
            add(dataset, row.line, kind, value, error, assignments, weight)
        else:
            add_limits(dataset, row.line, kind, lower, upper, error, assignments, weight=weight)
    elif kind in ("s2", "shift"):
        if kind == "shift" and row.first("ambiguity_code", "chem_shift_ambiguity_code") not in ("", "1", "2", "3"):
            raise UnusableError("are shifts that may belong to other atoms")
        add(dataset, row.line, kind, value, error, [[_site(dataset, row, 0)]], listing=loop.frame)
    else:
        if row.first("code", "coupling_constant_code").upper() == "3JHAC":  # files list both under HA's residue
            kind = "3j_ha_co"
        medium = loop.items.first("tensor_sequence_code", "tensor_auth_seq_id") if kind == "rdc" else ""
        value, error = _within_limits(value, error, lower, upper)
        add(dataset, row.line, kind, value, error, [_bond(dataset, rows)], weight, medium=medium, listing=loop.frame)


def _check_distance(rows: list[LoopRow], loop: Loop) -> None:
    if origin := _NOT_FROM_NOES.search(loop.items.first("constraint_type", "restraint_origin").lower()):
        is_hydrogen_bond = origin[0].startswith("h")
        raise UnusableError(
            "are hydrogen bonds, not measurements" if is_hydrogen_bond else "are distances, but no NOEs"
        )
    has_combinations = any(row.first("restraint_combination_id", "combination_id") for row in rows)
    if has_combinations or any(row.first("member_logic_code").upper() == "AND" for row in rows):
        raise UnusableError("are combinations of several distances")
    if len({row.first(*_UPPER) for row in rows} - {""}) > 1:
        raise UnusableError("have assignments with different limits")


def _within_limits(
    value: float | None, error: float | None, lower: float | None, upper: float | None
) -> tuple[float | None, float | None]:
    """A coupling's limits, if they lie about its value, are that value and its error."""
    if lower is None or upper is None:
        return value, error
    if value is not None and abs(lower + upper - 2 * value) > 1:
        raise UnusableError("are one-sided couplings")
    return (lower + upper) / 2 if value is None else value, error or round(abs(upper - lower) / 2, 6)


def _bond(dataset: Dataset, rows: list[LoopRow]) -> tuple[Site, ...]:
    """The wwPDB gives a methylene's sum of couplings a row for each proton."""
    ends = [set(each) for each in zip(*(_pair(dataset, row) for row in rows), strict=True)]
    ends = [{replace(site, atom=site.atom[:-1] + "#") for site in end} if len(end) > 1 else end for end in ends]
    if any(len(end) > 1 for end in ends) or len(rows) > 2:
        raise UnusableError("are RDCs of several bonds")
    return tuple(end.pop() for end in ends)


def _is_one_atom(row: LoopRow) -> bool:
    first, second = ([row.first(*tags) for tags in _ENDS[end].values()] for end in (1, 2))
    return first == second


def _pair(dataset: Dataset, row: LoopRow) -> tuple[Site, Site]:
    last = 4 if row.first(*_ENDS[4]["residue"]) else 2  # a coupling may be listed by its dihedral
    return _site(dataset, row, 1), _site(dataset, row, last)


def _site(dataset: Dataset, row: LoopRow, end: int) -> Site:
    residue, name, atom, chain, copy, authors, authors_atom = (row.first(*tags) for tags in _ENDS[end].values())
    # The wwPDB gives HBx and HBy the names HB2 and HB3, and keeps only here that either may be meant.
    atom = authors_atom if re.search(r"[A-Z0-9'][xy]%?$", authors_atom) else atom
    if not atom or "@" in atom or not RESIDUE.fullmatch(residue):
        raise UnusableError("are not assigned to an atom of a numbered residue")
    chain = chain or _CHAIN_OF_COPY.get(copy, "")
    found = site(residue, name, atom, chain)
    if re.fullmatch(r"-?\d{1,7}", authors, re.ASCII):
        dataset.author_numbers[found.chain, found.number] = int(authors)
    return found
