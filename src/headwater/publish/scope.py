"""Which rows a caller may read. SQL, the API and the pages all get their rows through this."""

from collections.abc import Collection
from typing import NamedTuple

import msgspec
import polars as pl

from headwater.model import columns as c
from headwater.model.built import Built
from headwater.store.catalogue import Publication
from headwater.store.inbox import OntologyTable
from headwater.store.rows import RowTable
from headwater.store.store import Store

# What a dataset's `resource` table says of paths and addresses.
_PRIVATE = ("urls", "endpoints", "cause", "internal_path")
_ASKED_AT_ONCE = 500


class Scope(NamedTuple):
    # The datasets and tables that are seen whole, by their names in the catalogue. None is the whole
    # workspace, with its runs, rules, rejected rows, paths and addresses.
    tables: frozenset[str] | None
    # The caller's own files. The rows that came from them are seen in any dataset.
    resources: frozenset[str] = frozenset()
    # How the names of its uploads start. A flow may add to a file what is not the sender's to see, so
    # having the same bytes is not enough to see a table's rows.
    uploads: tuple[str, ...] = ()
    # Whether an ontology's documents, and the devices that sent them, are seen beside its rows.
    documents: bool = False
    # Those of which some is seen, if the caller has worked that out already.
    shown: frozenset[str] | None = None

    @property
    def unlimited(self) -> bool:
        return self.tables is None

    def whole(self, name: str) -> bool:
        return self.tables is None or name in self.tables

    def shows(self, store: Store, publication: Publication) -> bool:
        """Whether the caller may know that it exists."""
        if self.whole(publication.name):
            return True
        if self.shown is not None:
            return publication.name in self.shown
        has_files = {"dataset": self.resources, "table": self.uploads}.get(publication.kind)
        if not has_files or publication.name.startswith("_"):
            return False
        if publication.kind == "dataset":
            own = self.stored(store, publication, "resource")
        else:
            own = self.rows(store, opened(store, publication))
        return bool(own.head(1).collect().height)

    def rows(self, store: Store, table: RowTable) -> pl.LazyFrame:
        """As much of a table as may be seen."""
        rows = table.scan()
        if isinstance(table, OntologyTable) and table.waiting:
            rows = pl.concat([rows, table.inbox().lazy()], how="diagonal")
        if self.whole(table.name):
            return rows
        return rows.filter(came_from(store, table, self.resources, self.uploads))

    def stored(self, store: Store, dataset: Publication, table: str) -> pl.LazyFrame:
        """As much of one of a dataset's stored tables as may be seen."""
        rows, whole = store.scan(dataset, table), self.whole(dataset.name)
        if self.unlimited:
            return rows
        if table == "entity":
            return rows if whole else self._own_entities(store, dataset)
        if table in ("rule", "old_entity"):
            return rows if whole or table == "rule" else rows.clear()
        if table == "resource":
            rows = rows.with_columns(*(pl.lit(None, pl.String).alias(n) for n in _PRIVATE), file="resource")
        # An issue without an entity quotes a row that was never published.
        published = pl.col("entity").is_not_null() if table == "issue" else pl.lit(True)
        own = _among(c.RESOURCE if table == "entry" else "resource", self.resources)
        return rows.filter(own | published if whole else own)

    def _own_entities(self, store: Store, dataset: Publication) -> pl.LazyFrame:
        """An entity that others' files also speak of is shown as the caller's own latest entry has it."""
        entities, entries = store.scan(dataset, "entity"), store.scan(dataset, "entry")
        is_own = _among(c.RESOURCE, self.resources)
        own, others = entries.filter(is_own), entries.filter(~is_own)
        alone = entities.join(own, on=c.ENTITY, how="semi").join(others, on=c.ENTITY, how="anti")
        recency = store.scan(dataset, "resource").select(pl.col("resource").alias(c.RESOURCE), "recency")
        built = msgspec.json.decode(dataset.details, type=Built)
        shared = (
            own.join(others, on=c.ENTITY, how="semi")
            .join(recency, on=c.RESOURCE)
            .sort(pl.col("entry-date").fill_null(""), "recency", c.LINE)
            .unique(c.ENTITY, keep="last")
            .select(c.ENTITY, *(pl.col(field.name).replace("", None) for field in built.fields))
            .collect()
        )
        if built.shapes and shared.height:
            from headwater.values.geometry import bounds

            boxes = bounds(shared.select(pl.coalesce(built.shapes)).to_series())
            shared = shared.hstack(pl.DataFrame(boxes, list(c.BOX), orient="row", nan_to_null=True))
        return pl.concat([alone, shared.lazy()], how="diagonal").sort(c.ENTITY)


EVERYTHING = Scope(None, documents=True)


def opened(store: Store, table: Publication) -> RowTable:
    """With its inbox, if it is an ontology's."""
    return OntologyTable.find(store, table.name) or RowTable(store, table.name, table)


def came_from(
    store: Store, table: RowTable, resources: Collection[str], starts: tuple[str, ...] = ("",)
) -> pl.Expr:
    """Whether a row of the table was read from one of these, under a name with one of these `starts`."""
    if isinstance(table, OntologyTable):
        named = pl.any_horizontal(False, *map(pl.col("_file").str.starts_with, starts))
        return _among("_resource", resources) & named
    if c.ARRIVAL not in table.schema():
        return pl.lit(False)
    ids: list[int] = []
    with store.catalogue.reading() as db:
        for start in range(0, len(listed := sorted(resources)), _ASKED_AT_ONCE):
            some = listed[start : start + _ASKED_AT_ONCE]
            sql = f"SELECT id, file FROM arrival WHERE resource IN ({', '.join('?' * len(some))})"
            ids += [id_ for id_, file in db.execute(sql, some).fetchall() if file.startswith(starts)]
    return pl.col(c.ARRIVAL).is_in(pl.Series(ids).implode()) if ids else pl.lit(False)


def _among(column: str, resources: Collection[str]) -> pl.Expr:
    return pl.col(column).is_in(pl.Series(sorted(resources), dtype=pl.String).implode())
