"""A SPARQL answer as typed columns."""

from collections.abc import Iterator

import polars as pl

from headwater.harvest.sparql import Answer
from headwater.harvest.terms import value_of
from headwater.model.limits import MIB
from headwater.model.table import MOST_DIGITS

_BATCH_BYTES = 4 * MIB
_TRIPLE = ("subject", "predicate", "object")
# SPARQL's TSV writes the first three bare.
_KINDS = {
    "flag": r"^(true|false)$",
    "integer": r"^-?[0-9]{1,18}$",
    "exact": r"^-?[0-9]+(\.[0-9]+)?$",
    "floating": r'^"[-+0-9.eE]+"\^\^<http://www\.w3\.org/2001/XMLSchema#(double|float)>$',
}


def frames(answer: Answer) -> Iterator[pl.DataFrame]:
    """There is always a first. A column that holds only numbers or only booleans has that type."""
    start = answer.file.tell()
    surveys = pl.concat(_survey(frame) for frame in _terms(answer))
    answer.file.seek(start)
    for frame in _terms(answer):
        yield frame.select(_typed(name, surveys[name]).alias(name) for name in frame.columns)


def _terms(answer: Answer) -> Iterator[pl.DataFrame]:
    if answer.kind == "graph":
        names, cells = [*_TRIPLE], pl.col("line").str.strip_suffix(" .\n").str.splitn(" ", 3)
    else:
        # A result with no variables still has rows.
        names = [name[1:] for name in answer.file.readline().decode().split()] or ["solution"]
        cells = pl.col("line").str.strip_suffix("\n").str.splitn("\t", len(names))
    lines = answer.file.readlines(_BATCH_BYTES)
    while True:
        frame = pl.Series("line", lines, pl.Binary).cast(pl.String).to_frame()
        yield (
            frame.select(cells.struct.rename_fields(names)).unnest("line").select(pl.all().replace("", None))
        )
        if not (lines := answer.file.readlines(_BATCH_BYTES)):
            return


def _survey(frame: pl.DataFrame) -> pl.DataFrame:
    def survey(term: pl.Expr) -> pl.Expr:
        counts = [term.str.contains(pattern).sum().alias(kind) for kind, pattern in _KINDS.items()]
        return pl.struct(
            counts,
            bound=term.count(),
            digits=term.str.extract(r"^-?([0-9]+)").str.len_bytes().max(),
            scale=term.str.extract(r"^-?[0-9]+\.([0-9]+)$").str.len_bytes().max(),
        )

    return frame.select(survey(pl.col(name)).alias(name) for name in frame.columns)


def _typed(name: str, surveys: pl.Series) -> pl.Expr:
    seen, value = surveys.struct.unnest().fill_null(0), value_of(pl.col(name))
    total, most = seen.sum().row(0, named=True), seen.max().row(0, named=True)
    if not total["bound"]:
        return value
    if total["flag"] == total["bound"]:
        return value == "true"
    if total["integer"] == total["bound"]:
        return value.cast(pl.Int64)
    if total["exact"] == total["bound"] and most["digits"] + most["scale"] <= MOST_DIGITS:
        return value.cast(pl.Decimal(MOST_DIGITS, most["scale"]))
    # A float holds 15 digits exactly.
    if total["exact"] + total["floating"] == total["bound"] and most["digits"] + most["scale"] <= 15:
        return value.cast(pl.Float64)
    return value
