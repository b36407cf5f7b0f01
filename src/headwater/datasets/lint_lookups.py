"""Finds the mistakes in lookup.csv, on whole columns."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from headwater.datasets.lookups import index_lookups, key_of
from headwater.model.columns import ENTITY, ENTRY, LOOKUP_LINE
from headwater.model.dataset import Dataset
from headwater.model.errors import ConfigError, Place
from headwater.store.folder import folder_at
from headwater.workspace.findings import Findings
from headwater.workspace.lint_collection import Hashes, Known
from headwater.workspace.table import Row, Table

_END = "@end"


def lint_lookups(
    table: Table,
    datasets: Sequence[Dataset],
    redirects: Mapping[int, int | None],
    hashes: Hashes,
    known: Known,
    findings: Findings,
) -> None:
    """`datasets` are those that share the table."""
    first = datasets[0]
    with TemporaryDirectory(prefix="headwater-") as scratch:
        folder = folder_at(Path(scratch))
        try:
            # A row with no prefix has that of whichever dataset is being built.
            index = index_lookups(table, "" if datasets[1:] else first.prefix, first.profile, folder, "index")
        except ConfigError as mistake:
            list(table.each(_whole_numbers, findings.of("bad table")))
            findings.of("bad table")(mistake)
            return
        if not index.files:
            return
        rows = folder.scan(index.files).collect()
    ends = rows[ENTITY].replace(redirects) if redirects else rows[ENTITY]
    rows = rows.with_columns(ends.alias(_END))
    _collisions(rows, table.name, findings)
    _strays(rows.drop_nulls(_END), table.name, datasets, findings)
    _unknown_scopes(rows, table, hashes, findings)
    if curies := [key_of(curie, first.profile) for curie in known.directory.curies.values()]:
        unknown = rows.filter(~pl.col("organisation").is_in(["", *curies]))
        for row in _as_written(table, unknown.unique("organisation", keep="first")[LOOKUP_LINE]):
            findings.unknown_organisation(row["organisation"], row.place)


def _whole_numbers(row: Row) -> list[int]:
    return [row.integer(column) for column in ("entity", "entry-number") if row["entity"] and row[column]]


def _as_written(table: Table, lines: pl.Series) -> list[Row]:
    """The rows on these lines, of which the index has only the keys."""
    wanted = set(lines)
    return [row for row in table.rows(lambda _: None) if row.line in wanted] if wanted else []


def _collisions(rows: pl.DataFrame, file: str, findings: Findings) -> None:
    """A row that a later one hides. It does no harm if its entity is retired, or moved to the same."""
    by_entry = pl.col(ENTRY).is_not_null()
    keyed = rows.filter(by_entry | (pl.col("reference") != "")).with_columns(
        pl.when(~by_entry).then(pl.col("organisation", "reference", "folded"))
    )

    def hidden(candidates: pl.DataFrame, column: str) -> list[tuple[int, str | None, int, int, str, int]]:
        shown = pl.col(LOOKUP_LINE, "reference", ENTITY)
        last = pl.col(LOOKUP_LINE, "reference", ENTITY, _END).last()
        paired = candidates.with_columns(
            last.over("scope", "prefix", "organisation", ENTRY, column).name.prefix("last")
        )
        differing = paired.drop_nulls(_END).filter(pl.col(_END).ne_missing(pl.col(f"last{_END}")))
        return differing.select(shown, f"last{LOOKUP_LINE}", "lastreference", f"last{ENTITY}").rows()

    for line, reference, entity, last_line, _, winner in hidden(keyed, "reference"):
        what = "this entry" if reference is None else f"'{reference}'"
        problem = f"{what} is {entity} here, but {winner} on line {last_line}, which wins"
        remedy = "Delete one row, or move one entity to the other in old-entity.csv."
        findings.add("colliding lookups", Place(file, line), problem, remedy)
    standing = keyed.unique(
        ["scope", "prefix", "organisation", ENTRY, "reference"], keep="last", maintain_order=True
    )
    for line, reference, entity, last_line, other, winner in hidden(standing, "folded"):
        problem = f"'{reference}' is {entity}, but '{other}' on line {last_line} is {winner}"
        remedy = "Each keeps its entity, and any third spelling takes the later. If they are one, merge them."
        findings.add("similar lookups", Place(file, line), problem, remedy)


def _strays(rows: pl.DataFrame, file: str, datasets: Sequence[Dataset], findings: Findings) -> None:
    by_prefix: dict[str, list[Dataset]] = {}
    for dataset in datasets:
        by_prefix.setdefault(key_of(dataset.prefix, dataset.profile), []).append(dataset)
    for prefix, sharing in by_prefix.items():
        ranges = [dataset.entities for dataset in sharing if dataset.entities]
        if len(ranges) < len(sharing):
            continue
        inside = pl.any_horizontal(pl.col(_END).is_between(*limits) for limits in ranges)
        allowed = " or ".join(f"{least} to {most}" for least, most in ranges)
        for line, entity in rows.filter(~inside, prefix=prefix).select(LOOKUP_LINE, _END).iter_rows():
            problem = f"{entity} is outside the range of {sharing[0].name}, {allowed}"
            findings.add(
                "entity out of range", Place(file, line), problem, "Renumber it, or widen the range."
            )


def _unknown_scopes(rows: pl.DataFrame, table: Table, hashes: Hashes, findings: Findings) -> None:
    """Once for each hash, since a file may have thousands of rows."""
    unknown = rows.filter(~pl.col("scope").is_in(["", *hashes.endpoint, *hashes.resource]))
    for row in _as_written(table, unknown.unique("scope", keep="first")[LOOKUP_LINE]):
        hashes.check_scope(row, findings)
