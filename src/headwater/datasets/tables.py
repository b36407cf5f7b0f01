"""The tables of a built dataset as they are stored. This is part of the store's format."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from headwater.model import columns as c
from headwater.model.dataset import Dataset
from headwater.model.issues import describe

_TEXT, _NUMBER = pl.String(), pl.Int64()
_DELTA_TYPES: dict[pl.DataType, Any] = {_TEXT: "string", _NUMBER: "long", pl.Float64(): "double"}


def _schema(text: str, numbers: str = "") -> pl.Schema:
    return pl.Schema(dict.fromkeys(text.split(), _TEXT) | dict.fromkeys(numbers.split(), _NUMBER))


ISSUE = _schema("resource field issue_type severity value message rule", "line_number entry_number entity")
RESOURCE = _schema(
    "resource file organisations endpoints urls start_date end_date status cause "
    "mime_type internal_path internal_mime_type",
    "line_count blank_count skipped_count heading_count filtered_count unknown_count retired_count "
    "entry_count entity_count recency",
)
COLUMN_FIELD = _schema("resource column field")
ORIGIN = _schema("resource field read_as column rules")
RULE = _schema("rule file text", "line")
OLD_ENTITY = pl.Schema(
    dict.fromkeys(("old_entity", "entity", "status"), _NUMBER)
    | _schema("notes entry_date start_date end_date", "line")
)


def entry_schema(dataset: Dataset) -> pl.Schema:
    """One row an entry. Its facts are its cells, so they need no table of their own."""
    numbers = (c.ENTITY, c.LINE, c.ENTRY, c.PRIORITY, c.LOOKUP_LINE, c.MOVED_FROM)
    schema: dict[str, pl.DataType] = dict.fromkeys(numbers, _NUMBER)
    schema |= {c.RESOURCE: _TEXT, c.LOOKUP_RULE: _TEXT}
    for field in dataset.published:
        schema |= {field.name: _TEXT, c.raw(field.name): _TEXT}
        if field.refers:
            schema[c.referent(field.name)] = _NUMBER
    return pl.Schema(schema)


def entity_schema(dataset: Dataset) -> pl.Schema:
    """Values stay in their exact text, and SQL gives them types."""
    schema: dict[str, pl.DataType] = {c.ENTITY: _NUMBER}
    schema |= {field.name: _TEXT for field in dataset.published}
    schema |= {c.ORGANISATION_ENTITY: _NUMBER, c.QUALITY: _TEXT}
    return pl.Schema(schema | dict.fromkeys(c.BOX if dataset.shapes else (), pl.Float64()))


def delta_columns(schema: pl.Schema) -> dict[str, Any]:
    return {name: _DELTA_TYPES[dtype] for name, dtype in schema.items()}


def conformed(frame: pl.DataFrame, schema: pl.Schema) -> pl.DataFrame:
    """With exactly the schema's columns, null where the frame lacks one."""
    filled = frame.with_columns(
        pl.lit(None, dtype).alias(name) for name, dtype in schema.items() if name not in frame
    )
    return filled.select(schema.names()).cast(schema)


def of_rows(rows: Sequence[Sequence[object]], schema: pl.Schema) -> pl.DataFrame:
    return pl.DataFrame(rows, schema, orient="row")


def stored_issues(issues: pl.DataFrame) -> pl.DataFrame:
    """From a batch's issues, once they have `@resource` and `@entity`."""
    kinds = [(name, *describe(name)) for name in issues["issue_type"].unique()]
    issues = issues.join(
        of_rows(kinds, _schema("issue_type severity message")), on="issue_type", maintain_order="left"
    )
    if issues["detail"].null_count() < issues.height:
        issues = issues.with_columns(
            message=pl.coalesce(pl.format("{} ({})", "message", "detail"), "message")
        )
    names = {c.RESOURCE: "resource", c.LINE: "line_number", c.ENTRY: "entry_number", c.ENTITY: "entity"}
    return conformed(issues.rename(names, strict=False), ISSUE)


def count_issues(issues: pl.DataFrame) -> dict[str, int]:
    return dict(issues["issue_type"].value_counts().iter_rows())
