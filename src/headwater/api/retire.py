"""Ends endpoints and sources, and takes resources and entities out of their datasets."""

from collections.abc import Callable, Iterator, Sequence
from collections.abc import Collection as Names
from typing import Literal, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from headwater.api.context import Context
from headwater.model.errors import UsageError, suggest
from headwater.model.masking import masked
from headwater.store.store import EDITS
from headwater.workspace.collection import Collection, is_gone
from headwater.workspace.collections import chosen_collections
from headwater.workspace.folder import WorkspaceFolder
from headwater.workspace.rule_tables import OLD_ENTITY_HEADER
from headwater.workspace.table import Row, Table

Kind = Literal["endpoint", "source", "resource", "entity"]

_SHORTEST_PREFIX = 4
_HEADERS = {
    "resource": ("old-resource", "status", "resource", "notes"),
    "entity": OLD_ENTITY_HEADER,
}


class Edit(Struct, frozen=True):
    kind: Kind
    name: str
    # Its URL, or whose it is.
    about: str
    file: str
    # None for a new row.
    line: int | None
    cells: dict[str, str]


class Retirement(Struct, frozen=True):
    # Empty if all were retired already.
    edits: tuple[Edit, ...]
    written: bool = False


class _Step(NamedTuple):
    table: Table
    edit: Edit


def retire(
    context: Context, kind: Kind, names: Sequence[str | int], note: str, confirm: Callable[[Retirement], bool]
) -> Retirement:
    kinds = ("endpoint", "source", *_HEADERS)
    if kind not in kinds:
        raise UsageError(f"A '{kind}' cannot be retired. {suggest(kind, kinds)}")
    if not names:
        raise UsageError(f"Name the {kind} to retire.")
    wanted = [str(name).strip() for name in names]
    preview = Retirement(tuple(step.edit for step in _steps(context, kind, wanted, note)))
    if not confirm(preview) or not preview.edits:
        return preview
    with context.store.locked(EDITS):
        # The tables may have changed while the question waited.
        afresh = context._replace(folder=WorkspaceFolder(context.folder.root, context.folder.today))
        steps = _steps(afresh, kind, wanted, note)
        if not _subjects([step.edit for step in steps]) <= _subjects(preview.edits):
            raise UsageError("The tables have changed since the preview, and nothing was written. Try again.")
        for table in {step.table.name: step.table for step in steps}.values():
            edits = [step.edit for step in steps if step.edit.file == table.name]
            table.update({edit.line: edit.cells for edit in edits if edit.line})
            if added := [edit.cells for edit in edits if not edit.line]:
                table.append(_HEADERS[kind], added)
    return Retirement(tuple(step.edit for step in steps), written=bool(steps))


def _subjects(edits: Sequence[Edit]) -> set[tuple[str, str]]:
    return {(edit.file, edit.name) for edit in edits}


def _steps(context: Context, kind: Kind, names: Sequence[str], note: str) -> list[_Step]:
    collections, today = chosen_collections(context.folder), context.folder.today.isoformat()
    if kind == "entity":
        steps = list(_entities(context, names))
    else:
        known = {collection: _hashes(collection, kind) for collection in collections}
        meant = {found for name in names for found in _meant(name, kind, known)}
        steps = [
            step
            for collection, own in known.items()
            for step in (
                _resources(collection, sorted(meant & own.keys()))
                if kind == "resource"
                else _endings(collection, kind, meant, today)
            )
        ]
    return [_Step(table, _fitted(edit, table, note)) for table, edit in steps]


def _fitted(edit: Edit, table: Table, note: str) -> Edit:
    """With the note if the table has room for it. A missing column is found before anything is written."""
    layout = table.layout()
    cells = edit.cells | ({"notes": note} if note else {})
    if layout:
        optional = {"notes", "entry-date"} - layout.columns.keys()
        cells = {column: value for column, value in cells.items() if column not in optional}
        table.check_columns(layout, cells)
    return replace(edit, cells=cells)


