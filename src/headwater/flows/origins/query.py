"""`sql` and `dataset`: the rows of a query. Like all input, its result is kept as a resource."""

from collections.abc import Iterable
from contextlib import ExitStack
from typing import Any

import msgspec
import polars as pl
from pyarrow import parquet

from headwater.datasets.build import details_of
from headwater.flows.intake import Intake
from headwater.flows.origins.asking import Answer, Asking
from headwater.flows.reading import TYPES_KEY
from headwater.flows.rows import Rows
from headwater.flows.stage import SettingError
from headwater.model.columns import BOX
from headwater.model.dataset import sql_name
from headwater.model.errors import suggest
from headwater.model.settings import fingerprint
from headwater.model.table import GEOMETRY
from headwater.publish.sql import quoted
from headwater.read.lines import as_text
from headwater.store.rows import RowTable


class Sql(Asking, frozen=True):
    """A query of a connection, or else of the workspace."""

    # One SELECT.
    query: str
    # A database, if not the workspace.
    connection: str | None = None
    # Bound to `:name` in the query.
    values: dict[str, str] = msgspec.field(default_factory=dict)
    # A column that only rises. `:after` is then its highest value so far, or `start`.
    cursor: str | None = None
    # What `:after` is at first.
    start: str = "0"

    def check(self) -> None:
        if bool(self.cursor) != (":after" in self.query) and "after" not in self.values:
            problem = "`cursor` and :after go together"
            raise SettingError("query", problem, "Write `where id > :after` in the query, and `cursor: id`.")

    def backfills(self) -> bool:
        return not self.cursor and Asking.backfills(self)

    def ask(self, intake: Intake) -> Answer:
        # It starts over for other values, and for tables that have been dropped or are to be filled again.
        asked = fingerprint(self.connection, self.values, self.cursor)
        cursors = msgspec.json.decode(intake.state.get("after", "{}"))
        begun = any(outlet.mark(intake.slot()) for outlet in intake.outlets.values())
        after = cursors.get(asked, self.start) if begun else self.start
        values = self.values | ({"after": after} if self.cursor else {})
        batches = intake.surroundings.targets.query(
            self.connection, self.query, values, sample=intake.sampling
        )
        answer = _kept(batches, intake, self.connection or "workspace")
        if not self.cursor:
            return answer
        result = pl.scan_parquet(answer.files[0][0], glob=False)
        if self.cursor not in (names := result.collect_schema().names()):
            raise SettingError(
                "cursor", f"the query has no column '{self.cursor}'", suggest(self.cursor, names)
            )
        cursor = pl.col(self.cursor)
        if (dtype := result.collect_schema()[self.cursor]).is_float():
            raise SettingError(
                "cursor", "a float cannot be compared exactly", "Use an integer, a time or text."
            )
        # An integer too large for 64 bits comes as text.
        ordered = (
            cursor.sort_by(cursor.cast(pl.Int128, strict=False), cursor).last()
            if dtype == pl.String
            else cursor.max()
        )
        highest = result.select(ordered).collect().to_series()
        text = highest.dt.to_string("iso") if highest.dtype == pl.Datetime else as_text(highest)
        return Answer(
            answer.files * highest.count(), msgspec.json.encode(cursors | {asked: text.item()}).decode()
        )


class Dataset(Asking, frozen=True):
    """A built dataset's entities, or the rows of a table in the workspace."""

    # A built dataset, or a table in the workspace.
    dataset: str

    def ask(self, intake: Intake) -> Answer:
        store = intake.surroundings.store
        published = {n: p for n, p in store.catalogue.publications(None).items() if not n.startswith("_")}
        name = next((name for name in published if sql_name(name) == sql_name(self.dataset)), None)
        if name is None:
            remedy = suggest(self.dataset, published, f"Run `headwater build {self.dataset}` first.")
            raise SettingError("dataset", f"no dataset '{self.dataset}' has been built", remedy)
        if published[name].kind == "dataset":
            types = dict.fromkeys(map(sql_name, details_of(published[name]).shapes), GEOMETRY)
        else:
            stored = RowTable(store, name, published[name]).stored
            types = stored.types if stored else {}
        boxes = (
            [sql_name(box[1:]) for box in BOX]
            if any(kind.base == "geometry" for kind in types.values())
            else ()
        )
        batches = (
            rows.without(box for box in boxes if box not in types).with_fields(
                [], {field: kind for field, kind in types.items() if field in rows.fields}
            )
            for rows in intake.surroundings.targets.query(None, f"FROM {quoted(sql_name(name))}", {})
        )
        return _kept(batches, intake, name)


def _kept(batches: Iterable[Rows], intake: Intake, name: str) -> Answer:
    path = intake.scratch / "result.parquet"
    with ExitStack() as stack:
        writer: Any = None
        for rows in batches:
            types = msgspec.json.encode({field: str(kind) for field, kind in rows.types.items()})
            table = rows.frame.to_arrow().replace_schema_metadata({TYPES_KEY: types})
            writer = writer or stack.enter_context(
                parquet.ParquetWriter(path, table.schema, compression="zstd")
            )
            writer.write_table(table)
            if intake.sampling:
                break
    return Answer([(path, name)])
