"""Publishing a change to one source: its triples, places and issues appear together or not at all."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl
from msgspec.structs import replace

from headwater.datasets import tables
from headwater.harvest import parts, places
from headwater.harvest.check import HELD, LINE, Outcome
from headwater.harvest.parts import DIGEST
from headwater.harvest.sources import owner_of, record_arrival, waiting_for
from headwater.harvest.update import Change, Updated, update
from headwater.model.issues import describe
from headwater.model.progress import Progress
from headwater.model.table import StoredTable
from headwater.store.catalogue import Publication
from headwater.store.graph import Graph, Holding, Source, State
from headwater.store.rows import RowTable, issues_of
from headwater.store.store import Store
from headwater.values.types import type_of

_ISSUE_COLUMNS = {name: type_of(dtype) for name, dtype in tables.ISSUE.items()}
_ISSUES_STORED = StoredTable({name: str(kind) for name, kind in _ISSUE_COLUMNS.items()})
# A row takes about this much beside its geometry.
_PLACE_SIZE = (pl.col("geometry").str.len_bytes().fill_null(0).cast(pl.Int64) + 200).sum()


def held_documents(graph: Graph, name: str) -> pl.DataFrame:
    with graph.reading(lost_is_empty=True) as state:
        own = state.holdings[name].parts if name in state.holdings else ()
        return pl.concat(
            [HELD.to_frame(), *parts.read(graph.generation(state).parts, own, *HELD)], rechunk=True
        )


def replace_source(
    store: Store, source: Source, rules: str, outcome: Outcome, folder: Path, progress: Progress
) -> Source:
    """The caller holds the source's lock. `folder` has the outcome's new parts."""
    change = Change(source.name, outcome.documents[DIGEST], outcome.new_parts, folder)
    graph = Graph(store)
    with graph.changing(waiting_for(progress)) as state:
        updated = update(graph, state, change, progress)
        place_table, issues = (
            RowTable(store, places.TABLE),
            [outcome.issues.with_columns(severity=pl.lit("error"))],
        )
        files, count = [], 0
        for rows in parts.gathered(_places(updated, outcome.documents, source), _PLACE_SIZE):
            files.append(place_table.write(rows, places.COLUMNS))
            issues.append(_geometry_issues(rows))
            count += rows.height
        source = replace(source, places=count)
        holdings = state.holdings | {source.name: Holding(source, rules, updated.parts, tuple(files))}
        found = pl.concat(issues, how="diagonal").sort(LINE).with_columns(resource=pl.lit(source.resource))
        publications = _committed(store, source.name, holdings, updated, place_table, found)
        with store.catalogue.writing():
            store.catalogue.publish(*publications)
            record_arrival(store, source)
        _tidy(store, source.name)
    return source


def remove_source(store: Store, name: str, progress: Progress) -> Source:
    """The caller holds the source's lock."""
    graph = Graph(store)
    with graph.changing(waiting_for(progress)) as state:
        source = state.holding(name).source
        updated = update(graph, state, Change(name, HELD.to_frame()[DIGEST]), progress)
        holdings = {other: holding for other, holding in state.holdings.items() if other != name}
        place_table, no_issues = RowTable(store, places.TABLE), tables.ISSUE.to_frame()
        store.catalogue.publish(*_committed(store, name, holdings, updated, place_table, no_issues))
        _tidy(store, name)
    return source


def _places(updated: Updated, documents: pl.DataFrame, source: Source) -> Iterator[pl.DataFrame]:
    lines = documents.select(DIGEST, LINE)
    for frame in parts.read(updated.generation.parts, updated.parts, DIGEST, "id", "places"):
        listed = frame.rename({"id": "document"}).filter(pl.col("places").is_not_null())
        rows = listed.join(lines, on=DIGEST).sort(LINE).explode("places").unnest("places")
        yield rows.with_columns(source=pl.lit(source.name), resource=pl.lit(source.resource))


def _geometry_issues(rows: pl.DataFrame) -> pl.DataFrame:
    """Warnings, since the shapes do not look inside a geometry and the document is in the graph."""
    faulty = parts.only(rows, pl.col("issue_type").is_not_null())
    meanings = {name: describe(name).meaning for name in faulty["issue_type"].unique()}
    meanings["invalid coordinates"] = (
        "The coordinates do not fit their CRS, by default longitude and latitude."
    )
    return faulty.select(
        LINE,
        "issue_type",
        "value",
        field=pl.lit("gsp:hasGeometry/gsp:asWKT"),
        message=pl.col("issue_type").replace(meanings),
        severity=pl.lit("warning"),
    )


def _committed(
    store: Store,
    name: str,
    holdings: dict[str, Holding],
    updated: Updated,
    place_table: RowTable,
    issues: pl.DataFrame,
) -> list[Publication]:
    issue_table = RowTable(store, issues_of(owner_of(name)))
    issue_files = [issue_table.write(tables.conformed(issues, tables.ISSUE), _ISSUE_COLUMNS)]
    place_files = [file for holding in holdings.values() for file in holding.place_files]
    return [
        issue_table.commit(issue_files, _ISSUES_STORED),
        place_table.commit(place_files, places.STORED),
        Graph(store).publication(State(updated.generation.path.name, holdings, updated.removed_size)),
    ]


def _tidy(store: Store, name: str) -> None:
    for table in (places.TABLE, issues_of(owner_of(name))):
        RowTable(store, table).tidy()
