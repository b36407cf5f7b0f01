"""`convert`: text to typed values."""

from collections.abc import Iterable
from functools import cache

import msgspec
import polars as pl

from headwater.flows.rows import Rows, is_pattern
from headwater.flows.stage import SettingError, Stage, Surroundings
from headwater.flows.work import Work
from headwater.model.errors import Place, suggest
from headwater.model.profile import Profile
from headwater.model.settings import Settings
from headwater.stages.convert import NAMES, Wanted, convert
from headwater.workspace.habits import Habits
from headwater.workspace.profile import BASE, load_profile


class Formatted(Settings, frozen=True):
    # Such as text, integer, decimal(9,2), date or geometry.
    type: str
    # As strftime has it, such as %d.%m.%y %H:%M.
    format: str | None = None


class Convert(Stage, Habits, frozen=True):
    """Gives fields types. A row with a value that is not of its type is rejected, and a blank is null."""

    # A field takes the first entry that names it, or whose pattern fits it, as `*_date` may.
    fields: dict[str, str | Formatted]
    # Fields that may not be blank.
    required: tuple[str, ...] = ()
    # Pass over fields that the rows lack, as a stage that serves rows of several kinds must.
    where_present: bool = False
    # That of geometry, such as EPSG:27700. It ends in WGS84.
    crs: str | None = None
    # A country's habits, as a dataset has them.
    profile: str = BASE

    def check(self) -> None:
        for mistake in self.mistakes():
            raise SettingError(*mistake)
        for given in self.fields.values():
            _wanted(given)
        if self.crs:
            checked_crs(self.crs, "crs")

    def prepare(self, surroundings: Surroundings) -> Profile:
        replace = msgspec.structs.replace
        profile = load_profile(surroundings.folder.root, self.profile, Place(f"The profile {self.profile}"))
        return replace(
            self.over(profile), geometry=replace(profile.geometry, crs=self.crs or profile.geometry.crs)
        )

    def reads(self) -> Iterable[str]:
        return [*self.fields, *self.required]

    def apply(self, rows: Rows, work: Work) -> Rows:
        named = [] if self.where_present else [name for name in self.fields if not is_pattern(name)]
        rows = work.need(rows, [*named, *self.required])
        wanted: dict[str, Wanted] = {}
        for pattern, given in self.fields.items():
            for name in rows.matching(pattern):
                if (
                    rows.is_guess(name)
                    or rows.type(name) != _wanted(given).type
                    or _wanted(given).datatype not in ("json", "geometry")
                ):
                    wanted.setdefault(name, _wanted(given))
        typed, reasons = work.converted(rows, wanted, work.prepared)
        for name in self.required:
            value = typed.frame[name]
            blank = value.is_null() | (value.dtype == pl.String and value.str.strip_chars() == "")
            if blank.any():
                reasons = pl.Series(dtype=pl.String).clear(len(rows)) if reasons is None else reasons
                blank = blank & reasons.is_null()
                work.log(rows.frame.filter(blank), "missing value", field=name)
                reasons = reasons.set(blank, f"{name} is required, and has no value.")
        if reasons is None:
            return typed
        work.reject(rows, reasons)
        return typed.filter(reasons.is_null())


def checked_crs(name: str, setting: str) -> str:
    from headwater.values.crs import code_of

    if code := code_of(name):
        return code
    raise SettingError(setting, f"there is no CRS '{name}'", "Give an EPSG code, such as EPSG:25832.")


@cache
def _wanted(given: str | Formatted) -> Wanted:
    spelling, form = (given, None) if isinstance(given, str) else (given.type, given.format)
    if (wanted := Wanted.named(spelling)) is None:
        remedy = 'Quote it, as in "decimal(9,2)", with at most 38 digits.' if "(" in spelling else ""
        raise SettingError("fields", f"there is no type '{spelling}'", remedy or suggest(spelling, NAMES))
    if not form:
        return wanted
    remedy = "Give a date, time or timestamp a format such as %d/%m/%Y %H:%M."
    wrong = SettingError("fields", f"'{form}' is not a format for the type {spelling}", remedy)
    if wanted.datatype not in ("date", "time", "timestamp") or "%" not in form:
        raise wrong
    try:
        convert(
            Rows.empty().frame.clear(1).with_columns(cell=pl.lit(None, pl.String)),
            {"cell": wanted._replace(format=form)},
            Profile(),
        )
    except pl.exceptions.PolarsError:
        raise wrong from None
    return wanted._replace(format=form)
