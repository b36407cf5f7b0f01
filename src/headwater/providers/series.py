"""The series: each is a source with an `upload:` endpoint."""

from dataclasses import replace
from typing import Any, get_args

import msgspec

from headwater.access.errors import NotFoundError
from headwater.flows import library
from headwater.model.errors import UsageError, suggest
from headwater.model.masking import masked
from headwater.providers import formats, naming, periods
from headwater.providers.desk import Desk, Mistakes, as_id, as_json, folded
from headwater.providers.records import (
    TAKEN,
    ConventionKind,
    File,
    Frequency,
    Series,
    SeriesDetails,
    values_of,
)
from headwater.providers.register import find_provider

CONVENTION_KINDS: tuple[ConventionKind, ...] = get_args(ConventionKind)
_WITH_UPLOADS = f"""
    SELECT s.details, min(f.loaded_on), max(f.loaded_on), count(f.id)
    FROM series AS s LEFT JOIN series_file AS f ON f.series = s.id AND f.outcome IN {TAKEN}
    {{}} GROUP BY s.id ORDER BY s.provider, s.folded_name"""


def all_series(desk: Desk, provider: str | None = None) -> list[Series]:
    return (
        _selected(desk, "") if provider is None else _selected(desk, "WHERE s.provider = ?", as_id(provider))
    )


def find_series(desk: Desk, key: str) -> Series:
    if not (found := _selected(desk, "WHERE s.id = ?", as_id(key))):
        raise NotFoundError(f"There is no series '{key[:80]}'.")
    return found[0]


def add_series(desk: Desk, provider: str, details: SeriesDetails) -> Series:
    with desk.store.catalogue.writing() as db:
        provider = find_provider(desk, provider).id
        details = checked_series(desk, details, provider)
        key = desk.new_id(details.name)
        series = Series(**values_of(details, SeriesDetails), key=key, provider=provider, created=desk.now())
        db.execute(
            "INSERT INTO series VALUES (?, ?, ?, ?)", [key, provider, folded(series.name), as_json(series)]
        )
        return find_series(desk, key)


def save_series(desk: Desk, series: Series) -> None:
    with desk.store.catalogue.writing() as db:
        values = [folded(series.name), as_json(series), series.key]
        db.execute("UPDATE series SET folded_name = ?, details = ? WHERE id = ?", values)


def checked_series(
    desk: Desk, given: SeriesDetails, provider: str, old: Series | None = None
) -> SeriesDetails:
    """Tidied, or else a `DetailsError`."""
    mistakes = Mistakes()
    tidy: dict[str, Any] = {
        name: mistakes.text(name, getattr(given, name), lines=name in ("comment", "attribution"))
        for name, value in values_of(given, SeriesDetails).items()
        if isinstance(value, str)
    }
    name = mistakes.text("name", given.name, needed="Give the series a name.")
    same = "WHERE s.provider = ? AND s.folded_name = ? AND s.id <> ?"
    if "name" not in mistakes and _selected(desk, same, provider, folded(name), old.key if old else ""):
        mistakes["name"] = f"This provider already has a series named {name}. Use another name."
    with mistakes.about("format"):
        tidy["format"] = formats.mime_type_of(given.format)
    with mistakes.about("first_data_from"):
        tidy["first_data_from"] = periods.tidied(given.first_data_from)
    details = replace(given, **tidy)
    if (every := details.frequency) and not (
        0 < every.quantity <= periods.MOST_UNITS and every.unit in periods.UNITS
    ):
        units = ", ".join(f"{unit}s" for unit in periods.UNITS)
        mistakes["frequency"] = f"Give the frequency as 1 to {periods.MOST_UNITS:,} of: {units}."
    if details.naming_kind not in CONVENTION_KINDS:
        mistakes["naming_kind"] = f"Use one of these kinds of convention: {', '.join(CONVENTION_KINDS)}."
    with mistakes.about("naming_convention"):
        naming.follows("", details)
    if not old or _feed_of(old) != _feed_of(details):
        _check_feed(desk, details, mistakes)
    mistakes.refuse()
    return details


def fill_blanks(desk: Desk, file: File) -> None:
    """From a series' first accepted file, before it is recorded as that."""
    if (series := find_series(desk, file.series)).files:
        return
    content, span = file.content, periods.Span(file.data_start, file.data_end)
    filled = replace(
        series,
        format=series.format or file.format,
        first_data_from=series.first_data_from or file.data_start or (content.first_date if content else ""),
        frequency=series.frequency or periods.frequency_of(span),
    )
    if not series.naming_convention and (stem := naming.stem_of(file.name)):
        named = replace(filled, naming_convention=stem, naming_kind="starts with")
        # A guess must not make it doubtful which series a name belongs to.
        others = [other for other in all_series(desk, series.provider) if other.naming_convention]
        if not any(
            naming.follows(file.name, o) or naming.follows(o.naming_convention, named) for o in others
        ):
            filled = named
    save_series(desk, filled)


def _feed_of(series: SeriesDetails) -> tuple[object, ...]:
    return series.dataset, series.flow, series.parameters, series.licence


def _check_feed(desk: Desk, series: SeriesDetails, mistakes: Mistakes) -> None:
    if series.dataset and series.flow:
        mistakes["flow"] = "A series feeds a dataset or a flow, not both."
    if series.dataset:
        with mistakes.about("dataset"):
            desk.folder.dataset(series.dataset)
    flows = library.paths_of(desk.folder.root, "flows")
    if series.flow and series.flow not in flows:
        mistakes["flow"] = f"There is no flow '{series.flow}'. {suggest(series.flow, flows)}"
    with mistakes.about("parameters"):
        if series.parameters and not series.flow:
            raise UsageError("Parameters are for a flow, and this series feeds none.")
        if any(masked(value) != value for value in series.parameters.values()):
            raise UsageError("A parameter holds a secret. Name a connection in its place.")
    licences = desk.folder.specification.wording("licence")
    if series.licence and licences and series.licence not in licences:
        mistakes["licence"] = f"There is no licence '{series.licence}'. {suggest(series.licence, licences)}"


def _selected(desk: Desk, condition: str, *values: str) -> list[Series]:
    with desk.store.catalogue.reading() as db:
        rows = db.execute(_WITH_UPLOADS.format(condition), values).fetchall()
    found, now = [], desk.now()
    for text, first, last, count in rows:
        saved, due = msgspec.json.decode(text), ""
        if saved["frequency"]:
            since = periods.moment_of(last or saved["first_data_from"] or saved["created"])
            due = periods.later(since, Frequency(**saved["frequency"])).isoformat()
        uploads = {"first_upload": first or "", "last_upload": last or "", "files": count}
        found.append(msgspec.convert(saved | uploads | {"due": due, "overdue": "" < due < now}, Series))
    return found