def _hashes(collection: Collection, kind: Kind) -> dict[str, set[str]]:
    """Each endpoint, source or resource, with its endpoints."""
    if kind == "resource":
        return {resource.hash: set(resource.endpoints) for resource in collection.resources}
    known: dict[str, set[str]] = {}
    for row in collection.table(kind):
        known.setdefault(row[kind].lower() or row["endpoint"].lower(), set()).add(row["endpoint"].lower())
    return known


def _meant(name: str, kind: Kind, known: dict[Collection, dict[str, set[str]]]) -> set[str]:
    """A hash or a unique prefix of one names one thing. A URL names all that its endpoint has."""
    at_url = {e for collection in known for e, url in collection.urls.items() if name and url == name}
    if found := {key for own in known.values() for key, endpoints in own.items() if endpoints & at_url}:
        return found
    every = {key for own in known.values() for key in own if name}
    found = {key for key in every if key.lower() == name.lower()}
    if not found and len(name) >= _SHORTEST_PREFIX:
        found = {key for key in every if key.lower().startswith(name.lower())}
    if not found:
        remedy = f"Give its URL, or the first {_SHORTEST_PREFIX} or more characters of its hash."
        raise UsageError(f"There is no {kind} '{masked(name)}'. {remedy}")
    if len(found) > 1:
        some = ", ".join(key[: len(name) + 12] for key in sorted(found)[:5])
        raise UsageError(f"'{name}' starts {len(found)} {kind}s ({some}). Give more of the hash.")
    return found


def _endings(collection: Collection, kind: Kind, meant: Names[str], today: str) -> Iterator[_Step]:
    def unended(table: str) -> list[Row]:
        return [row for row in collection.table(table) if not "" < row["end-date"][:10] <= today]

    def is_meant(row: Row) -> bool:
        return (row[kind].lower() or row["endpoint"].lower()) in meant

    sources = unended("source")
    endpoints = set(meant)
    if kind == "source":
        # Sources that have ended count too, so that a run that was cut short is finished by the next.
        endpoints = {row["endpoint"].lower() for row in collection.table("source") if is_meant(row)}
        endpoints -= {row["endpoint"].lower() for row in sources if not is_meant(row)}
    ending: dict[Kind, list[Row]] = {
        "endpoint": [row for row in unended("endpoint") if row["endpoint"].lower() in endpoints],
        "source": list(filter(is_meant, sources)),
    }
    for table, rows in ending.items():
        for row in rows:
            about = f"{row['organisation']} {masked(collection.urls.get(row['endpoint'].lower(), ''))}"
            edit = Edit(table, row[table], about.strip(), row.file, row.line, {"end-date": today})
            yield _Step(collection.table(table), edit)


def _resources(collection: Collection, names: Sequence[str]) -> Iterator[_Step]:
    table = collection.table("old-resource")
    listed = {row["old-resource"]: row for row in table}
    resources = {resource.hash: resource for resource in collection.resources}
    for name in names:
        about = f"{';'.join(resources[name].organisations)} {resources[name].start_date}".strip()
        yield from _gone(table, "resource", name, about, listed.get(name), {})


def _entities(context: Context, names: Sequence[str]) -> Iterator[_Step]:
    from headwater.datasets.homes import homes_of, old_entity_table

    dated = {"entry-date": context.folder.today.isoformat()}
    for collection, entities in homes_of(context.folder, context.store, names).items():
        table = old_entity_table(context.folder, collection)
        listed = {row.integer("old-entity"): row for row in table}
        for entity, about in entities.items():
            yield from _gone(table, "entity", str(entity), about, listed.get(entity), dated)


def _gone(
    table: Table, kind: Kind, name: str, about: str, row: Row | None, more: dict[str, str]
) -> Iterator[_Step]:
    """A new 410 row, or a 301 row made into one."""
    if row is None:
        cells = {f"old-{kind}": name, "status": "410"} | more
        yield _Step(table, Edit(kind, name, about, table.name, None, cells))
    elif not is_gone(row):
        about = f"{about} (now moved to {row[kind]})".strip()
        yield _Step(table, Edit(kind, name, about, table.name, row.line, {"status": "410", kind: ""} | more))
