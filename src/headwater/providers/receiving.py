"""Takes a file into a series, whichever way it came."""

from dataclasses import replace

from headwater.access.errors import ForbiddenError
from headwater.model.errors import UsageError
from headwater.providers import files, formats, naming, periods
from headwater.providers.desk import Desk, Mistakes
from headwater.providers.records import TURNED_DOWN, File, FileDetails, Route, Series, Upload, values_of
from headwater.providers.series import fill_blanks, find_series
from headwater.providers.staging import Staged

CHECKING = "The file has arrived, and is being checked."
ACCEPTED = "The file was accepted, and is being processed."


def checked_details(series: Series, given: FileDetails) -> FileDetails:
    """Tidied and completed from the series, or else a `DetailsError`."""
    mistakes = Mistakes()
    with mistakes.about("name"):
        name = naming.plain_name(given.name)
    with mistakes.about("format"):
        if not (format_ := formats.mime_type_of(given.format) or series.format):
            raise UsageError(f"Give the file's format, since the series {series.key} has none.")
    with mistakes.about("period"):
        start, end = periods.given_span(given, series.frequency)
    comment, period = (
        mistakes.text("comment", given.comment, lines=True),
        mistakes.text("period", given.period),
    )
    mistakes.refuse()
    return replace(
        given, name=name, format=format_, comment=comment, period=period, data_start=start, data_end=end
    )


def expected(desk: Desk, series: Series) -> FileDetails:
    """What the next file is likely to be, from the series and its last file."""
    last = files.last_file(desk, series.key) or FileDetails()
    span = periods.Span(last.data_start, last.data_end)
    start, end = periods.following(span, series.first_data_from, series.frequency, desk.clock())
    return FileDetails(format=series.format or last.format, data_start=start, data_end=end)


def receive(
    desk: Desk, series: Series, staged: Staged, given: FileDetails, route: Route, sender: str
) -> Upload:
    """Keeps and catalogues a file, to be checked; unless the series has it already."""
    details = checked_details(series, given)
    staged.keep(desk)
    with desk.store.catalogue.writing():
        if (last := files.last_file(desk, series.key, details.name)) and _repeats(details, staged, last):
            return Upload(**values_of(last, File), duplicate=True)
        as_of = _as_of(desk, series, details)
        if not (details.data_start or details.data_end):
            usual = expected(desk, series)
            details = replace(details, data_start=usual.data_start, data_end=usual.data_end)
        file = File(
            **values_of(details, FileDetails),
            series=series.key,
            provider=series.provider,
            loaded_on=desk.now(),
            size=staged.size,
            hash=staged.hash,
            route=route,
            sender=sender,
            as_of=as_of,
            message=CHECKING,
        )
        newest = files.selected(
            desk, "series = ? AND name = ? ORDER BY id DESC LIMIT 1", series.key, file.name
        )
        if newest and newest[0].outcome in TURNED_DOWN and newest[0].hash == file.hash:
            # The rules may have changed since, so it is checked again, but it is still one file.
            files.move_on(desk, file := replace(file, id=newest[0].id), newest[0].outcome)
        else:
            file = files.insert(desk, file)
    return Upload(**values_of(file, File))


def accept(desk: Desk, id_: int, *, as_admin: bool) -> None:
    """Takes a held file in spite of its errors, or tries a failed one again."""
    with desk.store.catalogue.writing():
        file = files.find_file(desk, id_)
        if file.outcome not in ("held", "failed"):
            raise UsageError(f"Only a held or failed file can be accepted, and this one is {file.outcome}.")
        if file.needs_admin and not as_admin:
            raise ForbiddenError(
                "This file would change another organisation's data, so an admin must accept it."
            )
        series = find_series(desk, file.series)
        # One that failed before its check was over, or was checked for something else, starts again.
        if file.content is None or (file.dataset, file.flow) != (series.dataset, series.flow):
            files.conclude(desk, [file], "checking", CHECKING)
        else:
            fill_blanks(desk, file)
            files.conclude(desk, [replace(file, accept_errors=file.errors > 0)], "accepted", ACCEPTED)


def _repeats(details: FileDetails, staged: Staged, last: File) -> bool:
    """The same bytes for another period are another arrival."""
    return staged.hash == last.hash and details.data_start in ("", last.data_start)


def _as_of(desk: Desk, series: Series, details: FileDetails) -> str:
    """So that an old file that is sent late does not overrule newer data.

    An undated file counts as of the day that it came, and a dated one that follows it as no older.
    """
    today = desk.folder.today.isoformat()
    own = (details.data_end or details.data_start or today)[:10]
    last = files.last_file(desk, series.key)
    undated = last and last.as_of != (last.data_end or last.data_start)[:10] and own >= last.data_start[:10]
    return min(today, max(own, last.as_of if last and undated else ""))
