"""`python`: a function of your own, installed as an entry point."""

from collections.abc import Callable
from importlib.metadata import entry_points
from typing import Any

import msgspec
import polars as pl

from headwater.flows.rows import Rows, merged
from headwater.flows.stage import SettingError, Stage, Surroundings
from headwater.flows.work import Work
from headwater.model.columns import ARRIVAL, ITEM, LINE
from headwater.model.errors import HeadwaterError, suggest
from headwater.model.masking import masked
from headwater.read.lines import as_text
from headwater.values.types import dtype_of, type_of

GROUP = "headwater.stages"
# Past this many in one batch, it is the function that is wrong and not the rows.
_MOST_FAILURES = 1000
_ROW = "@row"


class Python(Stage, frozen=True):
    """Calls `function(frame, **options)`, which returns a frame that still has the column `@row`."""

    # Its name among the entry points `headwater.stages`.
    function: str
    # Given to it as text.
    options: dict[str, Any] = msgspec.field(default_factory=dict)

    def prepare(self, surroundings: Surroundings) -> Callable[..., Any]:
        if given := surroundings.functions.get(self.function):
            return given  # type: ignore[no-any-return]
        installed = entry_points(group=GROUP)
        if self.function not in installed.names:
            remedy = suggest(self.function, installed.names, f"Install it as an entry point of {GROUP}.")
            raise SettingError("function", f"there is no function '{self.function}'", remedy)
        return installed[self.function].load()  # type: ignore[no-any-return]

    def apply(self, rows: Rows, work: Work) -> Rows:
        rows = work.settle_guesses(rows, rows.fields)
        return merged(self._called(rows, work) or [Rows.empty()]) if len(rows) else Rows.empty()

    def _called(self, rows: Rows, work: Work) -> list[Rows]:
        """Halves a batch on which the function raises, until the rows to blame are alone."""
        try:
            result = work.prepared(rows.frame[rows.fields].with_row_index(_ROW), **self.options)
        except Exception as error:
            cause = masked(f"{type(error).__name__}: {error}".splitlines()[0])
            if len(work.rejected) == _MOST_FAILURES:
                raise HeadwaterError(
                    f"{self.function} fails on over {_MOST_FAILURES:,} rows ({cause})."
                ) from error
            if len(rows) == 1:
                work.reject(rows, cause)
                return []
            halves = (Rows(half, rows.types) for half in rows.frame.iter_slices((len(rows) + 1) // 2))
            return [found for half in halves for found in self._called(half, work)]
        if not isinstance(result, pl.DataFrame) or _ROW not in result or result[_ROW].null_count():
            problem = f"{self.function} did not return a Polars frame with the column {_ROW}"
            raise SettingError("function", problem, "Keep that column: it says where each row came from.")
        sources = result[_ROW].n_unique()
        work.counts.trashed += len(rows) - sources
        work.add(result.height - sources)
        own = rows.frame[rows.own][result[_ROW]]
        if result.height > sources:
            number = result.select(pl.col(_ROW).cum_count().over(_ROW).cast(pl.String) + ".").to_series()
            own = own.with_columns((own[ITEM].fill_null("") + number if ITEM in own else number).alias(ITEM))
        columns = result.drop(_ROW, ARRIVAL, LINE, ITEM, strict=False).get_columns()
        types = {
            c.name: rows.types.get(c.name, type_of(c.dtype)) if c.dtype == pl.String else type_of(c.dtype)
            for c in columns
        }
        return [Rows(own).with_fields(map(_held, columns), types)]


def _held(column: pl.Series) -> pl.Series:
    dtype = dtype_of(type_of(column.dtype))
    return (
        column
        if column.dtype == pl.Null
        else (as_text(column) if dtype == pl.String else column.cast(dtype)).alias(column.name)
    )
