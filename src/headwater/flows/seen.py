"""The keys that a `deduplicate` stage has let through."""

from pathlib import Path

import polars as pl

from headwater.flows.rows import Rows
from headwater.flows.spool import Spool
from headwater.model.columns import ARRIVAL, LINE
from headwater.publish.target import Changes
from headwater.store.rows import RowTable
from headwater.store.store import Store


class Seen:
    """Keys are stored as text in the table `name`, if there is one, and held as sorted 128-bit hashes."""

    def __init__(self, store: Store, name: str | None) -> None:
        self._store, self._name = store, name
        self._committed: list[pl.Series] | None = None
        self._runs: list[pl.Series] = []
        self._spool: Spool | None = None

    def begin(self, folder: Path, again: pl.DataFrame | None) -> None:
        """`again` has the arrivals, and perhaps lines, that are being read once more and so must pass."""
        if self._name and (self._committed is None or again is not None):
            self._committed = []
            if (table := RowTable(self._store, self._name)).stored:
                keys = table.scan()
                keys = keys if again is None else keys.join(again.lazy(), on=again.columns, how="anti")
                self._committed = [keys.select(_hashed(pl.col("key"))).collect().to_series().sort()]
        self._runs, self._spool = list(self._committed or ()), Spool(folder) if self._name else None

    def firsts(self, keys: pl.Series, rows: Rows) -> pl.Series:
        hashes = keys.to_frame("key").select(_hashed(pl.col("key"))).to_series()
        first = hashes.is_first_distinct()
        for run in filter(len, self._runs):
            first &= run.gather(run.search_sorted(hashes).clip(upper_bound=len(run) - 1)) != hashes
        self._runs.append(hashes.filter(first).sort())
        # Runs of like size are merged, so there are never many.
        while len(self._runs) > 1 and 2 * len(self._runs[-1]) >= len(self._runs[-2]):
            self._runs.append(pl.concat([self._runs.pop(), self._runs.pop()]).sort())
        if self._spool is not None:
            self._spool.add(Rows(rows.frame[[ARRIVAL, LINE]].with_columns(key=keys).filter(first)))
        return first

    def changes(self) -> list[Changes]:
        if not (self._name and self._spool):
            return []
        return [Changes(self._name, self._spool.settled(), self._spool.paths, len(self._spool))]

    def committed(self, *, again: bool) -> None:
        self._committed = self._runs if self._name and not again else None


def _hashed(key: pl.Expr) -> pl.Expr:
    return key.hash(1).reinterpret(signed=True).cast(pl.Int128) * 2**32 * 2**32 + key.hash(2).cast(pl.Int128)
