"""Text columns to typed ones, by the datatypes that datasets use."""

import re
from collections.abc import Collection, Mapping
from datetime import date
from typing import NamedTuple, cast, get_args

import polars as pl

from headwater.model.columns import ARRIVAL, SCOPE
from headwater.model.dataset import DATATYPE_ALIASES, GEOMETRIC, Dataset, Datatype, Field
from headwater.model.profile import Profile
from headwater.model.table import FLOAT, GEOMETRY, MOST_DIGITS, TEXT, Base, ColumnType
from headwater.read.lines import as_text
from headwater.values.number import EITHER_MARK
from headwater.values.types import dtype_of
from headwater.values.zone import offset_at

PROBLEMS = pl.Schema(
    {"row": pl.UInt32, "field": pl.String, "issue_type": pl.String, "value": pl.String, "failed": pl.Boolean}
)
NAMES = ("float", "decimal(9,2)", *(name for name in get_args(Datatype) if name not in ("blob", "pattern")))

_ALIASES = DATATYPE_ALIASES | {"int": "integer", "bigint": "integer", "double": "float", "bool": "flag"}
_ANY_DECIMAL = ColumnType("decimal", MOST_DIGITS, 18)
_SIZED = re.compile(r"decimal\((\d+),(\d+)\)")
_HAS_OFFSET = re.compile(r"%[:#]*z|%[s+]|Z$")
_FLAGS = {"yes": True, "no": False, "true": True, "false": False}
_FORMATS = {"date": "%Y-%m-%d", "time": "%H:%M:%S%.f", "timestamp": "%Y-%m-%dT%H:%M:%S%.f"}


class Wanted(NamedTuple):
    datatype: Datatype
    type: ColumnType
    # Of a date or a time, as strftime has it.
    format: str | None = None

    @classmethod
    def named(cls, spelling: str) -> "Wanted | None":
        name = "".join(spelling.lower().split())
        name = _ALIASES.get(name, name)
        if sized := _SIZED.fullmatch(name):
            kind = ColumnType("decimal", int(sized[1]), int(sized[2]))
            return cls.to_fit(kind) if max(1, kind.scale) <= kind.precision <= MOST_DIGITS else None
        if name in ("float", "latitude", "longitude", "decimal"):
            return cls(
                "decimal" if name == "float" else cast(Datatype, name),
                _ANY_DECIMAL if name == "decimal" else FLOAT,
            )
        if name not in NAMES:
            return None
        plain = ColumnType(cast(Base, name)) if name in get_args(Base) else TEXT
        return cls(cast(Datatype, name), GEOMETRY if name in GEOMETRIC else plain)

    @classmethod
    def to_fit(cls, kind: ColumnType) -> "Wanted":
        return cls("decimal" if kind.base == "float" else kind.base, kind)


