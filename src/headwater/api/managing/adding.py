"""`add` in two steps. The file is fetched once, and what is accepted is what was shown."""

import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple
from urllib.parse import quote

import polars as pl
from msgspec import Struct

from headwater.api.add import Addition, Choices, Terms, add, check_request
from headwater.api.arrival import Arrival, arriving, checked
from headwater.api.context import Context
from headwater.api.managing.building import Outcome, build
from headwater.api.managing.deciding import digest_of
from headwater.api.managing.quality import Fault, faults_of, kinds_of
from headwater.api.managing.samples import sampled
from headwater.datasets.check import Check
from headwater.model.errors import HeadwaterError, UnreadableError
from headwater.model.resource import Endpoint
from headwater.model.rules import IGNORE
from headwater.model.settings import fingerprint
from headwater.store.folder import folder_at
from headwater.workspace.collection import hash_of_url

_SHOWN, _EXAMPLES, _CELL = 10, 3, 120


class Offer(NamedTuple):
    """What is to be added. `path` is where the server keeps the file meanwhile."""

    dataset: str
    organisation: str
    terms: Terms
    path: Path
    # One of these two.
    url: str = ""
    file_name: str = ""
    plugin: str = ""
    parameters: Mapping[str, Any] | None = None


class Column(Struct):
    column: str
    # Blank if it is left out.
    field: str
    # Why a new rule maps it. Blank if none is needed.
    reason: str
    examples: list[str]


class Proposal(Struct, tag_field="kind", tag="addition"):
    name: str
    dataset: str
    organisation: str
    fields: list[str]
    columns: list[Column]
    # Why it cannot be added as it stands.
    problem: str
    rows: int
    # The first few, and the shapes of rather more.
    entries: list[dict[str, Any]]
    shapes: list[tuple[str, str]]
    faults: list[Fault]
    new_entities: int = 0
    matched: int = 0
    # The first few rows for lookup.csv, matches first.
    lookups: list[dict[str, Any]] = []
    without_reference: int = 0
    sharers: tuple[str, ...] = ()
    # The workspace's files that would change.
    files: tuple[str, ...] = ()
    digest: str = ""

    def rules(self, chosen: Mapping[str, str]) -> dict[str, str]:
        """The column rules that give each column the field that is chosen for it, or else its present one."""
        wanted = ((own, chosen.get(own.column, own.field)) for own in self.columns)
        return {own.column: field or IGNORE for own, field in wanted if own.reason or field != own.field}


class Pending(NamedTuple):
    offer: Offer
    arrival: Arrival
    proposal: Proposal


def propose(context: Context, offer: Offer) -> Pending:
    check_request(context.folder, offer.url, offer.terms)
    where, curie = offer.url or offer.path, offer.organisation
    with arriving(
        context, where, offer.dataset, curie, plugin=offer.plugin, parameters=offer.parameters
    ) as arrival:
        if offer.url:
            shutil.move(arrival.path, offer.path)
            arrival = replace(arrival, path=offer.path)
        else:
            # The mark keeps `collect` from looking for it.
            url = f"file:{quote(offer.file_name)}#{arrival.organisation}/{offer.dataset}"
            arrival = replace(arrival, name=offer.file_name, endpoint=Endpoint(hash_of_url(url), url))
    return _pending(context, offer, arrival, Choices({}, propose=True, assign=True), {})


def revise(context: Context, last: Pending, chosen: Mapping[str, str]) -> Pending:
    columns = last.proposal.columns
    reasons = {c.column: c.reason for c in columns if c.reason and chosen.get(c.column, c.field) == c.field}
    choices = Choices(last.proposal.rules(chosen), propose=False, assign=True)
    return _pending(context, last.offer, last.arrival, choices, reasons)


