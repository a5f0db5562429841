"""Whether a file numbers its residues as the molecule does, and by how much it is off if not."""

from collections.abc import Callable, Container
from dataclasses import replace

from emenda.errors import InputError
from emenda.observables.measurements import Dataset, Measurement, Site
from emenda.observables.sites import Sites

_NAMES_THAT_CONFIRM = 10
_MOST_MISNAMED = 0.05
"""As a share of the residues whose names match."""


def renumber(dataset: Dataset, offset: int = 0, residues: Container[int] | None = None) -> Dataset:
    """The data with `offset` added to every residue number, and then only those wholly within `residues`."""
    result = dataset.emptied()
    if offset:  # it settles the numbering
        result.author_numbers = {}
    for measurement in dataset.measurements:
        moved = _renumbered(measurement, lambda site: site.number + offset) if offset else measurement
        if residues is None or all(site.number in residues for site in _all_sites(moved)):
            result.measurements.append(moved)
        else:
            result.leave_out(measurement.line, "lie outside --residues")
    return result


def with_authors_numbers(dataset: Dataset) -> Dataset:
    """The data of a file that numbers its residues twice, by the author's numbers."""
    numbers, result = dataset.author_numbers, replace(dataset.emptied(), author_numbers={})
    for measurement in dataset.measurements:
        moved = _renumbered(measurement, lambda site: numbers.get((site.chain, site.number), site.number))
        result.measurements.append(moved)
    return result


def with_fitting_numbers(dataset: Dataset, molecule: Sites) -> Dataset:
    """The data by the author's numbers if those fit the molecule better, or else as they are."""
    if not dataset.is_numbered_twice:
        return dataset
    authors = with_authors_numbers(dataset)
    if len(_misfits(authors, molecule)) >= len(_misfits(dataset, molecule)):
        return dataset
    authors.notes.append("residues go by the author's numbers, which match the molecule's.")
    return authors


def checked_numbering(dataset: Dataset, molecule: Sites, offset: int = 0) -> Dataset:
    """The data that name residues of the molecule. `offset` is what was already added to their numbers.

    A few entries that do not are left out if the names of the rest confirm the numbering. Otherwise this raises.
    """
    lines, misfits = _residue_lines(dataset), _misfits(dataset, molecule)
    chains = sorted({site.chain for site in lines} - {""})
    if len(chains) > 1 and len(molecule.chains) == 1:
        raise InputError(
            f"{dataset.file} has the chains {', '.join(chains)}, but {molecule.structure.name} has only one."
        )
    shift = _mending_shift(list(lines), molecule) if misfits else 0
    is_confirmed = not shift and _is_confirmed(list(lines), misfits, molecule)
    for site, line in lines.items():
        if not (site in misfits and is_confirmed):
            try:
                molecule.residue(site)
            except InputError as fault:
                remedy = "\n" + _remedy(list(lines), shift, offset) if site in misfits else ""
                raise InputError(f"{dataset.file}, line {line}: {fault}{remedy}") from None
    return _without(dataset, misfits, molecule) if misfits else dataset


def _residue_lines(dataset: Dataset) -> dict[Site, int]:
    """Each residue whose number matters, and the first line that names it."""
    lines: dict[Site, int] = {}
    for measurement in dataset.measurements:
        if not (measurement.kind.predictor and measurement.kind.predictor.finds_own_sites):
            for site in _all_sites(measurement):
                lines.setdefault(_residue_of(site), measurement.line)
    return lines


def _misfits(dataset: Dataset, molecule: Sites) -> set[Site]:
    """The residues that the molecule lacks, or has under another name."""
    return {site for site in _residue_lines(dataset) if not _fits(site, molecule)}


def _is_confirmed(sites: list[Site], misfits: set[Site], molecule: Sites) -> bool:
    matching = [site for site in sites if site.residue and site not in misfits]
    misnamed = [site for site in misfits if molecule.candidates(site)]
    return len(matching) >= _NAMES_THAT_CONFIRM and len(misnamed) <= max(1, _MOST_MISNAMED * len(matching))


def _without(dataset: Dataset, misfits: set[Site], molecule: Sites) -> Dataset:
    result = dataset.emptied()
    for measurement in dataset.measurements:
        odd = next((site for site in _all_sites(measurement) if _residue_of(site) in misfits), None)
        if odd is None:
            result.measurements.append(measurement)
        elif others := molecule.candidates(odd):
            there = molecule.structure.residues[others[0]].name
            result.leave_out(measurement.line, f"call residue {odd.number} {odd.residue}, not {there}")
        else:
            result.leave_out(measurement.line, f"name residues that {molecule.structure.name} lacks")
    return result


def _mending_shift(sites: list[Site], molecule: Sites) -> int:
    """The least change of all numbers that makes every residue's name match, or 0."""
    named = [site for site in sites if site.residue]
    shifts = {each.number - named[0].number for each in molecule.structure.residues} if len(named) > 2 else set()
    for shift in sorted(shifts, key=abs):
        if all(_fits(replace(site, number=site.number + shift), molecule) for site in named):
            return shift
    return 0


def _remedy(sites: list[Site], shift: int, offset: int) -> str:
    if shift:
        count, change = sum(bool(site.residue) for site in sites), "raised" if shift > 0 else "lowered"
        return (
            f"All {count} residue names match if numbers are {change} by {abs(shift)}: "
            f"pass --residue-offset {offset + shift}."
        )
    return "If the numbering differs, pass --residue-offset. To leave such residues out, pass --residues, as in 2-55."


def _fits(site: Site, molecule: Sites) -> bool:
    return any(molecule.is_called(each, site.residue) for each in molecule.candidates(site))


def _all_sites(measurement: Measurement) -> list[Site]:
    return [site for sites in measurement.assignments for site in sites]


def _residue_of(site: Site) -> Site:
    return Site(site.number, site.residue, "", site.chain)


def _renumbered(measurement: Measurement, number_of: Callable[[Site], int]) -> Measurement:
    moved = (tuple(replace(site, number=number_of(site)) for site in sites) for sites in measurement.assignments)
    return replace(measurement, assignments=tuple(moved))
