"""`deduplicate`: lets the first row with each key through."""

from collections.abc import Iterable

import polars as pl

from headwater.flows.rows import Rows, fold
from headwater.flows.stage import Stage
from headwater.flows.work import Work
from headwater.publish.text import as_json
from headwater.read.lines import as_text


class Deduplicate(Stage, frozen=True):
    """Trashes a row whose key has been seen before. The runner makes `work.prepared` a `Seen`."""

    # The fields that make rows the same. By default, all.
    key: tuple[str, ...] = ()
    # Whether keys are remembered from one commit to the next, and across restarts.
    remember: bool = True

    def reads(self) -> Iterable[str] | None:
        return self.key or None

    def apply(self, rows: Rows, work: Work) -> Rows:
        rows = work.need(rows, self.key)
        # Named, and without nulls, so that a key is the same when the columns move or another joins them.
        parts = [
            (f"{fold(name)}=" + as_json(text)).set(text.is_null(), None).alias(name)
            for name in sorted(self.key or rows.fields, key=fold)
            for text in [as_text(rows.frame[name])]
        ]
        joined = pl.concat_str(pl.all(), separator=",", ignore_nulls=True)
        keys = (
            pl.DataFrame(parts).select(joined).to_series() if parts else pl.repeat("", len(rows), eager=True)
        )
        # Rows with no key are not known to be the same.
        return work.keep(rows, work.prepared.firsts(keys, rows) | (keys == ""))