def accept(context: Context, pending: Pending, assign: bool) -> Outcome:
    offer, arrival, proposal = pending

    def is_as_shown(addition: Addition) -> bool:
        if assign and _digest(addition) != proposal.digest:
            raise HeadwaterError(
                "The workspace has changed since the preview, and would now give other values or entities. "
                "Nothing was written. Go back and update the preview."
            )
        return True

    with _opened(arrival) as arrival:
        choices = Choices(proposal.rules({}), propose=False, assign=assign)
        added = add(context, arrival, offer.dataset, offer.terms, choices, is_as_shown)
    offer.path.unlink(missing_ok=True)
    said = f"{arrival.name} is added." if added.written else f"{arrival.name} was there already."
    return build(context, [offer.dataset], said)


@contextmanager
def _opened(arrival: Arrival) -> Iterator[Arrival]:
    with TemporaryDirectory(dir=arrival.path.parent) as scratch:
        try:
            yield replace(arrival, cache=folder_at(Path(scratch)))
        except UnreadableError as error:
            raise UnreadableError(f"{arrival.name} cannot be read: {error}") from None


def _pending(
    context: Context, offer: Offer, arrival: Arrival, choices: Choices, reasons: Mapping[str, str]
) -> Pending:
    with _opened(arrival) as own:
        try:
            addition = add(context, own, offer.dataset, offer.terms, choices, lambda _: False)
        except HeadwaterError:
            # With no column known, the columns must still be shown, to be mapped by hand.
            check = checked(context, own, own.plan(context, offer.dataset), 1)
            if choices.columns or not check.problem:
                raise
            problem = "No column of the file is a field of the dataset. Choose their fields below."
            return Pending(offer, arrival, _described(context, offer, own, check, {}, problem))
        why = {
            m.column: "you chose it" if m.column in choices.columns else m.reason for m in addition.mappings
        }
        proposal = _described(context, offer, own, addition.check, why | dict(reasons), "")
    assert addition.assignment is not None
    lookups = addition.assignment.lookups
    proposal.new_entities = lookups["reason"].null_count()
    proposal.matched = lookups.height - proposal.new_entities
    proposal.lookups = lookups.sort(pl.col("reason").is_null(), maintain_order=True).head(_SHOWN).to_dicts()
    proposal.without_reference = addition.assignment.without_reference
    proposal.sharers, proposal.files, proposal.digest = addition.sharers, addition.files, _digest(addition)
    return Pending(offer, arrival, proposal)


def _digest(addition: Addition) -> str:
    assert addition.assignment is not None
    return fingerprint(addition.check.columns, digest_of(addition.assignment.lookups))


def _described(
    context: Context, offer: Offer, arrival: Arrival, check: Check, reasons: Mapping[str, str], problem: str
) -> Proposal:
    dataset, sample = context.folder.with_rules(offer.dataset)[0], sampled(arrival.path)
    columns = [
        Column(
            name,
            "" if field in (None, IGNORE) else str(field),
            reasons.get(name, ""),
            [cell[:_CELL] for cell in dict.fromkeys(sample.get(name, ())) if cell][:_EXAMPLES],
        )
        for name, field in check.columns.items()
    ]
    entries = check.entries.drop("entity", "prefix", "organisation", strict=False)
    entries = entries.select(column.name for column in entries if column.null_count() < entries.height)
    shown = entries.head(_SHOWN).select(pl.all().str.slice(0, _CELL))
    placed = check.entries.select("reference", shape=pl.coalesce(*dataset.shapes, pl.lit(None, pl.String)))
    kinds = [
        kind | {"count": check.issue_counts[kind["issue_type"], kind["field"]]}
        for kind in kinds_of(check.issues.lazy(), _EXAMPLES).collect().to_dicts()
    ]
    return Proposal(
        arrival.name,
        dataset.name,
        arrival.organisation or "",
        sorted(
            {f.name for f in dataset.fields.values() if f.matched} | {own.field for own in columns} - {""}
        ),
        columns,
        problem,
        check.lines.entries,
        [
            {"line": line, "values": row}
            for line, row in zip(check.line_numbers, shown.to_dicts(), strict=False)
        ],
        placed.drop_nulls("shape").fill_null("").rows(),
        [] if problem else faults_of(dataset, kinds, list(check.columns.items())),
    )
