"""The settings that `select` takes over from a run, so that with no flags it gives the run's own models."""

import shlex
from pathlib import Path
from typing import Any

from emenda.errors import InputError
from emenda.observables.settings import DataSettings
from emenda.runs.folder import file_digest, read_manifest
from emenda.runs.progress import note
from emenda.workflows.refine.folder import Setup
from emenda.workflows.refine.results import SUMMARY, Refinement
from emenda.workflows.refine.settings import SelectionSettings

_FOR_CHOOSING = ("max_temperature", "clusters", "potential")
_FOR_DATA = ("data", "validate_on", *DataSettings.model_fields)


def with_runs_settings(chosen: SelectionSettings, setup: Setup) -> SelectionSettings:
    """`chosen`, with the run's value for each setting that decides the models and was not given.

    Settings such as a residue offset belong to the run's data, and are not taken over for other data.
    """
    given = {name: getattr(chosen, name) for name in chosen.model_fields_set}
    stored, defaults = _last_settings(setup), SelectionSettings().as_json()
    names = [*_FOR_CHOOSING, *_FOR_DATA] if stored["data"] and "data" not in given else _FOR_CHOOSING
    inherited = {
        name: stored[name] for name in names if name not in given and name in stored and stored[name] != defaults[name]
    }
    if "potential" in inherited:
        _check_potential(Path(inherited["potential"]), setup.folder)
    for name in ("data", "validate_on"):
        for source in inherited.get(name, ()):
            _check_data(source, _flag(name), setup.folder)
    if inherited:
        note("As in the run: " + " ".join(_as_typed(name, value) for name, value in inherited.items()))
    return SelectionSettings(**inherited, **given)


def _last_settings(setup: Setup) -> dict[str, Any]:
    """A run that was taken up again may have finished with other settings than it began with."""
    is_finished = (setup.folder / SUMMARY).exists()
    return (Refinement.open(setup.folder).results if is_finished else setup.results).settings


def _check_potential(path: Path, run: Path) -> None:
    digest = read_manifest(run)["identity"].get("--potential")  # format 1 did not record it
    if not path.is_file() or (digest and file_digest(path) != digest):
        raise InputError(
            f"{run} was made with --potential {path}, which is no longer there or has changed. "
            "Give --potential with the file's present path."
        )


def _check_data(source: str, flag: str, run: Path) -> None:
    from emenda.data.prefix import split_prefix  # most runs need none of the code for data, which is slow to import

    _, path = split_prefix(source)
    if not path.exists():
        raise InputError(
            f"{run} was made with {flag} {source}, which cannot be found from here. Give {flag} with the present "
            f"paths, and any flags for the data, such as --residue-offset. {flag} with no files goes on without them."
        )


def _flag(name: str) -> str:
    return "--" + (SelectionSettings.model_fields[name].alias or name).replace("_", "-")


def _as_typed(name: str, value: Any) -> str:
    values = value if isinstance(value, list) else [value]
    return shlex.join([_flag(name), *map(str, values)])
