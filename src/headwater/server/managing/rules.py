"""Editing rule tables and declarations, by the row or as text. Every edit goes to the collection's draft."""

from contextlib import suppress
from itertools import chain
from typing import Annotated, Any, NamedTuple

from fastapi import APIRouter, Form, HTTPException, Query, Response
from pydantic import BaseModel, Field

from headwater.access.errors import NotFoundError
from headwater.api.managing.drafts import ConflictError, version_of
from headwater.api.managing.editing import Editor, MistakesError
from headwater.model.errors import ConfigError, UsageError
from headwater.server.managing.drafts import conflicts_as_409, draft_of
from headwater.server.managing.manager import Manager, Managing, PageNumber, Posted, page_of
from headwater.server.managing.progress import Json
from headwater.server.subject import allow
from headwater.server.wording import segment
from headwater.workspace.rule_tables import SCOPE, TABLES
from headwater.workspace.sheet import Record, Sheet

api = APIRouter(prefix="/api/rules/{collection}/{file}", tags=["managing"])
pages = APIRouter(prefix="/rules")

_SIZE = 50
_LONGEST_TEXT = 256 * 1024
_SAVED = "Saved to the draft. No build uses it until it is published."


class Text(BaseModel):
    text: str = Field(max_length=_LONGEST_TEXT)
    version: str = Field(description="Of the file, as it was read.")


class RowChange(BaseModel):
    cells: dict[str, str] | None = Field(description="Those to set, by column. Null deletes the row.")
    line: int | None = Field(default=None, ge=1, description="Leave it out to add a row.")
    version: str = Field("", description="Of the row on that line, as it was read.")


class Opened(NamedTuple):
    content: bytes
    sheet: Sheet
    records: list[Record]
    mistakes: list[ConfigError]


def _files(manager: Manager, collection: str) -> dict[str, str]:
    """Each file that may be edited, by its name, with its path."""
    declared = manager.visit.folder.declared
    names = [declared[name].name for name in manager.datasets_of(collection) if name in declared]
    tables = {f"{table}.csv": f"pipeline/{collection}/{table}.csv" for table in TABLES}
    return {name: f"datasets/{name}" for name in names} | tables


def _editor(manager: Manager, collection: str, file: str) -> Editor:
    if not (path := _files(manager, collection).get(file)):
        raise NotFoundError(f"{collection} has no file '{file}' that can be edited here.")
    return Editor(draft_of(manager, collection), manager.datasets_of(collection), path)


def _opened(manager: Manager, editor: Editor) -> Opened:
    def read(_: object) -> Opened:
        sheet = editor.sheet(content := editor.draft.read(editor.file))
        return Opened(content, sheet, list(sheet.records()) if editor.table else [], editor.mistakes(content))

    patterns = f"pipeline/*/{editor.table}.csv", "datasets/*", ".headwater/drafts/*/*"
    return manager.known.get(editor.file, read, *patterns)


def _address(collection: str, file: str) -> str:
    return f"/rules/{segment(collection)}/{segment(file)}"


def _ordered(editor: Editor, sheet: Sheet) -> tuple[list[str], list[str]]:
    """The columns that do something, with the rule's own before its scope; and those that are notes."""
    columns, usual = [name for name in sheet.layout.columns if name], TABLES[editor.table].header
    notes = [name for name in columns if name not in (*usual, *SCOPE) or name.endswith("-date")]
    return sorted((name for name in columns if name not in notes), key=SCOPE.__contains__), notes


def _said(error: UsageError, *, lines: bool) -> str:
    if not isinstance(error, MistakesError):
        return str(error)
    return "\n".join(
        f"Line {own.place.line}: {own.problem}. {own.remedy}"
        if lines and own.place.line
        else f"{own.problem[0].upper()}{own.problem[1:]}. {own.remedy}"
        for own in error.mistakes[:20]
    )


@api.get("", summary="A rule table or a declaration as the draft has it, with its mistakes")
@allow("analyst")
def show_file(manager: Managing, collection: str, file: str, page: PageNumber = 1) -> Json:
    """Rows come 1,000 to a page. `text` is null for a file that is too large to be replaced as text."""
    content, sheet, records, mistakes = _opened(manager, _editor(manager, collection, file))
    return {
        "version": version_of(content),
        "text": sheet.text if len(content) <= _LONGEST_TEXT else None,
        "total": len(records),
        "rows": [
            {"line": own.line, "version": own.version, "cells": sheet.named(own)}
            for own in page_of(records, page, 1000)
        ],
        "mistakes": [
            {"line": own.place.line, "problem": own.problem, "remedy": own.remedy} for own in mistakes
        ],
    }


@api.put("", status_code=204, summary="Replace a file's text in the draft")
@allow("analyst")
def put_text(manager: Managing, collection: str, file: str, asked: Text) -> None:
    with conflicts_as_409():
        _editor(manager, collection, file).set_text(manager.visit.caller.name, asked.text, asked.version)


@api.post("/rows", status_code=204, summary="Add, change or delete one row in the draft")
@allow("analyst")
def post_row(manager: Managing, collection: str, file: str, asked: RowChange) -> None:
    with conflicts_as_409():
        _table(manager, collection, file).set_row(
            manager.visit.caller.name, asked.cells, asked.line, asked.version
        )


def _table(manager: Manager, collection: str, file: str) -> Editor:
    if not (editor := _editor(manager, collection, file)).table:
        raise NotFoundError(f"{file} has no rows.")
    return editor


