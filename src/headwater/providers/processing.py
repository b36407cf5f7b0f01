"""Takes every file that is waiting as far as it can go, with nobody's help."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TypeVar

from headwater.datasets.verdict import HeldBackError
from headwater.model.errors import CatalogueError, HeadwaterError, may_pass
from headwater.providers import files
from headwater.providers.checking import check_files, originals_of, scratch_cache
from headwater.providers.desk import Desk
from headwater.providers.feeding import feed_dataset
from headwater.providers.maps import is_plain_csv, mapped_columns, with_columns_renamed
from headwater.providers.records import PENDING, File, Outcome, Series
from headwater.providers.register import all_providers
from headwater.providers.series import all_series
from headwater.providers.staging import clear_abandoned
from headwater.providers.sweep import Sweep
from headwater.store.runs import Run

K = TypeVar("K")
RunFlow = Callable[[str, Mapping[str, str], Mapping[str, Path]], Run]

_LOCK = "_uploads"
_MOST_ATTEMPTS = 3
_log = logging.getLogger("headwater.uploads")


def process(desk: Desk, executor: Executor, run_flow: RunFlow) -> list[File]:
    """Returns the files that were waiting, as they stand now."""
    with desk.store.locked(_LOCK), desk.store.catalogue.kept_open():
        clear_abandoned(desk)
        sweeps = [
            Sweep(desk, provider.id) for provider in all_providers(desk) if desk.drop(provider.id).is_dir()
        ]
        _for_each(sweeps, Sweep.take)
        _for_each(sweeps, Sweep.write_receipts)
        pending = files.list_files(desk, outcomes=PENDING)
        worn = files.selected(desk, f"outcome IN {PENDING} AND attempts >= ?", _MOST_ATTEMPTS)
        files.conclude(
            desk, worn, "failed", "Work on the file was cut short three times. It may be too large."
        )
        for step in (_check, partial(_deliver, run_flow=run_flow)):
            step(desk.afresh(), executor)
            _for_each(sweeps if pending else [], Sweep.write_receipts)
        with desk.store.catalogue.reading():
            return [files.selected(desk, "id = ?", file.id)[0] for file in reversed(pending)]


def check_at_once(desk: Desk, series: Series, file: File, executor: Executor) -> None:
    """For a sender who is waiting, and so cannot queue behind a build."""
    with _attempt(desk, [file], "checked"):
        check_files(desk, series, [file], executor)


def _for_each(sweeps: Iterable[Sweep], work: Callable[[Sweep], None]) -> None:
    """A provider can move its folders meanwhile, and that must not hold up the others."""
    for sweep in sweeps:
        try:
            work(sweep)
        except OSError as error:
            _log.error("An FTP folder could not be read or written: %s", error)


def _check(desk: Desk, executor: Executor) -> None:
    series = {one.key: one for one in all_series(desk)}
    for key, batch in _batches(desk, "checking", lambda file: file.series):
        with _attempt(desk, batch, "checked"):
            check_files(desk, series[key], batch, executor)


def _deliver(desk: Desk, executor: Executor, run_flow: RunFlow) -> None:
    series = {one.key: one for one in all_series(desk)}
    for (dataset, key), batch in _batches(
        desk, "accepted", lambda f: (f.dataset, "" if f.dataset else f.series)
    ):
        with _attempt(desk, batch, "processed"):
            if dataset:
                feed_dataset(desk, dataset, batch, series, executor)
                files.conclude(desk, batch, "processed", f"The file's rows are published in {dataset}.")
            else:
                _feed_flow(desk, series[key], batch, run_flow)


def _feed_flow(desk: Desk, series: Series, batch: Sequence[File], run_flow: RunFlow) -> None:
    try:
        _run_flow(desk, series, batch, run_flow)
    except HeadwaterError:
        # A supply fails for want of its other volumes, until the last of them has come.
        failed = files.list_files(desk, series=series.key, outcomes=["failed"])
        if not (earlier := [file for file in failed if file.flow == series.flow]):
            raise
        _run_flow(desk, series, [*earlier, *batch], run_flow)


def _run_flow(desk: Desk, series: Series, batch: Sequence[File], run_flow: RunFlow) -> None:
    """One run for all, unless two have the same name."""
    columns = mapped_columns(desk, series.key)
    rounds: list[dict[str, File]] = [{}]
    for file in sorted(batch, key=lambda file: (file.as_of, file.id)):
        # A flow knows a file by its name, which another series may use too.
        if (name := f"{series.key}/{file.name}") in rounds[-1]:
            rounds.append({})
        rounds[-1][name] = file
    for named in rounds:
        with scratch_cache(desk) as scratch, originals_of(desk, named.values()) as originals:
            paths = {name: originals[file.hash] for name, file in named.items()}
            for name in (name for name, file in named.items() if columns and is_plain_csv(file.content)):
                paths[name] = with_columns_renamed(paths[name], columns, scratch.path)
            run = run_flow(series.flow, series.parameters, paths)
        if run.status != "done":
            raise HeadwaterError(run.error or f"The flow {series.flow} was stopped.")
        whose = "" if len(named) == 1 else f" with {len(named) - 1:,} more"
        total = run.total
        counts = f"Rows read: {total.rows_in:,}; written: {total.written:,}; rejected: {total.rejected:,}."
        files.conclude(
            desk, named.values(), "processed", f"The flow {series.flow} took the file{whose}. {counts}"
        )


def _batches(desk: Desk, outcome: Outcome, key: Callable[[File], K]) -> Iterator[tuple[K, list[File]]]:
    """A file that has been cut short twice goes alone, so that it cannot take others down with it."""
    batches: dict[K, list[File]] = {}
    for file in files.selected(desk, "outcome = ? AND attempts < ? ORDER BY id", outcome, _MOST_ATTEMPTS - 1):
        batches.setdefault(key(file), []).append(file)
    last_chances = files.selected(
        desk, "outcome = ? AND attempts >= ? ORDER BY id", outcome, _MOST_ATTEMPTS - 1
    )
    yield from batches.items()
    yield from ((key(file), [file]) for file in last_chances)


@contextmanager
def _attempt(desk: Desk, batch: Sequence[File], verb: str) -> Iterator[None]:
    """Records a failure as the outcome of the whole batch."""
    files.count_attempt(desk, batch)
    try:
        yield
    except BaseException as error:
        if isinstance(error, KeyboardInterrupt) or may_pass(error):
            # No fault of the files', so they go on waiting.
            with suppress(CatalogueError):
                files.count_attempt(desk, batch, -1)
            raise
        if not isinstance(error, Exception):
            raise
        expected = isinstance(error, HeadwaterError | OSError)
        _log.error(
            "File %d of %s could not be %s: %s",
            batch[0].id,
            batch[0].series,
            verb,
            error,
            exc_info=not expected,
        )
        message = f"The file is kept, but could not be {verb}. {_for_sender(error, batch[0].series)}"
        files.conclude(desk, batch, "failed", message, str(error))


def _for_sender(error: Exception, key: str) -> str:
    """A cause may tell of other providers' data, or of the server's settings, unless it is about the file."""
    if isinstance(error, HeadwaterError) and str(error).startswith(f"{key}/"):
        return str(error).replace(f"{key}/", "")
    why = (
        "The dataset fails one of its checks"
        if isinstance(error, HeldBackError)
        else "The fault is the server's"
    )
    return f"{why}, and an admin can see the cause."
