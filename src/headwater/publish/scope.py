"""Which rows a caller may read. SQL, the API and the pages all get their rows through this."""

from typing import NamedTuple

import msgspec
import polars as pl

from headwater.model import columns as c
from headwater.model.built import Built
from headwater.store.catalogue import Publication
from headwater.store.originals import Originals
from headwater.store.rows import RowTable
from headwater.store.store import Store

# What a dataset's `resource` table says of paths and addresses.
_PRIVATE = ("file", "urls", "endpoints", "cause", "internal_path")


class Scope(NamedTuple):
    # The datasets and tables that are seen whole, by their names in the catalogue. None is the whole
    # workspace, with its runs, rules, rejected rows, paths and addresses.
    tables: frozenset[str] | None
    # The caller's own files. The rows that came from them are seen in any table.
    resources: frozenset[str] = frozenset()

    @property
    def unlimited(self) -> bool:
        return self.tables is None

    def whole(self, name: str) -> bool:
        return self.tables is None or name in self.tables

    def shows(self, store: Store, publication: Publication) -> bool:
        """Whether the caller may know that it exists."""
        if self.whole(publication.name):
            return True
        if not self.resources or publication.kind == "graph" or publication.name.startswith("_"):
            return False
        if publication.kind == "dataset":
            own = self.stored(store, publication, "resource")
        else:
            table = RowTable(store, publication.name, publication)
            own = table.scan().filter(self.own_rows(store, table))
        return bool(own.head(1).collect().height)

    def own_rows(self, store: Store, table: RowTable) -> pl.Expr:
        if c.ARRIVAL not in table.schema():
            return pl.lit(False)
        ids = [arrival.id for arrival in Originals(store).arrivals() if arrival.resource in self.resources]
        return pl.col(c.ARRIVAL).is_in(pl.Series(ids, dtype=pl.Int64).implode())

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
            rows = rows.with_columns(pl.lit(None, pl.String).alias(name) for name in _PRIVATE)
        # An issue without an entity quotes a row that was never published.
        published = pl.col("entity").is_not_null() if table == "issue" else pl.lit(True)
        own = self._own(c.RESOURCE if table == "entry" else "resource")
        return rows.filter(own | published if whole else own)

    def _own(self, column: str) -> pl.Expr:
        return pl.col(column).is_in(pl.Series(sorted(self.resources), dtype=pl.String).implode())

    def _own_entities(self, store: Store, dataset: Publication) -> pl.LazyFrame:
        """An entity that others' files also speak of is shown as the caller's own latest entry has it."""
        entities, entries = store.scan(dataset, "entity"), store.scan(dataset, "entry")
        own, others = entries.filter(self._own(c.RESOURCE)), entries.filter(~self._own(c.RESOURCE))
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


EVERYTHING = Scope(None)
