"""CSV in UTF-8, one row an entity. It has no room for the terms of use."""

from pathlib import Path

import duckdb
import polars as pl

from headwater.publish.rows import entities
from headwater.publish.sql import DatasetSql

# A spreadsheet would run these. A negative number, a phone number and a bullet are left as they are.
_FORMULA = r"^(=|[+@-].*([A-Za-z]\(|\|.*!))"


def write(db: duckdb.DuckDBPyConnection, dataset: DatasetSql, path: Path) -> None:
    text = pl.col(pl.String)
    defused = pl.when(text.str.contains(_FORMULA)).then("'" + text).otherwise(text).name.keep()
    with path.open("wb") as file:
        for frame in entities(db, dataset, typed=False):
            frame.with_columns(defused).write_csv(file, include_header=not file.tell())