def convert(
    frame: pl.DataFrame, wanted: Mapping[str, Wanted], profile: Profile, numeric: Collection[str] = ()
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The frame with these columns typed, null where blank or bad, and the `PROBLEMS` of its cells.

    The `numeric` columns hold true numbers as text, which have a point whatever the custom.
    """
    wanted = {
        n: w for n, w in wanted.items() if frame[n].dtype == pl.String or frame[n].dtype != dtype_of(w.type)
    }
    text = pl.DataFrame([_text_of(frame[name], own, profile) for name, own in wanted.items()])
    # Nearly every cell is already spelt as its datatype would leave it, and needs only a cast.
    typed = text.select(_cast(pl.col(name), own).alias(name) for name, own in wanted.items())
    zone = profile.dates.zone
    local = [name for name, own in wanted.items() if zone and own.datatype == "timestamp"]
    # A cast would take a local time for UTC.
    typed = typed.with_columns(typed[name].clear(typed.height) for name in local if not wanted[name].format)
    commas = profile.numbers.decimal_mark == ","
    odd = [
        name
        for name, own in wanted.items()
        if typed[name].null_count() > text[name].null_count()
        or (commas and own.type.base in ("float", "decimal"))
    ]
    found = [PROBLEMS.to_frame()]
    if odd:
        habits = _habits(text, frame[ARRIVAL], wanted, profile)
        for name in wanted:
            if name in numeric or frame[name].dtype.is_numeric():
                habits[name] = habits[name].replace(",", EITHER_MARK)
            if name in odd or (habits[name] == ",").any():
                values, problems = _cleaned(text[name], typed[name], wanted[name], habits[name], profile)
                typed, found = typed.with_columns(values), [*found, problems]
    for name in local:
        if zone and (form := wanted[name].format) and not _HAS_OFFSET.search(form):
            typed = typed.with_columns(
                pl.col(name) - pl.duration(seconds=offset_at(pl.col(name).dt.epoch("s"), zone))
            )
    return frame.with_columns(typed.get_columns()), pl.concat(found)


def _text_of(column: pl.Series, wanted: Wanted, profile: Profile) -> pl.Series:
    if column.dtype == pl.Boolean and dtype_of(wanted.type).is_numeric():
        column = column.cast(pl.Int8)
    text = as_text(column).alias(column.name)
    if profile.null_pattern:
        return text.set(text.str.contains(rf"^\s*(?:{profile.null_pattern})\s*$").fill_null(False), None)
    return text


def _cast(text: pl.Expr, wanted: Wanted, *, clean: bool = False) -> pl.Expr:
    """Null unless the text is in its clean form, or in one that surely means the same."""
    base, dtype = wanted.type.base, dtype_of(wanted.type)
    if base == "integer":
        return text.cast(dtype, strict=False)
    if base == "float":
        number = text.cast(dtype, strict=False)
        most = {"latitude": 90, "longitude": 180}.get(wanted.datatype)
        return pl.when(number.abs() <= most if most else number.is_finite()).then(number)
    if base == "decimal":
        # The cast alone would round.
        fits = text.str.contains(rf"^-?[0-9]+(\.[0-9]{{0,{wanted.type.scale}}})?$")
        return pl.when(fits).then(text.cast(dtype, strict=False))
    if base == "flag":
        return text.replace_strict(_FLAGS, default=None, return_dtype=dtype)
    if base in _FORMATS:
        return _moment(text, wanted, clean)
    return text if clean or wanted.datatype == "text" else pl.when(False).then(text)


def _moment(text: pl.Expr, wanted: Wanted, clean: bool) -> pl.Expr:
    base, form = wanted.type.base, wanted.format
    if base != "date" and not form:
        text = text.str.strip_suffix("Z").str.replace(" ", "T", literal=True)
    if base == "time":
        return text.str.to_time(form or _FORMATS[base], strict=False, cache=False)
    if base == "date":
        value = text.str.to_date(form or _FORMATS[base], strict=False, cache=False)
    else:
        moment = text.str.to_datetime(form or _FORMATS[base], time_unit="us", strict=False, cache=False)
        value = moment.dt.replace_time_zone(None)
    # The parser takes 24-01-05 for the year 24.
    return value if clean else pl.when(value.cast(pl.Date).is_between(date(1000, 1, 1), date.max)).then(value)


def _habits(
    text: pl.DataFrame, arrival: pl.Series, wanted: Mapping[str, Wanted], profile: Profile
) -> dict[str, pl.Series]:
    """How each cell's file writes dates and decimals."""
    from headwater.stages import habits
    from headwater.stages.batch import Batch

    fields = {name: Field(name, own.datatype) for name, own in wanted.items() if not own.format}
    dataset, scope = Dataset("", "", "", fields, profile, ""), arrival.rank("dense") - 1
    clues = habits.find_clues(Batch(text.with_columns(scope.alias(SCOPE))), dataset, arrival.n_unique())
    settled = [habits.settle(own, dataset, ",") for own in clues]
    return {
        name: pl.Series(
            [own[name].reading if name in own else None for own in settled], dtype=pl.String
        ).gather(scope)
        for name in wanted
    }


def _cleaned(
    text: pl.Series, typed: pl.Series, wanted: Wanted, habit: pl.Series, profile: Profile
) -> tuple[pl.Series, pl.DataFrame]:
    from headwater.values import datatypes
    from headwater.values.column import Cells, failing_as

    trimmed = text.str.strip_chars()
    rows = ((typed.is_null() | habit.eq_missing(",")) & (trimmed != "")).arg_true()
    if rows.is_empty():
        return typed, PROBLEMS.to_frame()
    cells = Cells(trimmed.gather(rows), Field(text.name, wanted.datatype), profile, habit.gather(rows))
    clean, problems = failing_as(cells.text, "") if wanted.format else datatypes.clean(cells, date.max)
    values = clean.to_frame("v").select(_cast(pl.col("v"), wanted, clean=not wanted.format)).to_series()
    unheld = (values.is_null() & clean.is_not_null()).arg_true().to_frame("row")
    reason = {"decimal": "too many digits", "float": "too large"}.get(
        wanted.type.base, f"invalid {wanted.datatype}"
    )
    problems = pl.concat([problems.drop("detail"), unheld.with_columns(issue_type=pl.lit(reason))])
    at = problems["row"]
    problems = problems.select(
        row=rows.gather(at),
        field=pl.lit(text.name),
        issue_type="issue_type",
        value=text.gather(rows.gather(at)),
        failed=values.gather(at).is_null(),
    )
    return _scattered(typed, rows, values), problems


def _scattered(column: pl.Series, rows: pl.Series, values: pl.Series) -> pl.Series:
    """`scatter` does not take every type."""
    places = pl.int_range(len(column), dtype=pl.UInt32, eager=True)
    places = places.scatter(rows, pl.int_range(len(rows), dtype=pl.UInt32, eager=True) + len(column))
    return pl.concat([column, values]).gather(places)
