"""A dataset's tables as readers see them."""

from typing import NamedTuple

import polars as pl

from headwater.store.catalogue import Publication
from headwater.store.store import Store


class Published(NamedTuple):
    store: Store
    publication: Publication

    @classmethod
    def of(cls, store: Store, dataset: str) -> "Published | None":
        """None if it was never built, or its tables have been deleted."""
        publication = store.catalogue.publications().get(dataset)
        return cls(store, publication) if publication and store.holds(publication) else None

    def files(self, table: str) -> list[str]:
        return self.store.files(self.publication, table)

    def scan(self, table: str) -> pl.LazyFrame:
        return self.store.scan(self.publication, table)
