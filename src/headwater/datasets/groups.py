"""When entities that look alike are surely one thing. A wrong merge is worse than a duplicate."""

import polars as pl

from headwater.model.columns import ENTITY

# The least entity of a group.
FIRST = "@first"


def plain_name(name: pl.Expr) -> pl.Expr:
    """Without case, spacing or the punctuation of a sentence; null if nothing is left."""
    words = name.str.to_lowercase().str.replace_all("['’]", "").str.replace_all(r'[\s.,;:"()_-]+', " ")
    return words.str.strip_chars().replace("", None)


def unambiguous(pairs: pl.DataFrame) -> pl.DataFrame:
    """The groups in which each member matches all the rest and no more, from pairs of `entity`, `other`."""
    one, two = pl.col("entity"), pl.col("other")
    ways = ((one, two), (two, one), (one, one), (two, two))
    edges = pl.concat(pairs.select(entity=a, other=b) for a, b in ways).unique()
    members = edges.group_by("entity").agg(two.min().alias(FIRST), matches=pl.len())
    edges = edges.join(members, on="entity").join(members, left_on="other", right_on="entity")
    straddling = edges.filter(pl.col(FIRST) != pl.col(f"{FIRST}_right"))
    members = members.filter((pl.col("matches") == pl.len().over(FIRST)).all().over(FIRST))
    return members.join(straddling, on=FIRST, how="anti").select(one.alias(ENTITY), FIRST)


def never_together(groups: pl.DataFrame, seen: pl.DataFrame, file: str) -> pl.DataFrame:
    """Less the groups of which one file lists two members, for its publisher holds them to be two things."""
    listed = seen.select(ENTITY, file).join(groups, on=ENTITY).unique()
    return groups.join(listed.filter(pl.len().over(FIRST, file) > 1), on=FIRST, how="anti")
