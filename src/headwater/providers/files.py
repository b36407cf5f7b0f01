"""The catalogue of the files that providers have sent."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

import msgspec

from headwater.access.errors import NotFoundError
from headwater.providers.desk import Desk, as_id, as_json
from headwater.providers.records import PENDING, TAKEN, File, Outcome, Problem, Upload, values_of

_LARGEST_ID = 2**63 - 1


def selected(desk: Desk, condition: str, *values: object) -> list[File]:
    with desk.store.catalogue.reading() as db:
        rows = db.execute(
            f"SELECT id, outcome, details FROM series_file WHERE {condition}", values
        ).fetchall()
    return [
        replace(msgspec.json.decode(text, type=File), id=id_, outcome=outcome) for id_, outcome, text in rows
    ]


def list_files(
    desk: Desk,
    provider: str | None = None,
    series: str | None = None,
    outcomes: Collection[str] = (),
    limit: int = _LARGEST_ID,
    offset: int = 0,
) -> list[File]:
    """The newest first."""
    tests: dict[str, Sequence[object]] = {"id > 0": []}
    if provider is not None:
        tests["series IN (SELECT id FROM series WHERE provider = ?)"] = [as_id(provider)]
    if series is not None:
        tests["series = ?"] = [as_id(series)]
    if outcomes:
        tests[f"outcome IN ({', '.join('?' * len(outcomes))})"] = list(outcomes)
    values = [value for own in tests.values() for value in own]
    return selected(desk, f"{' AND '.join(tests)} ORDER BY id DESC LIMIT ? OFFSET ?", *values, limit, offset)


def find_file(desk: Desk, id_: int) -> Upload:
    with desk.store.catalogue.reading() as db:
        if not 0 < id_ <= _LARGEST_ID or not (found := selected(desk, "id = ?", id_)):
            raise NotFoundError(f"There is no file {id_}.")
        [(problems,)] = db.execute("SELECT problems FROM series_file WHERE id = ?", [id_]).fetchall()
    return Upload(
        **values_of(found[0], File), problems=msgspec.json.decode(problems, type=tuple[Problem, ...])
    )


def last_file(desk: Desk, series: str, name: str | None = None) -> File | None:
    """The latest that has not been turned down, or the latest such of one name."""
    condition = f"series = ? AND outcome IN {('checking', *TAKEN)}" + " AND name = ?" * (name is not None)
    found = selected(desk, f"{condition} ORDER BY id DESC LIMIT 1", series, *([] if name is None else [name]))
    return found[0] if found else None


def insert(desk: Desk, file: File) -> File:
    columns = "series, name, resource, loaded_on, outcome, attempts, details, problems"
    values = [file.series, file.name, file.hash, file.loaded_on, file.outcome, as_json(file)]
    with desk.store.catalogue.writing() as db:
        sql = f"INSERT INTO series_file ({columns}) VALUES (?, ?, ?, ?, ?, 0, ?, '[]') RETURNING id"
        [(id_,)] = db.execute(sql, values).fetchall()
    return replace(file, id=id_)


def move_on(desk: Desk, file: File, was: Outcome, problems: Sequence[Problem] | None = None) -> bool:
    """Saves a file's new state, unless someone else has moved it on from `was` meanwhile."""
    changes = "outcome = ?, attempts = 0, details = ?, problems = coalesce(?, problems)"
    plain = File(**values_of(file, File))
    values = [file.outcome, as_json(plain), None if problems is None else as_json(problems), file.id, was]
    with desk.store.catalogue.writing() as db:
        sql = f"UPDATE series_file SET {changes} WHERE id = ? AND outcome = ? RETURNING id"
        return bool(db.execute(sql, values).fetchall())


def conclude(desk: Desk, files: Iterable[File], outcome: Outcome, message: str, cause: str = "") -> None:
    with desk.store.catalogue.writing():
        for file in files:
            move_on(desk, replace(file, outcome=outcome, message=message, cause=cause), file.outcome)


def count_attempt(desk: Desk, files: Iterable[File], step: int = 1) -> None:
    """Before the work, so that it is known if the work kills its process."""
    with desk.store.catalogue.writing() as db:
        db.executemany(
            "UPDATE series_file SET attempts = attempts + ? WHERE id = ?", [(step, f.id) for f in files]
        )


def count_outcomes(desk: Desk, provider: str | None) -> Counter[str]:
    """Of the latest file of each name, so that one that has been mended no longer counts."""
    own = "" if provider is None else "WHERE series IN (SELECT id FROM series WHERE provider = ?)"
    latest = f"SELECT max(id) FROM series_file {own} GROUP BY series, name"
    sql = f"SELECT outcome, count(*) FROM series_file WHERE id IN ({latest}) GROUP BY outcome"
    with desk.store.catalogue.reading() as db:
        return Counter(dict(db.execute(sql, [] if provider is None else [provider]).fetchall()))


def has_pending(desk: Desk) -> bool:
    return bool(selected(desk, f"outcome IN {PENDING} LIMIT 1"))
