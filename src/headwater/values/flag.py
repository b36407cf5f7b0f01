"""`yes` or `no`, from the profile's words for them in any case."""

import polars as pl

from headwater.values.column import Cells, Cleaned, failing_as, narrowed


def clean(cells: Cells) -> Cleaned:
    flags = cells.profile.flags
    words = {word.lower(): "yes" for word in ("yes", *flags.yes)}
    words |= {word.lower(): "no" for word in ("no", *flags.no)}
    spelt = narrowed(cells.text).str.strip_chars().str.to_lowercase()
    return failing_as(spelt.replace_strict(words, default=None, return_dtype=pl.String), "invalid flag")
