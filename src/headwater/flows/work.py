"""One stage's work on one batch: what it may ask for, and its account of the rows."""

from collections.abc import Iterable, Mapping
from pathlib import PurePosixPath
from typing import Any

import duckdb
import polars as pl

from headwater.flows import sql
from headwater.flows.rows import Rows
from headwater.flows.stage import SettingError
from headwater.model.columns import ARRIVAL, LINE, PROVENANCE
from headwater.model.errors import suggest
from headwater.model.issues import describe
from headwater.model.profile import Profile
from headwater.stages.convert import Wanted, convert
from headwater.store.originals import Arrival
from headwater.store.runs import Counts

ISSUES = pl.Schema(
    {ARRIVAL: pl.Int64, LINE: pl.Int64} | dict.fromkeys(("field", "issue_type", "value", "detail"), pl.String)
)
_SHOWN_CHARACTERS = 80
_BASE = Profile()


class Work:
    def __init__(self, arrivals: Mapping[int, Arrival], prepared: Any = None) -> None:
        self.prepared, self._arrivals = prepared, arrivals
        self.counts = Counts()
        # Rows, and the reason for each.
        self.rejected: list[tuple[Rows, pl.Series]] = []
        self.issues: list[pl.DataFrame] = []

    def add(self, count: int) -> None:
        self.counts.added += count

    def keep(self, rows: Rows, kept: pl.Series) -> Rows:
        """Trashes the others."""
        left = rows.filter(kept)
        self.counts.trashed += len(rows) - len(left)
        return left

    def reject(self, rows: Rows, reasons: pl.Series | str, where: pl.Series | None = None) -> Rows:
        """Takes out those that have a reason and are in `where`, and returns the rest."""
        if where is not None and not where.any():
            return rows
        if isinstance(reasons, str):
            reasons = pl.repeat(reasons, len(rows), eager=True)
        bad = reasons.is_not_null() if where is None else reasons.is_not_null() & where.fill_null(False)
        if not bad.any():
            return rows
        self.rejected.append((rows.filter(bad), reasons.filter(bad)))
        return rows.filter(~bad)

    def log(self, places: pl.DataFrame, issue_type: str | pl.Series, **said: str | pl.Series) -> None:
        """An issue for each row of `places`. `said` may hold `field`, `value` and `detail`."""
        if places.height:
            cells = {name: pl.lit(text) for name, text in {"issue_type": issue_type, **said}.items()}
            found = places.select(pl.col(name for name in (ARRIVAL, LINE) if name in places), **cells)
            self.issues.append(pl.concat([ISSUES.to_frame(), found], how="diagonal_relaxed"))

    def need(self, rows: Rows, names: Iterable[str]) -> Rows:
        """With these fields, spelt as the flow spells them. One that is absent is null, and an issue."""
        for name in [name for name in names if name not in rows.frame]:
            if found := rows.find(name):
                rows = rows.rename({found: name})
            elif name in PROVENANCE:
                rows = rows.with_fields([self._provenance(rows, name)])
            else:
                hint = suggest(name, rows.fields, " ").strip()
                self.log(
                    rows.frame[[ARRIVAL]].unique(),
                    "absent field",
                    field=name,
                    detail=hint or pl.Series([None]),
                )
                rows = rows.with_fields([pl.Series(name, dtype=pl.Null).clear(len(rows))])
        return rows

    def convert(self, rows: Rows, wanted: Mapping[str, Wanted], profile: Profile = _BASE) -> Rows:
        """Rejects the rows that have a value that is not of its type."""
        typed, reasons = self.converted(rows, wanted, profile)
        if reasons is None:
            return typed
        self.reject(rows, reasons)
        return typed.filter(reasons.is_null())

    def converted(
        self, rows: Rows, wanted: Mapping[str, Wanted], profile: Profile = _BASE
    ) -> tuple[Rows, pl.Series | None]:
        """Every row, and the reasons why any should be rejected."""
        if not wanted:
            return rows, None
        numeric = [name for name in wanted if rows.is_guess(name) or rows.mostly(name)]
        frame, problems = convert(rows.frame, wanted, profile, numeric)
        typed = rows.with_fields(frame[list(wanted)], {name: own.type for name, own in wanted.items()})
        if problems.is_empty():
            return typed, None
        places = rows.frame[[ARRIVAL, LINE]][problems["row"]]
        self.log(places, problems["issue_type"], field=problems["field"], value=problems["value"])
        meanings = {name: describe(name).meaning for name in problems["issue_type"].unique()}
        value, meaning = pl.col("value").str.head(_SHOWN_CHARACTERS), pl.col("issue_type").replace(meanings)
        reasons = problems.filter("failed").group_by("row", maintain_order=True)
        said = reasons.agg(reason=pl.format('{} is "{}". {}', "field", value, meaning).str.join(" "))
        return typed, pl.Series(dtype=pl.String).clear(len(rows)).scatter(said["row"], said["reason"])

    def settle_guesses(self, rows: Rows, names: Iterable[str]) -> Rows:
        """Each of these fields that has a guessed type gets it if all its values fit, or else is text."""
        guessed = {name: Wanted.to_fit(rows.types[name]) for name in names if rows.is_guess(name)}
        if not guessed:
            return rows
        frame, problems = convert(rows.frame, guessed, _BASE)
        misfits = set(problems["field"])
        return rows.with_fields((rows.frame if name in misfits else frame)[name] for name in guessed)

    def evaluate(
        self, rows: Rows, expressions: Mapping[str, str], setting: str, *, conditions: bool = False
    ) -> tuple[Rows, Rows]:
        """The rows for which all could be worked out, and their values. The others are rejected."""
        named = dict.fromkeys(name for text in expressions.values() for name in sql.names_in(text))
        found = {name.lower(): name for name in named if rows.find(name) or name in PROVENANCE}
        inputs = self.need(rows, found.values()).select(found.values())
        guessed = {name: Wanted.to_fit(inputs.types[name]) for name in inputs.fields if inputs.is_guess(name)}
        mixed = {name: Wanted.to_fit(kind) for name in inputs.fields if (kind := inputs.mostly(name))}
        try:
            result, reasons = self._typed_as(guessed, inputs, expressions, conditions)
        except sql.AggregateError:
            problem = "an aggregate such as sum() or count() needs many rows, and an expression sees one"
            raise SettingError(
                setting, problem, "Write the rows to a table, and total them in a view."
            ) from None
        # Text may have to be numbers; and codes that look like numbers may be compared with text.
        for wanted in [guessed | mixed] * bool(mixed) + [{}] * bool(guessed):
            if isinstance(result, duckdb.Error) or result.has_only_failed:
                other = self._typed_as(wanted, inputs, expressions, conditions)
                result, reasons = (result, reasons) if isinstance(other[0], duckdb.Error) else other
        if isinstance(result, duckdb.Error):
            problem = f"the SQL does not fit these rows ({str(result).splitlines()[0]})"
            remedy = "Mend it; text needs a convert stage before it is used as a number or a date."
            raise SettingError(setting, problem, remedy)
        values, failures = result
        reasons = (
            failures if reasons is None else reasons if failures is None else reasons.fill_null(failures)
        )
        if reasons is None:
            return rows, values
        return self.reject(rows, reasons), values.filter(reasons.is_null())

    def _typed_as(
        self, wanted: Mapping[str, Wanted], inputs: Rows, expressions: Mapping[str, str], conditions: bool
    ) -> tuple[sql.Evaluated | duckdb.Error, pl.Series | None]:
        typed, reasons = Work(self._arrivals).converted(inputs, wanted)
        return self._evaluated(typed, expressions, conditions), reasons

    def _evaluated(
        self, inputs: Rows, expressions: Mapping[str, str], conditions: bool
    ) -> sql.Evaluated | duckdb.Error:
        try:
            return sql.evaluate(inputs, expressions, conditions=conditions)
        except duckdb.Error as error:
            if (absent := sql.absent_field(error)) is None or absent in inputs.frame:
                return error
        return self._evaluated(self.need(inputs, [absent]), expressions, conditions)

    def _provenance(self, rows: Rows, name: str) -> pl.Series:
        if name == "_line":
            return rows.frame[LINE].alias(name)
        arrivals = [self._arrivals[id_] for id_ in rows.frame[ARRIVAL].unique()]
        texts = {
            a.id: {
                "_resource": a.resource,
                "_file": PurePosixPath(a.member or a.file).name,
                "_arrived": a.arrived_at,
            }[name]
            for a in arrivals
        }
        column = rows.frame[ARRIVAL].replace_strict(texts, default=None, return_dtype=pl.String).alias(name)
        if name == "_arrived":
            return column.str.to_datetime("%Y-%m-%dT%H:%M:%S%.f%:z", time_unit="us").dt.replace_time_zone(
                None
            )
        return column
