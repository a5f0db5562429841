"""Other predictions of a protein, laid over the atoms of the start."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from emenda.arrays import Floats, Ints
from emenda.errors import InputError
from emenda.structure.comparison.equivalence import rename_like
from emenda.structure.comparison.matching import match_atoms
from emenda.structure.confidence import StatedConfidence, tokens_of
from emenda.structure.files.collections import parse_models
from emenda.structure.files.predictors import Companions
from emenda.structure.files.sources import walk
from emenda.structure.geometry.ideal import stray_atoms
from emenda.structure.geometry.vectors import rmsd
from emenda.structure.model import Structure
from emenda.structure.reading import Unreadable

COPY = "it is a copy of "
"""How the reason for leaving out a second copy begins."""
_SAME = 0.01  # Å: rounding, and nothing that two predictions could reach
_MIRROR_RATIO = 0.7  # how much better its reflection must fit
_MIRRORED = "it is a mirror image of the start"


@dataclass(frozen=True, eq=False)
class Ensemble:
    """M members, in the order of their names."""

    names: tuple[str, ...]
    xyz: Floats
    """(M, N, 3) Each member's position for each atom of the start; NaN where it has none."""
    stated: tuple[StatedConfidence, ...]
    """What each member says of its own accuracy, for the residues of the start."""
    left_out: dict[str, str]
    """The reason for each file or model that is not a member."""

    def __len__(self) -> int:
        return len(self.names)


class _Member(NamedTuple):
    xyz: Floats
    stated: StatedConfidence
    tokens: dict[int, Ints]


def read_ensemble(paths: Iterable[Path], start: Structure) -> Ensemble:
    """The models in `paths` that say something about `start`. It is an error if there are paths but no such model."""
    paths, companions = list(paths), Companions()
    return ensemble_of(parse_models(walk(paths), companions), start, paths, companions)


def ensemble_of(
    models: Iterable[Structure | Unreadable], start: Structure, paths: Sequence[Path], companions: Companions
) -> Ensemble:
    """As `read_ensemble`, for `models` from `paths`. By the time that they end, `companions` has their scores."""
    members, left_out = {}, {}
    for model in models:
        found = _laid_over(model, start) if isinstance(model, Structure) else model.reason
        if isinstance(found, str):
            left_out[model.name] = found
        else:
            members[model.name] = found
    _refuse_useless(len(members), left_out, start, paths)
    stated = {name: each.stated.with_scores(companions.of(name), each.tokens) for name, each in members.items()}
    # An archive and its unpacked folder list their files in different orders. Of two copies, one with scores is kept.
    names = sorted(members, key=lambda name: (stated[name].ranking is None, name))
    for copy, original in _copies([members[name].xyz for name in names]).items():
        left_out[names[copy]] = COPY + names[original]
    names = sorted(set(names) - set(left_out))
    xyz = np.empty((len(names), *start.xyz.shape), np.float32)
    for row, name in zip(xyz, names, strict=True):
        row[:] = members.pop(name).xyz
    rename_like(xyz, start)
    return Ensemble(tuple(names), xyz, tuple(stated[name] for name in names), dict(sorted(left_out.items())))


def stated_confidence(model: Structure, start: Structure, companions: Companions) -> StatedConfidence:
    """What `model` and its companions say of its accuracy, for the residues of `start`, which was made from it."""
    partners = _partners(model, start, match_atoms(model, start))
    return StatedConfidence.of(model).on(partners).with_scores(companions.of(model.name), tokens_of(model, partners))


def is_copy(first: Floats, second: Floats) -> bool:
    """Whether two (N, 3) conformations are the same but for their frames and rounding, in the atoms that both have."""
    shared = ~np.isnan(first[:, 0] + second[:, 0])
    return bool(shared.sum() >= 3 and rmsd(first[shared].astype(float), second[shared].astype(float)) < _SAME)


def _laid_over(model: Structure, start: Structure) -> _Member | str:
    """The model as a member, or the reason why it cannot be one."""
    sources = match_atoms(model, start)
    xyz = np.where(sources[:, None] >= 0, model.xyz[sources], np.nan)
    if reason := _objection(xyz[start.ca], start.xyz[start.ca]):
        return reason
    xyz[stray_atoms(start, xyz)] = np.nan
    partners = _partners(model, start, sources)
    return _Member(xyz.astype(np.float32), StatedConfidence.of(model).on(partners), tokens_of(model, partners))


def _partners(model: Structure, start: Structure, sources: Ints) -> Ints:
    """(R,) The residue of `model` for each of `start`, from the same for their atoms."""
    partners = np.full(len(start.residues), -1)
    partners[start.residue_of[sources >= 0]] = model.residue_of[sources[sources >= 0]]
    return partners


def _copies(members: list[Floats]) -> dict[int, int]:
    """The earlier member of which each later one is a copy. Only those of the same size need be compared."""
    counts = np.array([np.count_nonzero(~np.isnan(xyz[:, 0])) for xyz in members])
    sizes = np.array([np.sqrt(np.nanvar(xyz, axis=0, dtype=float).sum()) for xyz in members])
    found: dict[int, int] = {}
    for later, xyz in enumerate(members):
        alike = np.flatnonzero((counts[:later] == counts[later]) & (np.abs(sizes[:later] - sizes[later]) < _SAME / 20))
        for earlier in alike.tolist():
            if earlier not in found and is_copy(xyz, members[earlier]):
                found[later] = earlier
                break
    return found


def _refuse_useless(count: int, left_out: dict[str, str], start: Structure, paths: Sequence[Path]) -> None:
    if (mirrored := list(left_out.values()).count(_MIRRORED)) > count:
        raise InputError(
            f"{start.name} is the mirror image of {mirrored} of the {mirrored + count} models in --ensemble "
            f"{paths[0]}, so its fold is probably wrong. Give another START, or none for one to be chosen."
        )
    if paths and not count:
        first = next(iter(left_out), None)
        example = "" if first is None else f" ({first}: {left_out[first].rstrip('.')})"
        raise InputError(
            f"--ensemble {paths[0]} has no usable model of {start.name}{example}. "
            "Give other predictions of the same protein, or leave --ensemble out."
        )


def _objection(trace: Floats, start: Floats) -> str | None:
    """Why a Cα trace cannot be a member's, if it cannot."""
    present = ~np.isnan(trace[:, 0])
    if present.sum() < min(3, len(start)):
        return "its sequence is not that of the start"
    trace, start = trace[present], start[present]
    if np.median(np.linalg.norm(np.diff(trace, axis=0), axis=1)) < 2:
        return "its Cα atoms lie on top of one another"
    if len(trace) > 10 and rmsd(-trace, start) < _MIRROR_RATIO * rmsd(trace, start):
        return _MIRRORED
    return None
