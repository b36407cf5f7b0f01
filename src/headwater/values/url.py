"""An http, https, ftp or ftps address with a dotted host. White space is taken out."""

from headwater.values.column import Cells, Cleaned, failing_as, where

_URL = r"^(?i-u:(ht|f)tps?)://([^/?#@]*@)?[^/?#@:.,;\\<>]+(\.[^/?#@:.,;\\<>]+)+\.?(:[0-9]+)?([/?#]|$)"


def clean(cells: Cells) -> Cleaned:
    text = where(cells.text, cells.text.str.contains(r"\s"), lambda t: t.str.replace_all(r"\s+", ""))
    return failing_as(text.set(~text.str.contains(_URL), None), "invalid URI")
