"""A batch of entries, and the issues found in it so far.

A field's column is null where the file has no such column, and empty where its cell is blank.
Columns whose names start with `@` are Headwater's own; no field can be named so.
"""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

import polars as pl

from headwater.model import limits
from headwater.model.columns import ENTRY, LINE, SCOPE, failed

T = TypeVar("T", bound=Hashable)

ISSUES = pl.Schema({
    SCOPE: pl.UInt32, LINE: pl.Int64, ENTRY: pl.Int64,
    "field": pl.String, "issue_type": pl.String, "value": pl.String, "detail": pl.String, "rule": pl.String,
})  # fmt: skip

Text = str | pl.Expr | pl.Series | None


@dataclass(frozen=True)
class Batch:
    entries: pl.DataFrame
    issues: tuple[pl.DataFrame, ...] = ()

    def __getitem__(self, name: str) -> pl.Series:
        """A column that no file had is all null."""
        if name in self.entries:
            return self.entries[name]
        return pl.Series(name, dtype=pl.String).clear(self.entries.height)

    def col(self, name: str) -> pl.Expr:
        return pl.col(name) if name in self.entries else pl.lit(None, pl.String)

    def has_failed(self, field: str) -> pl.Series:
        if failed(field) in self.entries:
            return self.entries[failed(field)]
        return pl.repeat(False, self.entries.height, eager=True)

    def with_columns(self, columns: Mapping[str, pl.Expr | pl.Series]) -> "Batch":
        return Batch(self.entries.with_columns(**columns), self.issues)

    def filter(self, keep: pl.Expr | pl.Series) -> "Batch":
        return Batch(self.entries.filter(keep), self.issues)

    def log(self, where: pl.Expr | pl.Series, field: Text, issue_type: Text, **said: Text) -> "Batch":
        """Adds an issue for each entry in a mask, or in a series of row numbers.

        `said` may hold `value`, `detail` and `rule`: text, an expression, or a series as long as the issues.
        """
        mask = self.entries.select(where).to_series() if isinstance(where, pl.Expr) else where
        rows = mask.arg_true() if mask.dtype == pl.Boolean else mask
        if rows.is_empty():
            return self
        given = {"field": field, "issue_type": issue_type, "value": None, "detail": None, "rule": None} | said
        needed = {
            name for text in given.values() if isinstance(text, pl.Expr) for name in text.meta.root_names()
        }
        columns = {
            k: v if isinstance(v, pl.Expr | pl.Series) else pl.lit(v, pl.String) for k, v in given.items()
        }
        found = self.entries[list({SCOPE, LINE, ENTRY, *needed})][rows].select(SCOPE, LINE, ENTRY, **columns)
        return Batch(self.entries, (*self.issues, found))

    def all_issues(self) -> pl.DataFrame:
        issues = pl.concat([ISSUES.to_frame(), *self.issues], how="vertical_relaxed", rechunk=True)
        return issues.with_columns(quoted(pl.col("value")))


def footprint(frame: pl.DataFrame) -> int:
    """Bytes in memory. Polars' own estimate leaves out the 16 that each text cell takes, even a null."""
    return int(frame.estimated_size()) + 16 * frame.height * frame.dtypes.count(pl.String())


def quoted(text: pl.Expr) -> pl.Expr:
    """As much of a cell as provenance keeps."""
    head = text.str.head(limits.QUOTED_CHARACTERS)
    return pl.when(head.str.len_bytes() < text.str.len_bytes()).then(head + "…").otherwise(text)


def repeated(rows: pl.DataFrame) -> pl.Series:
    """The numbers of the rows that have a twin. Hashes go first, since they take little memory."""
    hashes = rows.hash_rows()
    ordered = hashes.sort()
    suspects = hashes.is_in(ordered.filter(ordered == ordered.shift()).implode()).arg_true()
    return suspects.filter(rows[suspects].is_duplicated())


def distinct_settings(settings: Sequence[T]) -> tuple[list[T], list[int]]:
    """The different settings, and each scope's position among them."""
    positions: dict[T, int] = {}
    # Hundreds of scopes share one long tuple of rules, which is slow to hash each time.
    by_identity = {id(own): own for own in settings}
    found = {key: positions.setdefault(own, len(positions)) for key, own in by_identity.items()}
    return list(positions), [found[id(own)] for own in settings]


def each_setting(batch: Batch, settings: Sequence[T]) -> Iterator[tuple[T, pl.Series]]:
    """Each different setting that is not empty, with a mask of the entries that it applies to."""
    different, positions = distinct_settings(settings)
    for position, own in enumerate(different):
        if own:
            yield own, pl.Series([p == position for p in positions]).gather(batch.entries[SCOPE])


def per_entry(batch: Batch, values: Sequence[str | None]) -> pl.Series:
    """Each entry's scope's value."""
    return pl.Series(values, dtype=pl.String).gather(batch.entries[SCOPE])
