"""lookup.csv and lookup-rule.csv: from a reference to its entity."""

import re
import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import msgspec
import polars as pl

from headwater.model.columns import ENTITY, ENTRY, LOOKUP_LINE, LOOKUP_RULE, SCOPE
from headwater.model.errors import ConfigError, Place, UnreadableError
from headwater.model.profile import Profile
from headwater.model.rules import Convert, LookupRule
from headwater.read import delimited
from headwater.read.lines import Reading
from headwater.store.folder import Folder
from headwater.values.column import each_distinct, not_ascii, where
from headwater.workspace.cells import whole_number
from headwater.workspace.table import Layout, Table, not_whole, too_many_cells

Attempt = Callable[[pl.DataFrame], pl.DataFrame]

# A column that `find` gives only when some reference matched a row that spells it otherwise.
LOOSE = "@loose"

# Stands for the hash of a row that is wanted whatever its reference.
_ALWAYS = 0
_FOUND = pl.Schema({"row": pl.UInt32, ENTITY: pl.Int64, LOOKUP_LINE: pl.Int64, LOOKUP_RULE: pl.String})


class Index(msgspec.Struct, frozen=True):
    """lookup.csv as Parquet files in the cache."""

    files: list[str]
    prefixes: list[str]
    # Whether any row names a resource or an endpoint.
    scoped: bool


def index_lookups(table: Table, prefix: str, profile: Profile, cache: Folder, key: str) -> Index:
    """`prefix` is for rows that give none."""
    if listed := cache.read(key):
        index = msgspec.json.decode(listed, type=Index)
        if cache.names().issuperset(index.files):
            return index
    files: list[str] = []
    prefixes: set[str] = set()
    scoped = False
    for rows in _read(table, prefix, profile):
        files.append(f"{key}-{len(files)}")
        cache.write_frame(files[-1], rows, searched=False)
        prefixes.update(rows["prefix"].unique())
        scoped = scoped or (rows["scope"] != "").any()
    cache.write(key, msgspec.json.encode(index := Index(files, sorted(prefixes), scoped)))
    return index


def _read(table: Table, prefix: str, profile: Profile) -> Iterator[pl.DataFrame]:
    if not (layout := table.layout()):
        return
    if not {"reference", "value", "entry-number"} & layout.columns.keys():
        table.check_columns(layout, ["reference"])
    reading = Reading(Convert(encoding=layout.encoding, separator=layout.separator))
    first = 1
    try:
        for groups in delimited.records(table.path, reading):
            frame = _widened(delimited.in_order(groups), layout.width)
            # A cell may span lines, and the line to show is the one that an editor would.
            breaks = pl.col(pl.String).str.count_matches("\n", literal=True).cast(pl.Int64)
            spans = frame.select(pl.sum_horizontal(breaks) + 1).to_series()
            frame = frame.with_columns((spans.cum_sum() - spans + first).alias(LOOKUP_LINE))
            first += int(spans.sum())
            yield _rows(
                frame.filter(pl.col(LOOKUP_LINE) > layout.header_line), table.name, layout, prefix, profile
            )
    except UnreadableError as error:
        raise ConfigError(Place(table.name), str(error), "Mend the file.") from None
    for note in reading.notes:
        raise ConfigError(Place(table.name, note.line), "a quotation mark is never closed", "Close it.")


def _widened(frame: pl.DataFrame, width: int) -> pl.DataFrame:
    """Every line of a block may be shorter than the header."""
    return frame.with_columns(pl.lit(None, pl.String).alias(str(at)) for at in range(frame.width, width))


def _rows(frame: pl.DataFrame, file: str, layout: Layout, prefix: str, profile: Profile) -> pl.DataFrame:
    def cell(*names: str) -> pl.Expr:
        """The first of these columns that is filled."""
        found = (pl.col(str(layout.columns[name])) for name in names if name in layout.columns)
        return pl.coalesce(*(text.str.strip_chars().replace("", None) for text in found), pl.lit(""))

    surplus = pl.exclude(LOOKUP_LINE, *map(str, range(layout.width))).is_not_null()
    for line in frame.filter(pl.any_horizontal(False, surplus))[LOOKUP_LINE].head(1):
        raise too_many_cells(Place(file, line))
    rows = frame.select(
        LOOKUP_LINE,
        prefix=cell("prefix", "dataset", "pipeline"),
        organisation=cell("organisation"),
        reference=cell("reference", "value"),
        scope=cell("resource", "endpoint").str.to_lowercase(),
        entity=cell("entity"),
        **{"entry-number": cell("entry-number")},
    ).filter(pl.col("entity") != "")
    reference = where(rows["reference"], not_ascii(rows["reference"]), lambda text: text.str.normalize("NFC"))
    folded = _folded(reference, profile)
    entity, entry = (_whole(rows, column, file) for column in ("entity", "entry-number"))
    return rows.select(
        LOOKUP_LINE,
        "scope",
        entity.alias(ENTITY),
        entry.alias(ENTRY),
        prefix=_keys(rows["prefix"].replace("", prefix), profile),
        organisation=_keys(rows["organisation"], profile),
        reference=reference,
        folded=folded,
        hash=folded.hash(),
    )


