"""The keys that a `deduplicate` stage has let through to each table. This is part of the store's format."""

from collections.abc import Collection, Sequence
from concurrent.futures import Executor

import polars as pl

from headwater.flows.rows import Rows
from headwater.flows.spool import Spool
from headwater.model.columns import ARRIVAL, ITEM, LINE
from headwater.publish.target import Changes
from headwater.store.folder import Folder
from headwater.store.rows import RowTable, read_file
from headwater.store.store import Store

_PLACE = (ARRIVAL, LINE, "item")


def places_of(rows: Rows) -> pl.DataFrame:
    return rows.frame.select(
        ARRIVAL, LINE, item=pl.col(ITEM).fill_null("") if ITEM in rows.frame else pl.lit("")
    )


class Seen:
    """Keys are stored as text in the table `name`, if there is one, and held as sorted 128-bit hashes.

    A key is remembered for each table below the stage, unless its row was rejected on the way there.
    """

    def __init__(self, store: Store, name: str | None) -> None:
        self._store, self._name = store, name
        self._runs: list[pl.Series] = []
        # The hashes that are stored for these tables, which the next unit can use if it is for the same.
        self._stored: tuple[frozenset[str], list[pl.Series]] | None = None
        self._subjects: frozenset[str] = frozenset()
        self._afresh: list[str] = []
        self._passed: Spool | None = None
        self._is_whole = True

    def begin(
        self,
        folder: Folder,
        subjects: Collection[str] = (),
        afresh: Collection[str] = (),
        mended: pl.DataFrame | None = None,
    ) -> None:
        """For a unit bound for these tables, of which some start `afresh`. The `mended` lines must pass."""
        self._subjects, self._afresh = frozenset(subjects), list(afresh)
        if not self._name:
            self._runs = []
            return
        if afresh or mended is not None or not self._stored or self._stored[0] != self._subjects:
            self._stored = self._subjects, []
            if (table := RowTable(self._store, self._name)).stored:
                keys = table.scan().filter(
                    pl.col("subject").is_in(pl.lit([*self._subjects - {*afresh}], pl.List(pl.String)))
                )
                keys = keys if mended is None else keys.join(mended.lazy(), on=[ARRIVAL, LINE], how="anti")
                self._stored[1].append(keys.select(_hashed(pl.col("key"))).collect().to_series().sort())
        self._runs, self._passed = list(self._stored[1]), Spool(folder)
        self._is_whole = mended is None

    def firsts(self, keys: pl.Series, rows: Rows) -> pl.Series:
        hashes = keys.to_frame("key").select(_hashed(pl.col("key"))).to_series()
        first = hashes.is_first_distinct()
        for run in filter(len, self._runs):
            first &= run.gather(run.search_sorted(hashes).clip(upper_bound=len(run) - 1)) != hashes
        _add(self._runs, hashes.filter(first))
        if self._passed is not None:
            self._passed.add(Rows(places_of(rows).with_columns(key=keys).filter(first)))
        return first

    def changes(
        self, rejected: Sequence[tuple[pl.DataFrame, Collection[str]]], executor: Executor
    ) -> list[Changes]:
        """`rejected` has the places of rows, with the tables that missed them."""
        if not (self._name and self._stored and self._passed is not None):
            return []
        kept, self._runs = Spool(folder := self._passed.folder), list(self._stored[1])
        for passed in (read_file(folder, name) for name in self._passed.names):
            for subject in self._subjects:
                missed = [places for places, subjects in rejected if subject in subjects]
                own = passed.join(pl.concat(missed), on=_PLACE, how="anti") if missed else passed
                kept.add(Rows(own.drop("item").with_columns(subject=pl.lit(subject))))
                _add(self._runs, own.select(_hashed(pl.col("key"))).to_series())
        columns, table = kept.settled(executor) if len(kept) else {}, RowTable(self._store, self._name)
        key, gone = ("subject", "key"), None
        if self._afresh and table.stored:
            gone = table.scan().filter(pl.col("subject").is_in(self._afresh)).select(key).collect()
        if gone is None or gone.is_empty():
            return [Changes(self._name, columns, *kept.files, len(kept))] if len(kept) else []
        return [Changes(self._name, columns, *kept.files, len(kept), key, gone)]

    def committed(self) -> None:
        self._stored = (self._subjects, self._runs) if self._name and self._is_whole else None


def _add(runs: list[pl.Series], hashes: pl.Series) -> None:
    """Runs of like size are merged, so there are never many."""
    runs.append(hashes.sort())
    while len(runs) > 1 and 2 * len(runs[-1]) >= len(runs[-2]):
        runs.append(pl.concat([runs.pop(), runs.pop()]).sort())


def _hashed(key: pl.Expr) -> pl.Expr:
    return key.hash(1).reinterpret(signed=True).cast(pl.Int128) * 2**32 * 2**32 + key.hash(2).cast(pl.Int128)
