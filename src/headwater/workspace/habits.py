"""The habits that a dataset or a flow's `convert` may state for itself, over those of its profile."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from headwater.model.profile import DateOrder, DecimalMark, Flags, Profile
from headwater.model.settings import Settings


class Habits(Settings, frozen=True, kw_only=True):
    # For dates such as 01/02/2024, where their file does not settle it. year-first reads 24/02/01.
    date_order: DateOrder | None = None
    # Such as Europe/Paris. It gives a moment in UTC its day, and moves a local timestamp to UTC.
    time_zone: str | None = None
    # Twelve names, January first. English ones are always understood.
    months: tuple[str, ...] = ()
    # For numbers such as 1,234, where their file does not settle it.
    decimal_mark: DecimalMark | None = None
    # Signs that may stand beside a decimal, such as €.
    currency_signs: tuple[str, ...] = ()
    # Words that mean no value, such as n/a, in any case.
    null_words: tuple[str, ...] = ()
    # More words for a flag, beside yes, y, true and 1.
    yes_words: tuple[str, ...] = ()
    # Likewise, beside no, n, false and 0.
    no_words: tuple[str, ...] = ()

    def mistakes(self) -> Iterator[tuple[str, str, str]]:
        """Each one's setting, problem and remedy."""
        if self.months and len(self.months) != 12:
            yield "months", "there are twelve months", "List them all, January first."
        if self.time_zone and not _is_zone(self.time_zone):
            yield "time-zone", f"there is no time zone '{self.time_zone}'", "Give one such as Europe/Paris."

    def over(self, profile: Profile) -> Profile:
        dates, numbers, flags = profile.dates, profile.numbers, profile.flags
        nulls = [f"(?i:{re.escape(word)})" for word in self.null_words] + [profile.null_pattern]
        return replace(
            profile,
            dates=replace(
                dates,
                order=self.date_order or dates.order,
                zone=self.time_zone or dates.zone,
                months=self.months or dates.months,
            ),
            numbers=replace(
                numbers,
                decimal_mark=self.decimal_mark or numbers.decimal_mark,
                currency_signs=numbers.currency_signs + self.currency_signs,
            ),
            flags=Flags(flags.yes + self.yes_words, flags.no + self.no_words),
            null_pattern="|".join(filter(None, nulls)) or None,
        )


def _is_zone(name: str) -> bool:
    import polars as pl

    try:
        pl.Series([0]).cast(pl.Datetime).dt.replace_time_zone(name)
    except pl.exceptions.PolarsError:
        return False
    return True
