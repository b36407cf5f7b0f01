"""Values from a list, several to a cell with `;` between. One that is not listed is kept."""

import unicodedata
from collections import Counter
from collections.abc import Sequence

import polars as pl

from headwater.values.column import PROBLEMS, Cleaned, on_distinct, unaccented


def match(text: pl.Series, categories: Sequence[str]) -> Cleaned:
    listed = {_key(category): category for category in reversed(categories)}
    exact = set(categories)
    # Accents may be left off, unless they are all that tells two categories apart.
    plain = Counter(map(unaccented, listed))
    listed |= {unaccented(key): category for key, category in listed.items() if plain[unaccented(key)] == 1}

    def work(distinct: pl.DataFrame) -> pl.DataFrame:
        rows = []
        for cell in distinct["text"]:
            parts = [cell] if _key(cell) in listed else filter(None, map(str.strip, cell.split(";")))
            found = [(part, part if part in exact else listed.get(_key(part))) for part in parts]
            value = ";".join(category or part for part, category in found)
            rows.append((value, [part for part, category in found if category is None]))
        return pl.DataFrame(rows, {"value": pl.String, "detail": pl.List(pl.String)}, orient="row")

    result = on_distinct(text.to_frame("text"), work).with_row_index("row")
    unlisted = result.explode("detail").drop_nulls("detail")
    unlisted = unlisted.with_columns(issue_type=pl.lit("invalid category value"))
    return Cleaned(result["value"], unlisted.select(PROBLEMS.names()))


def _key(value: str) -> str:
    return "-".join(unicodedata.normalize("NFKC", value).casefold().removesuffix(".").split())