@pages.get("")
@allow("analyst")
def collections_page(manager: Managing) -> Response:
    return manager.page(
        "collections", drafts={name: draft_of(manager, name).files for name in manager.collections}
    )


@pages.get("/{collection}")
@allow("analyst")
def collection_page(manager: Managing, collection: str) -> Response:
    files, draft = _files(manager, collection), draft_of(manager, collection)
    lines = {name: max(draft.read(path).strip().count(b"\n"), 0) for name, path in files.items()}
    return manager.page(
        "collection", collection=collection, draft=draft, files=files, lines=lines, tables=TABLES
    )


def _page(manager: Manager, template: str, editor: Editor, status: int = 200, **more: Any) -> Response:
    collection, file = editor.draft.collection, editor.file.rpartition("/")[2]
    shared = {
        "collection": collection,
        "file": file,
        "here": _address(collection, file),
        "draft": editor.draft,
    }
    return manager.page(template, status, about=TABLES.get(editor.table), **shared, **more)


@pages.get("/{collection}/{file}")
@allow("analyst")
def table_page(manager: Managing, collection: str, file: str, q: str = "", page: PageNumber = 1) -> Response:
    if not (editor := _editor(manager, collection, file)).table:
        return text_page(manager, collection, file)
    content, sheet, records, mistakes = _opened(manager, editor)
    wanted = q.strip().lower()
    found = [own for own in records if wanted in "\t".join(own.cells).lower()] if wanted else records
    rows = [(own, sheet.named(own)) for own in page_of(found, page, _SIZE)]
    edited = editor.draft.edit_of(editor.file)
    old = set(editor.sheet(edited.before).lines if edited else sheet.lines)
    return _page(
        manager,
        "table",
        editor,
        rows=rows,
        columns=[name for name in chain(*_ordered(editor, sheet)) if any(cells[name] for _, cells in rows)],
        drafted={own.line for own, _ in rows if sheet.lines[own.line - 1] not in old},
        mistakes=mistakes,
        paging=(page, _SIZE, len(found)),
        is_empty=not records,
        is_small=len(content) <= _LONGEST_TEXT,
    )


def _row_page(manager: Manager, editor: Editor, line: int | None, status: int = 200, **more: Any) -> Response:
    _, sheet, records, _ = _opened(manager, editor)
    record = next((own for own in records if own.line == line), None)
    if line and not record and status == 200:
        raise NotFoundError(f"No row starts on line {line:,}.")
    fields: set[str] = set()
    for name in editor.datasets:
        with suppress(ConfigError):
            fields |= manager.visit.folder.dataset(name).fields.keys()
    choices = {"field": sorted(fields), "dataset": editor.datasets}
    cells = sheet.named(record or Record(0, 0, ()))
    first, rest = _ordered(editor, sheet)
    more |= {"record": record, "cells": cells, "choices": choices, "first": first, "rest": rest}
    return _page(manager, "row", editor, status, **more)


@pages.get("/{collection}/{file}/row")
@allow("analyst")
def row_page(manager: Managing, collection: str, file: str, line: int | None = None) -> Response:
    return _row_page(manager, _table(manager, collection, file), line)


@pages.post("/{collection}/{file}/row")
@allow("analyst")
def save_row(
    manager: Managing,
    collection: str,
    file: str,
    form: Posted,
    line: Annotated[int | None, Query(ge=1)] = None,
) -> Response:
    editor = _table(manager, collection, file)
    cells = {name.removeprefix("cell-"): cell for name, cell in form.items() if name.startswith("cell-")}
    try:
        editor.set_row(
            manager.visit.caller.name, None if "delete" in form else cells, line, form.get("version", "")
        )
    except UsageError as error:
        status = 409 if isinstance(error, ConflictError) else 400
        return _row_page(manager, editor, line, status, values=form, errors={"": _said(error, lines=False)})
    records = _opened(manager, editor).records
    place = sum(own.line <= line for own in records) if line else len(records)
    return manager.visit.redirect(
        f"{_address(collection, file)}?page={max(place - 1, 0) // _SIZE + 1}", _SAVED
    )


def _text_page(manager: Manager, editor: Editor, status: int = 200, **more: Any) -> Response:
    content, sheet, _, mistakes = _opened(manager, editor)
    if len(content) > _LONGEST_TEXT:
        raise HTTPException(413, "This file is too long to edit as text. Edit it by the row.")
    values = {
        "text": sheet.text,
        "version": version_of(content),
        "mistakes": mistakes,
        "conflict": status == 409,
    }
    return _page(manager, "text", editor, status, **values, **more)


@pages.get("/{collection}/{file}/text")
@allow("analyst")
def text_page(manager: Managing, collection: str, file: str) -> Response:
    return _text_page(manager, _editor(manager, collection, file))


@pages.post("/{collection}/{file}/text")
@allow("analyst")
def save_text(manager: Managing, collection: str, file: str, asked: Annotated[Text, Form()]) -> Response:
    editor = _editor(manager, collection, file)
    try:
        editor.set_text(manager.visit.caller.name, asked.text, asked.version)
    except UsageError as error:
        status = 409 if isinstance(error, ConflictError) else 400
        errors = {"text": _said(error, lines=True)}
        return _text_page(manager, editor, status, values={"text": asked.text}, errors=errors)
    return manager.visit.redirect(_address(collection, file), _SAVED)
