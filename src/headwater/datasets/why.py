"""Traces an entity's values to their files and lines, from the published tables alone."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl

from headwater.datasets import resolve
from headwater.datasets.build import details_of
from headwater.model import columns as c
from headwater.model.dataset import sql_name
from headwater.model.errors import HeadwaterError, Place, UsageError, suggest
from headwater.store.catalogue import Publication
from headwater.store.store import Store

Row = dict[str, Any]


@dataclass(frozen=True)
class Candidate:
    """What one entry said about a field."""

    # None where the cell was blank, or could not be harmonised.
    value: str | None
    # `won`, `agrees`, or why it lost.
    outcome: str
    organisation: str
    file: str
    url: str
    line: int
    entry_date: str | None
    column: str | None
    raw: str | None
    # Each as `file:line what it says`.
    rules: tuple[str, ...]
    issues: tuple[str, ...]


@dataclass(frozen=True)
class Explanation:
    """One field of an entity: its value, and every entry that had a say, the winner first."""

    dataset: str
    entity: int
    field: str
    value: str | None
    candidates: tuple[Candidate, ...]
    note: str | None = None


def explain(store: Store, wanted: int | str, field: str | None) -> list[Explanation]:
    datasets = [_Tables(store, publication) for publication in store.catalogue.publications().values()]
    if not datasets:
        raise UsageError("Nothing has been built yet. Run `headwater build` first.")
    found = [(tables, row) for tables in datasets for row in tables.entities(wanted)]
    if len({row[c.ENTITY] for _, row in found}) > 1:
        listed = ", ".join(f"{row[c.ENTITY]} ({row['organisation']})" for _, row in found[:10])
        raise UsageError(f"'{wanted}' is the reference of several entities: {listed}. Give one's number.")
    if found:
        return [explanation for tables, row in found for explanation in _Entity(tables, row).explain(field)]
    if str(wanted).isdecimal():
        for old in (
            old
            for tables in datasets
            for old in tables.rows("old_entity", pl.col("old_entity") == int(wanted))
        ):
            if old["status"] == 410:
                raise HeadwaterError(f"Entity {wanted} was retired, on line {old['line']} of old-entity.csv.")
            return explain(store, old["entity"], field)
    raise HeadwaterError(f"No built dataset has the entity '{wanted}'. Give its number, or prefix:reference.")


class _Tables:
    def __init__(self, store: Store, publication: Publication) -> None:
        self.name, self.built = publication.name, details_of(publication)
        self._store, self._publication = store, publication

    def frame(self, table: str, where: pl.Expr) -> pl.DataFrame:
        return self._store.scan(self._publication, table).filter(where).collect()

    def rows(self, table: str, where: pl.Expr) -> list[Row]:
        return self.frame(table, where).to_dicts()

    def entities(self, wanted: int | str) -> list[Row]:
        if (text := str(wanted)).isdecimal() and len(text) < 19:
            return self.rows("entity", pl.col(c.ENTITY) == int(text))
        prefix, _, reference = text.partition(":")
        return self.rows("entity", (pl.col("prefix") == prefix) & (pl.col("reference") == reference))


class _Entity:
    def __init__(self, tables: _Tables, row: Row) -> None:
        self._tables, self._row = tables, row
        entries = tables.frame("entry", pl.col(c.ENTITY) == row[c.ENTITY])
        involved = pl.col("resource").is_in(entries[c.RESOURCE].unique().implode())
        self._resources = {
            r["resource"]: r for r in tables.frame("resource", involved).sort("recency").to_dicts()
        }
        standings = [
            resolve.Standing(name, resource["organisations"]) for name, resource in self._resources.items()
        ]
        self._entries = resolve.ranked(resolve.scoped(entries, standings), standings)
        self._origins = {
            (origin["resource"], origin["field"]): origin for origin in tables.rows("origin", involved)
        }
        self._issues = tables.rows(
            "issue", involved & pl.col("entry_number").is_in(entries[c.ENTRY].implode())
        )

    @cached_property
    def _rules(self) -> dict[str, str]:
        rules = self._tables.rows("rule", pl.lit(True))
        return {rule["rule"]: f"{Place(rule['file'], rule['line'])} {rule['text']}" for rule in rules}

    def explain(self, field: str | None) -> list[Explanation]:
        names = {sql_name(known.name).lower(): known.name for known in self._tables.built.fields}
        if field is None:
            return [found for found in map(self._field, names.values()) if found.value or found.candidates]
        if (name := names.get(sql_name(field).lower())) is None:
            raise UsageError(f"{self._tables.name} has no field '{field}'. {suggest(field, names.values())}")
        return [self._field(name)]

    def _field(self, field: str) -> Explanation:
        spoke = pl.col(field).is_not_null() | pl.col(c.raw(field)).is_not_null()
        entries = (
            self._entries.with_columns(stands=resolve.stands(field, pl.col(resolve.PUBLISHER)))
            .filter(spoke)
            .to_dicts()
        )
        winner = next((entry for entry in entries if entry["stands"]), None)
        if not any(entry[field] or entry[c.raw(field)] for entry in entries):
            entries = []
        entries.sort(key=lambda entry: entry is not winner)
        candidates = tuple(
            self._candidate(entry, field, self._outcome(entry, winner, field, entries)) for entry in entries
        )
        value = self._row[field]
        note = "the centroid of the geometry, since no entry gives a point" if value and not winner else None
        return Explanation(self._tables.name, self._row[c.ENTITY], field, value, candidates, note)

    def _outcome(self, entry: Row, winner: Row | None, field: str, entries: list[Row]) -> str:
        if entry is winner:
            return "won"
        if entry[field] is None:
            return "not valid"
        if not entry[field]:
            return "blank"
        if winner and entry[field] == winner[field]:
            return "agrees"
        own = (
            e for e in entries if e[resolve.PUBLISHER] == entry[resolve.PUBLISHER] and e[field] is not None
        )
        if winner is None or next(own)[field] == "":
            return "withdrawn: its publisher's later entry leaves the cell blank"
        reasons = {
            c.PRIORITY: "lost: not from the entity's authority",
            "entry-date": "lost: older entry-date",
            resolve.RECENCY: "lost: in an older file",
        }
        differing = (reason for key, reason in reasons.items() if (entry[key] or "") != (winner[key] or ""))
        return next(differing, "lost: earlier in the same file")

    def _candidate(self, entry: Row, field: str, outcome: str) -> Candidate:
        resource = self._resources[entry[c.RESOURCE]]
        origin = self._origins.get(
            (entry[c.RESOURCE], field), {"read_as": field, "column": None, "rules": ""}
        )
        names = {field, origin["read_as"], *origin["read_as"].split(",")}
        own = (entry[c.RESOURCE], entry[c.ENTRY])
        issues = [
            i for i in self._issues if (i["resource"], i["entry_number"]) == own and i["field"] in names
        ]
        ids = [*origin["rules"].split(), *(issue["rule"] for issue in issues if issue["rule"])]
        rules = [self._rules[rule] for rule in dict.fromkeys(ids)]
        if field == "reference":
            rules += self._numbering_rules(entry)
        raw = entry[c.raw(field)]
        return Candidate(
            entry[field] or None,
            outcome,
            resource["organisations"],
            resource["file"],
            resource["urls"],
            entry[c.LINE],
            entry["entry-date"] or None,
            origin["column"],
            entry[field] if raw is None and origin["column"] else raw,
            tuple(rules),
            tuple(issue["issue_type"] for issue in issues),
        )

    def _numbering_rules(self, entry: Row) -> list[str]:
        looked_up = entry[c.MOVED_FROM] or entry[c.ENTITY]
        table = self._tables.built.lookup_table
        rules = [
            self._rules.get(entry[c.LOOKUP_RULE])
            or f"{Place(table, entry[c.LOOKUP_LINE])} entity={looked_up}"
        ]
        for old in self._tables.rows("old_entity", pl.col("old_entity") == looked_up):
            place = Place(table.replace("lookup.csv", "old-entity.csv"), old["line"])
            rules.append(f"{place} old-entity={looked_up}, status=301, entity={old['entity']}")
        return rules
