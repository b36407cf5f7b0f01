"""An http, https, ftp or ftps address with a dotted host."""

import polars as pl

from headwater.values.column import Cells, Cleaned, failing_as, where

_URL = r"^(?i-u:(ht|f)tps?)://([^/?#@]*@)?[^/?#@:.,;%\\<>]+(\.[^/?#@:.,;%\\<>]+)+\.?(:[0-9]+)?([/?#]|$)"


def clean(cells: Cells) -> Cleaned:
    def unspaced(text: pl.Series) -> pl.Series:
        # A line break is only ever wrapping, but a space may be part of a file's name.
        return text.str.replace_all(r"\s*\n\s*", "").str.replace_all(r"\s", cells.profile.text.space_in_url)

    text = where(cells.text, cells.text.str.contains(r"\s"), unspaced)
    return failing_as(text.set(~text.str.contains(_URL), None), "invalid URI")
