"""log.csv, which gains a row for each endpoint every day, and nearly always says what it said before."""

from collections.abc import Iterator

from headwater.model.limits import MIB
from headwater.workspace.table import Layout, OnMistake, Row, Table, caught, stop

# A smaller one is read before Polars has loaded.
_WORTH_SIFTING = 3 * MIB


def turns(log: Table, on_mistake: OnMistake = stop) -> Iterator[Row]:
    """Its rows, perhaps without those between the first and last of an endpoint's like results."""
    with caught(on_mistake):
        if log.path.is_file() and log.path.stat().st_size > _WORTH_SIFTING and (layout := log.layout()):
            yield from _sifted(log, layout) or log.rows(on_mistake)
        else:
            yield from log.rows(on_mistake)


def _sifted(log: Table, layout: Layout) -> list[Row]:
    """Empty unless it is as plain as a program writes it: UTF-8, a line for each row, and ISO dates."""
    import polars as pl

    def cell(name: str) -> pl.Expr:
        return pl.nth(layout.columns[name])

    if layout.header_line != 1 or layout.spaced or "entry-date" not in layout.columns:
        return []
    results = [cell(name) for name in ("endpoint", "resource", "status") if name in layout.columns]
    try:
        rows = pl.read_csv(log.path, separator=layout.separator, infer_schema=False, glob=False)
        is_plain = cell("entry-date").str.contains(r"^\d{4}-\d\d-\d\d") & ~pl.any_horizontal(
            pl.all().str.contains("\n", literal=True)
        ).fill_null(False)
        if not rows.select(is_plain.fill_null(False).all()).item():
            return []
    except pl.exceptions.PolarsError:
        return []
    order = rows.select(
        pl.int_range(pl.len()).alias("row"),
        endpoint=cell("endpoint").str.strip_chars().str.to_lowercase().hash(),
        time=cell("entry-date"),
        result=pl.struct(results).hash(),
    ).sort("endpoint", "time", "row")
    result = pl.col("result")
    kept = order.filter(result.ne_missing(result.shift(1)) | result.ne_missing(result.shift(-1)))[
        "row"
    ].sort()
    return [
        Row(log.name, number + 2, layout.columns, [*cells, ""])
        for number, cells in zip(kept, rows[kept].fill_null("").iter_rows(), strict=True)
    ]
