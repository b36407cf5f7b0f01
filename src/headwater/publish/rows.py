"""The result of a query as batches."""

import re
from collections.abc import Iterable, Iterator

import duckdb
import polars as pl
import pyarrow as pa

from headwater.publish.sql import quoted

_EXOTIC = re.compile(r"\b(INTERVAL|UNION|VARIANT|BIT|BIGNUM|GEOMETRY|TIME WITH TIME ZONE)\b")
_BATCH_ROWS = 50_000


def frames(result: duckdb.DuckDBPyRelation) -> Iterator[pl.DataFrame]:
    """There is always a first batch, for the sake of its columns."""
    # Polars has no type for these, so they come as text.
    if any(map(_EXOTIC.search, kinds := [str(kind) for kind in result.types])):
        columns = (
            f"#{number}{'::VARCHAR' * bool(_EXOTIC.search(kind))} AS {quoted(name)}"
            for number, (name, kind) in enumerate(zip(result.columns, kinds, strict=True), 1)
        )
        result = result.project(", ".join(columns))
    reader = result.to_arrow_reader(_BATCH_ROWS)
    empty = True
    for batch in reader:
        empty = False
        yield _frame(batch)
    if empty:
        yield _frame(reader.schema.empty_table())


def _frame(rows: pa.RecordBatch | pa.Table) -> pl.DataFrame:
    return pl.DataFrame(rows.rename_columns(distinct_names(rows.schema.names)))


def distinct_names(given: Iterable[str]) -> list[str]:
    """Polars refuses a repeated column name, which a join often gives."""
    names: list[str] = []
    for name in given:
        names.append(name + "_" * next(n for n in range(len(names) + 1) if name + "_" * n not in names))
    return names