def _whole(rows: pl.DataFrame, column: str, file: str) -> pl.Series:
    odd = ~rows[column].str.contains("^[0-9]{0,18}$")
    text = where(rows[column], odd, lambda cells: each_distinct(cells, lambda cell: str(whole_number(cell))))
    numbers = text.cast(pl.Int64, strict=False)
    for line, value in rows.filter(odd & numbers.is_null()).select(LOOKUP_LINE, column).head(1).iter_rows():
        raise not_whole(Place(file, line), column, value)
    return numbers


def key_of(name: str, profile: Profile) -> str:
    """The form in which prefixes and organisations are compared."""
    name = unicodedata.normalize("NFC", name.lower())
    for pattern, replacement in profile.organisations.rewrites:
        name = re.sub(pattern, replacement, name)
    return re.sub(r"[^a-z0-9-]", "", name) if profile.folding == "ascii" else name


def _keys(names: pl.Series, profile: Profile) -> pl.Series:
    names = names.fill_null("")
    return names.replace_strict({n: key_of(n, profile) for n in names.unique()}) if len(names) else names


def _folded(reference: pl.Series, profile: Profile) -> pl.Series:
    lower = reference.str.to_lowercase()
    unwanted, instead = (r"[^a-z0-9-]+", "") if profile.folding == "ascii" else (r"\s+", " ")
    folded = where(lower, lower.str.contains(unwanted), lambda text: text.str.replace_all(unwanted, instead))
    # Two references that fold to nothing are no more alike for that.
    return folded.zip_with(folded != "", lower)


def loosest(reference: pl.Series, profile: Profile) -> pl.Series:
    """The form that is shared by all the spellings that one row could match."""
    folded = _folded(reference, profile)
    return folded.str.replace(r"^0+([0-9]+)$", "$1") if profile.leading_zeros_optional else folded


