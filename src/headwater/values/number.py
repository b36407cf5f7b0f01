"""Integers and decimals. The digits are worked on as text, so none is lost to floating point.

Accepted: `1234.5`, `1,234.5`, `1234,5`, `1.234,5`, `1 234,5` (with a no-break space), `1.2345E3`.
`1,234` and `1.234` can be read two ways, which the file's habit decides.
"""

from decimal import Decimal

import polars as pl

from headwater.values.column import TEXT, Cells, Cleaned, each_distinct, first_of, judged, narrowed, where

# The habit of reading a lone point or comma as the decimal mark.
EITHER_MARK = ".,"
_MAX_DIGITS = 38
_UNREAD = pl.col("value").is_null()

_PLAIN = r"^-?(0|[1-9][0-9]*)(\.[0-9]+)?$"
_GROUP_SPACE = r"([0-9])[\u{a0}\u{202f}\u{2009}'’]([0-9]{3})"
_EXPONENT = r"([eE][+-]?[0-9]{1,3})?"
_WITH_POINT = rf"^[+-]?(([1-9][0-9]{{0,2}}(,[0-9]{{3}})+|[0-9]+)(\.[0-9]*)?|\.[0-9]+){_EXPONENT}$"
_WITH_COMMA = rf"^[+-]?([1-9][0-9]{{0,2}}(\.[0-9]{{3}})+|[0-9]+),[0-9]+{_EXPONENT}$"
_GROUPED_BY_POINTS = r"^[+-]?[1-9][0-9]{0,2}(\.[0-9]{3})+$"
_GROUPED_BY_SPACES = r"^[+-]?[1-9][0-9]{0,2}( [0-9]{3})+(,[0-9]+)?$"
_AMBIGUOUS = r"^[^0-9]*[1-9][0-9]{0,2}[.,][0-9]{3}[^0-9]*$"
# A spreadsheet shows a long identifier so, and saves it with its last digits gone.
_SHORTENED = r"^[0-9](\.[0-9]{1,5})?[eE]\+1[1-9]$"


def clues(text: pl.Series) -> pl.Series:
    """The decimal mark that each cell proves, if any."""
    point = TEXT.str.contains(r"^[^0-9]*[0-9][0-9,]*\.[0-9]+[^0-9]*$")
    comma = TEXT.str.contains(r"^[^0-9]*[0-9][0-9.\s]*,[0-9]+[^0-9]*$")
    clue = pl.when(~TEXT.str.contains(_AMBIGUOUS)).then(first_of((point, "."), (comma, ",")))
    return text.to_frame("text").select(clue).to_series()


def is_ambiguous(text: pl.Series) -> pl.Series:
    return text.str.contains(_AMBIGUOUS)


def integer(cells: Cells) -> Cleaned:
    # Whatever the habit, a comma before three digits in a whole number can only group them.
    value = _plain(cells._replace(habit=cells.habit.fill_null(".")))
    value = value.set(value.str.contains(".", literal=True) | cells.text.str.contains(_SHORTENED), None)
    return _in_range(value, cells, [(_UNREAD, "invalid integer")], cells.profile.numbers.minimum, whole=True)


def decimal(cells: Cells) -> Cleaned:
    return _fraction(cells, cells.profile.numbers.minimum)


def coordinate(cells: Cells) -> Cleaned:
    """A latitude or longitude, which may be negative, and may turn out to be in metres."""
    return _fraction(cells, None)


def _fraction(cells: Cells, minimum: float | None) -> Cleaned:
    undecided = pl.col("habit").is_null() & TEXT.str.contains(_AMBIGUOUS)
    failures = [(_UNREAD & undecided, "ambiguous number"), (_UNREAD, "invalid decimal")]
    value, problems = _in_range(_plain(cells), cells, failures, minimum, whole=False)
    if (places := cells.profile.numbers.places) is not None:
        value = where(value, value.str.contains(rf"\.[0-9]{{{places + 1}}}"), lambda v: _rounded(v, places))
    return Cleaned(value, problems)


def _plain(cells: Cells) -> pl.Series:
    """Digits with at most a sign and a point, and no needless zero; null if not a number."""
    text = cells.text
    odd = ~text.str.contains(_PLAIN) | cells.habit.eq_missing(",")
    text = where(text, odd, lambda t: _respelt(t, cells.habit.filter(odd), cells))
    return _trimmed(text)


def _respelt(text: pl.Series, habit: pl.Series, cells: Cells) -> pl.Series:
    text = narrowed(text)
    for sign in cells.profile.numbers.currency_signs if cells.field.datatype == "decimal" else ():
        text = text.str.replace(sign, "", literal=True)
    # Twice, because neighbouring groups share a digit.
    text = text.str.replace_all(_GROUP_SPACE, "$1$2").str.replace_all(_GROUP_SPACE, "$1$2")
    text = text.str.strip_chars().str.strip_suffix(",")

    comma_habit = pl.col("habit").eq_missing(",")
    point, comma = TEXT.str.contains(_WITH_POINT), TEXT.str.contains(_WITH_COMMA)
    grouped = TEXT.str.contains(_GROUPED_BY_POINTS) | TEXT.str.contains(_GROUPED_BY_SPACES)
    respelt = (
        pl.when(point & comma & pl.col("habit").is_null())
        .then(None)
        .when((comma & (~point | (pl.col("habit") != "."))) | (comma_habit & grouped))
        .then(TEXT.str.replace_many([".", " ", ","], ["", "", "."]))
        .when(point)
        .then(TEXT.str.replace_all(",", "", literal=True))
    )
    text = pl.DataFrame({"text": text, "habit": habit}).select(respelt).to_series()
    unusual = ~text.str.contains(_PLAIN)
    return where(text, unusual, lambda t: each_distinct(t, lambda cell: format(Decimal(cell), "f")))


def _trimmed(text: pl.Series) -> pl.Series:
    padded = text.str.ends_with("0") & text.str.contains(".", literal=True)
    text = where(text, padded, lambda t: t.str.strip_chars_end("0").str.strip_suffix("."))
    return text.set(text.eq_missing("-0"), "0")


def _rounded(text: pl.Series, places: int) -> pl.Series:
    """Half to even. Digits past the first dropped one matter only in that they are not zero."""
    kept = text.str.extract(rf"^-?[0-9]+\.[0-9]{{{places + 1}}}", 0)
    nudged = (kept + "1").zip_with(kept != text, kept)
    exact = nudged.cast(pl.Decimal(_MAX_DIGITS, places + 2), strict=False)
    return _trimmed(exact.round(places, mode="half_to_even").cast(pl.String)).fill_null(text)


def _in_range(
    value: pl.Series, cells: Cells, failures: list[tuple[pl.Expr, str]], least: float | None, *, whole: bool
) -> Cleaned:
    least = cells.field.minimum if cells.field.minimum is not None else least
    size = pl.col("value").cast(pl.Float64)
    cases = []
    if least is not None:
        cases.append((size < least, "too small"))
    if cells.field.maximum is not None:
        cases.append((size > cells.field.maximum, "too large"))
    if whole:
        cases.append((pl.col("value").cast(pl.Int64, strict=False).is_null(), "too large"))
    frame = cells.frame().with_columns(value=value)
    frame = frame.with_columns(issue=first_of(*failures, *cases))
    return judged(frame.with_columns(value=pl.when(pl.col("issue").is_null()).then("value")))
