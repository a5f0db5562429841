"""Many models at once, from files, multi-model files, folders and archives."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TypeVar

from emenda.errors import InputError
from emenda.runs.progress import counting, note
from emenda.structure.files.predictors import Companions, is_not_a_model
from emenda.structure.files.sources import AnyPath, File, as_paths, walk
from emenda.structure.model import Structure
from emenda.structure.reading import Unreadable, parse_each

MAX_MODELS = 20_000
Result = TypeVar("Result")


def read_models(paths: Iterable[Path]) -> Iterator[Structure | Unreadable]:
    """The models in files, folders and archives. A bad one does not stop the rest."""
    return parse_models(walk(paths))


def parse_models(files: Iterable[File], companions: Companions | None = None) -> Iterator[Structure | Unreadable]:
    """The models in `files`. What else predictors write is passed over, once `companions` has noted its scores."""
    return counting("Reading models", _models_in(files, companions))


def _models_in(files: Iterable[File], companions: Companions | None) -> Iterator[Structure | Unreadable]:
    count = 0
    for name, content in files:
        if is_not_a_model(name, content):
            if companions is not None:
                companions.note(name, content)
            continue
        try:
            if isinstance(content, InputError):
                raise content
            for model in parse_each(content, name):
                if (count := count + 1) > MAX_MODELS:
                    break
                yield model
        except InputError as error:
            yield Unreadable(name, error)
        if count > MAX_MODELS:
            raise InputError(f"{name}: there are more than {MAX_MODELS:,} models. Keep a sample of them.")


def each_model(paths: AnyPath | Iterable[AnyPath], function: Callable[[Structure], Result]) -> Iterator[Result]:
    """`function` of each model. A bad file is an error if it was named, and is passed over if it lay in a folder."""
    named, faults, found = as_paths(paths), [], False
    names = set(map(str, named))
    for model in read_models(named):
        try:
            if isinstance(model, Unreadable):
                raise model.error
            yield function(model)
            found = True
        except InputError as error:
            if model.name in names:
                raise
            faults.append(error)
    if faults and not found:
        raise faults[0]
    if not found:
        raise InputError(f"There is no model in {' '.join(map(str, named))}. Give structure files.")
    for fault in faults:
        note(f"Left out: {fault}")