class Lookups(NamedTuple):
    cache: Folder
    indexed: Index
    rules: Sequence[LookupRule]
    profile: Profile

    def knows(self, prefix: str) -> bool:
        key = key_of(prefix, self.profile)
        return key in self.indexed.prefixes or any(
            key == key_of(rule.prefix, self.profile) for rule in self.rules
        )

    def highest(self, least: int, most: int) -> int | None:
        if not self.indexed.files:
            return None
        in_range = self.cache.scan(self.indexed.files).filter(pl.col(ENTITY).is_between(least, most))
        found: int | None = in_range.select(pl.col(ENTITY).max()).collect().item()
        return found

    def shortlist(self, references: Mapping[str, pl.Series]) -> None:
        """Writes, under each name, the rows that might match its references. One search serves them all."""
        hashes = {name: self._hashes(self._spellings(own)) for name, own in references.items()}
        every, files = pl.concat(hashes.values()), self.indexed.files
        # Only a file's hashes are fetched, unless it has one that is wanted.
        hit = self._near(self.cache.scan(files, include_file_paths="file"), every).select("file")
        places = set(hit.unique().collect(engine="streaming")["file"])
        files = [file for file in files if any(place.endswith(file) for place in places)] or files[:1]
        rows = self._near(self.cache.scan(files), every).collect(engine="streaming")
        for name, own in hashes.items():
            self.cache.write_frame(name, self._near(rows.lazy(), own).collect(), searched=False)

    def among(self, shortlist: str) -> "Lookups":
        return self._replace(indexed=msgspec.structs.replace(self.indexed, files=[shortlist]))

    def _spellings(self, reference: pl.Series) -> pl.DataFrame:
        reference = reference.replace("", None)
        found = pl.DataFrame({"reference": reference, "folded": _folded(reference, self.profile)})
        if self.profile.leading_zeros_optional:
            return found.with_columns(unpadded=pl.col("reference").str.extract(r"^0+([0-9]+)$"))
        return found

    @staticmethod
    def _hashes(spellings: pl.DataFrame) -> pl.Series:
        return pl.concat(spellings[n] for n in ("folded", "unpadded") if n in spellings).drop_nulls().hash()

    def _near(self, rows: pl.LazyFrame, hashes: pl.Series) -> pl.LazyFrame:
        """Those with one of the hashes or an entry number. `is_in` would build its set for each batch."""
        key = pl.col("hash")
        if self.indexed.scoped:
            key = pl.when(pl.col(ENTRY).is_null()).then(key).otherwise(_ALWAYS)
        wanted = pl.LazyFrame({"hash": pl.concat([hashes, pl.Series([_ALWAYS], dtype=pl.UInt64)])})
        return rows.join(wanted, left_on=key, right_on="hash", how="semi", maintain_order="left")

    def find(self, wanted: pl.DataFrame, scopes: Sequence[Sequence[str]]) -> pl.DataFrame:
        """The entity of each `prefix`, `organisation` and `reference`, and the row that gave it.

        `wanted` has `@scope` too, and may have `@entry`. `scopes` are each scope's endpoints and resource.
        """
        left = wanted.with_columns(
            *self._spellings(wanted["reference"]),
            prefix=_keys(wanted["prefix"], self.profile),
            organisation=_keys(wanted["organisation"], self.profile),
        ).with_row_index("row")

        found = [_FOUND.to_frame()]
        for attempt in self._attempts(left, scopes):
            if (hits := attempt(left)).height:
                found.append(hits)
                left = left.join(hits, on="row", how="anti") if hits.height < left.height else left.clear()
            if left.is_empty():
                break
        every = pl.concat([*found, left.select("row")], how="diagonal")
        return every.sort("row").drop("row")

    def _attempts(self, wanted: pl.DataFrame, scopes: Sequence[Sequence[str]]) -> Iterator[Attempt]:
        tables = self._candidates(wanted, scopes)
        if ENTRY in wanted:
            for keys, table in tables:
                yield _matching(table, [*keys, "prefix", ENTRY])
        tables = [(keys, table.filter(pl.col(ENTRY).is_null())) for keys, table in tables]

        def by_reference(column: str, against: str) -> Iterator[Attempt]:
            for keys, table in tables:
                yield _matching(table, [*keys, "prefix", "organisation", column], against)
            for keys, table in tables:
                yield _matching(table.filter(organisation=""), [*keys, "prefix", column], against)

        yield from by_reference("reference", "reference")
        yield from by_reference("folded", "folded")
        for rule in sorted(self.rules, key=lambda rule: not rule.scope):
            yield self._by_rule(rule, scopes)
        if "unpadded" in wanted:
            yield from by_reference("unpadded", "folded")

    def _candidates(
        self, wanted: pl.DataFrame, scopes: Sequence[Sequence[str]]
    ) -> list[tuple[list[str], pl.DataFrame]]:
        """The rows that might match, scoped ones first, each lot with the keys that scope it."""
        if not self.indexed.files:
            return []
        table = self._near(self.cache.scan(self.indexed.files), self._hashes(wanted)).collect()
        if not self.indexed.scoped:
            return [([], table)]
        named = [(scope, name, rank) for scope, names in enumerate(scopes) for rank, name in enumerate(names)]
        applying = pl.DataFrame(named, {SCOPE: pl.UInt32, "scope": pl.String, "rank": pl.Int64}, orient="row")
        scoped = table.join(applying, on="scope").sort("rank", LOOKUP_LINE)
        return [([SCOPE], scoped), ([], table.filter(pl.col(ENTRY).is_null(), scope=""))]

    def _by_rule(self, rule: LookupRule, scopes: Sequence[Sequence[str]]) -> Attempt:
        entity = pl.col("reference").cast(pl.Int64, strict=False) + rule.offset
        applies = entity.is_between(rule.minimum, rule.maximum) & (
            pl.col("prefix") == key_of(rule.prefix, self.profile)
        )
        if rule.organisation:
            applies &= pl.col("organisation") == key_of(rule.organisation, self.profile)
        if rule.scope:
            applies &= pl.col(SCOPE).is_in(
                [scope for scope, names in enumerate(scopes) if rule.scope in names]
            )
        return lambda left: left.filter(applies).select(
            "row", entity.alias(ENTITY), pl.lit(rule.id).alias(LOOKUP_RULE)
        )


def _matching(table: pl.DataFrame, keys: list[str], last_is: str | None = None) -> Attempt:
    """Of rows with equal keys, the last wins."""

    def attempt(left: pl.DataFrame) -> pl.DataFrame:
        theirs = [*keys[:-1], last_is or keys[-1]]
        rows = table.select(*theirs, ENTITY, LOOKUP_LINE).with_row_index("order")
        hits = left.select("row", *keys).join(rows, left_on=keys, right_on=theirs)
        if hits["row"].n_unique() < hits.height:
            hits = hits.sort("order").unique("row", keep="last")
        hits = hits.select("row", ENTITY, LOOKUP_LINE)
        return hits.with_columns(pl.lit(True).alias(LOOSE)) if last_is == "folded" else hits

    return attempt
