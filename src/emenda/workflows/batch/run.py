"""`batch`: a table of targets in, a refinement of each and one table of results out."""

import json
import traceback
from concurrent.futures import CancelledError, Future
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from emenda.data import split_prefix
from emenda.errors import EmendaError, InputError, Stopped
from emenda.home import as_path
from emenda.observables.settings import DataSettings
from emenda.results.batch import TargetResult
from emenda.results.refinement import Results
from emenda.runs.atomic import read_json, to_json, write_json
from emenda.runs.executors import executor_for
from emenda.runs.folder import FORMAT, claim
from emenda.runs.progress import note, notes_to, progress
from emenda.runs.stopping import Deadline, telling_how_to_go_on
from emenda.simulation.platforms import GPU_PLATFORMS, choose_platform
from emenda.structure.files.sources import AnyPath, as_paths, digest
from emenda.workflows.batch.ledger import Ledger
from emenda.workflows.batch.table import DATA_FLAGS, FILE_FLAGS, OF_THE_WHOLE_BATCH, Target, anchored, read_targets
from emenda.workflows.refine.settings import RefineSettings


@dataclass(frozen=True)
class Batch:
    """A batch in which every target has been tried."""

    folder: Path
    targets: list[TargetResult]
    """Those of this table, in its order."""

    @property
    def rows(self) -> list[dict[str, Any]]:
        """`targets` as plain data, without their empty cells."""
        return [target.model_dump(exclude_none=True) for target in self.targets]


def batch(table: AnyPath, **settings: Any) -> Batch:
    """Do what `emenda batch` does. The keywords are `out`, and flags of `refine` for the cells that are empty."""
    return run_batch(as_path(table), RefineSettings(**settings))


def run_batch(table: Path, settings: RefineSettings) -> Batch:
    deadline, folder, targets = Deadline(settings.max_hours), settings.out, read_targets(table)
    # A cluster's workers have working folders of their own.
    shared = {name: anchored(name, value, Path.cwd()) for name, value in settings if name not in OF_THE_WHOLE_BATCH}
    has_dynamics = any((shared | target.flags)["protocol"] != "quick" for target in targets)
    gpu = has_dynamics and not settings.scheduler and choose_platform(settings.platform) in GPU_PLATFORMS
    outcomes = {}
    with (
        claim(folder, "batch", {}),
        telling_how_to_go_on(),
        executor_for(len(targets), gpu, settings.scheduler) as executor,
        deadline.hearing_signals(),
        progress("Refining", len(targets)) as bar,
    ):
        for part in ("logs", "finished"):
            (folder / part).mkdir(exist_ok=True)
        ledger = Ledger(folder, (target.name for target in targets))
        running = {executor.submit(_refine_target, each, shared, folder.absolute()): each for each in targets}
        while running:
            for future in deadline.finished(running):
                target = running.pop(future)
                outcomes[target.name] = _outcome(future, target, table)
                ledger.enter(outcomes[target.name])
                bar.advance(detail=target.name)
            ledger.write()
    return Batch(folder, [outcomes[target.name] for target in targets])


def _outcome(future: Future, target: Target, table: Path) -> TargetResult:
    try:
        return future.result()
    except (CancelledError, Stopped):
        raise
    except Exception as error:  # whatever one target does, the others go on
        message = str(error) if isinstance(error, EmendaError | OSError) else f"{type(error).__name__}: {error}"
        note(f"{table}, line {target.line} ({target.name}): {message}")
        return TargetResult(
            name=target.name, status="refused" if isinstance(error, InputError) else "failed", message=message
        )


def _refine_target(target: Target, shared: dict[str, Any], folder: Path) -> TargetResult:
    """On a worker. A target that has been finished with these very files and flags is not refined again."""
    from emenda.workflows.refine.run import run_refinement

    flags, record = shared | target.flags, folder / "finished" / f"{target.name}.json"
    start = flags.pop("start", None)
    settings = RefineSettings(**flags, out=folder / "targets" / target.name)
    request, summary = _request(start, settings), settings.out / "summary.json"
    if not (summary.exists() and record.exists() and _is_same(read_json(record), request)):
        record.unlink(missing_ok=True)
        with notes_to(folder / "logs" / f"{target.name}.log"):
            try:
                run_refinement(start, settings)
            except Exception as error:
                note(str(error) if isinstance(error, EmendaError) else traceback.format_exc())
                raise
        write_json(record, request)
    return _row(target, Results.read(summary))


def _is_same(stored: dict[str, Any], request: dict[str, Any]) -> bool:
    """A record from an earlier release lacks the later flags, which count as left out."""
    defaults = _request(None, RefineSettings(out=Path()))
    # With no data, the flags for predicting them change nothing, whatever their defaults then were.
    idle = () if any(request[name] for name in DATA_FLAGS) else DataSettings.model_fields
    completed = defaults | stored
    ignored = {name: request[name] for name in ("format", *idle)}
    return (completed | ignored) == request


def _request(start: Path | None, settings: RefineSettings) -> dict[str, Any]:
    """Files stand in it by their content, so that the batch can be moved."""
    from emenda.workflows.refine.inputs import member_files

    request = {name: value for name, value in settings if name not in {"platform", *OF_THE_WHOLE_BATCH}}
    request["start"], request["ensemble"] = start, member_files(settings.ensemble, settings.out)
    request |= {name: digest(as_paths(request[name] or ())) for name in FILE_FLAGS}
    for name in DATA_FLAGS:
        request[name] = [(kind, digest([file])) for kind, file in map(split_prefix, request[name])]
    return json.loads(to_json({"format": FORMAT} | request))


def _row(target: Target, results: Results) -> TargetResult:
    best, native = results.models[0], results.native
    return TargetResult(
        name=target.name,
        status="done",
        model=f"targets/{target.name}/{best.file}",
        goap=best.goap,
        rmsd_to_start=best.rmsd_to_start,
        mean_confidence=best.mean_confidence if results.has_confidence else None,
        gdt_ts_start=native.initial.gdt_ts if native else None,
        gdt_ts_top1=native.top1.gdt_ts if native else None,
        gdt_ts_top5=native.top5.gdt_ts if native else None,
        message=" ".join(results.warnings),
    )
