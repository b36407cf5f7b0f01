"""Takes a file or URL into a workspace: its endpoint, source, column rules and entities, all or none."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from types import MappingProxyType
from typing import NamedTuple

import msgspec

from headwater.api.arrival import Arrival, checked
from headwater.api.context import Context
from headwater.datasets.assign import Assigner, Assignment
from headwater.datasets.check import Check
from headwater.datasets.mappings import ColumnMapping, propose
from headwater.datasets.plan import Plan
from headwater.datasets.published import Published
from headwater.model.dataset import Dataset
from headwater.model.errors import HeadwaterError, UsageError, suggest
from headwater.model.masking import masked
from headwater.model.resource import Source
from headwater.model.rules import Convert
from headwater.store.collected import send_resources
from headwater.store.store import EDITS
from headwater.workspace.checks import conversion
from headwater.workspace.collection import Collection, is_gone
from headwater.workspace.column_rules import add_column_rules, check_field
from headwater.workspace.draft import Draft, drafting
from headwater.workspace.folder import WorkspaceFolder
from headwater.workspace.organisations import list_organisation
from headwater.workspace.renewal import renew

_PREVIEWED = 100


@dataclass(frozen=True)
class Addition:
    """What `add` does, or would."""

    # With the new mappings, and before the new entities.
    check: Check
    resource: str
    endpoint: str
    plugin: str
    organisation: str
    new_organisation: bool
    # Other organisations that publish the very same bytes, and so share the resource.
    sharers: tuple[str, ...]
    mappings: tuple[ColumnMapping, ...]
    # None if no entities were to be assigned.
    assignment: Assignment | None
    # The workspace's files that change; none if it has all this already.
    files: tuple[str, ...]
    written: bool = False


class Terms(NamedTuple):
    licence: str
    attribution: str
    documentation_url: str
    start_date: str


class Choices(NamedTuple):
    # Columns whose field, or IGNORE, the user has given.
    columns: Mapping[str, str]
    propose: bool
    assign: bool
    # Cells of convert.csv, for what would be misjudged in this endpoint's files.
    convert: Mapping[str, str] = MappingProxyType({})


def check_request(folder: WorkspaceFolder, where: str, terms: Terms) -> None:
    """What can be refused before anything is fetched."""
    if masked(where) != where:
        raise UsageError(
            f"{masked(where)} holds a secret, and endpoint.csv is for keeping in git. Take it out of the "
            "URL, and name its environment variable in --parameters, as docs/collecting.md shows."
        )
    if not re.fullmatch(r"(\d{4}-(0[1-9]|1[0-2])-(0[1-9]|[12]\d|3[01]))?", terms.start_date):
        raise UsageError(f"The start date '{terms.start_date}' is not an ISO date. Write it like 2024-03-31.")
    licences = folder.specification.wording("licence")
    if terms.licence and licences and terms.licence not in licences:
        raise UsageError(
            f"specification/licence.csv has no '{terms.licence}'. {suggest(terms.licence, licences)}"
        )


def add(
    context: Context,
    arrival: Arrival,
    name: str,
    terms: Terms,
    choices: Choices,
    confirm: Callable[[Addition], bool],
) -> Addition:
    dataset, arrival = context.folder.dataset(name), replace(arrival, joins=True)
    # No lock is held while the user thinks. If another command edits the tables meanwhile, it starts again.
    while True:
        with drafting(context.folder, dataset) as draft:
            addition = _drafted(context, draft, arrival, dataset, terms, choices)
            if not confirm(addition) or not addition.files:
                return addition
            with context.store.locked(EDITS, lambda: context.progress("Waiting for another run", 0, 1)):
                if draft.is_current():
                    draft.land()
                    send_resources(context.folder, dataset.collection, context.progress)
                    return replace(addition, written=True)


def _drafted(
    context: Context, draft: Draft, arrival: Arrival, dataset: Dataset, terms: Terms, choices: Choices
) -> Addition:
    def planned() -> Plan:
        return arrival.plan(context._replace(folder=draft.open()), dataset.name)

    if not (curie := arrival.organisation):
        raise UsageError("Name the organisation that publishes the file.")
    is_new = list_organisation(draft.open(), curie)
    sharers = _sharers(context.folder.collection(dataset.collection), arrival, curie, choices)
    if choices.convert:
        _convert(planned(), arrival, choices.convert)
    asked = [ColumnMapping(column, field, "as you asked") for column, field in choices.columns.items()]
    mappings = _map(planned(), arrival, asked) if asked else ()
    if choices.propose and not sharers:
        mappings += _map(plan := planned(), arrival, propose(plan, plan.resources[0]))
    check = checked(context, arrival, plan := planned(), _PREVIEWED)
    _refuse_if_useless(check, arrival, dataset, choices)
    assignment = _assign(context, arrival, plan) if choices.assign else None
    _record(context, draft, dataset, arrival, curie, terms)
    endpoint, files = arrival.endpoint, tuple(draft.edited())
    return Addition(
        check,
        arrival.hash,
        endpoint.hash,
        endpoint.plugin,
        curie,
        is_new,
        sharers,
        mappings,
        assignment,
        files,
    )


def _sharers(collection: Collection, arrival: Arrival, curie: str, choices: Choices) -> tuple[str, ...]:
    """A resource is its bytes, so another publisher may have it already, and would get any rule for it."""
    for row in collection.table("old-resource"):
        if row["old-resource"] == arrival.hash and is_gone(row):
            raise HeadwaterError(f"{arrival.name} was not added: {row.place} retires this very file.")
    known = (resource for resource in collection.resources if resource.hash == arrival.hash)
    sharers = tuple(other for resource in known for other in resource.organisations if other != curie)
    if sharers and (choices.columns or choices.convert):
        option, table = ("map", "column") if choices.columns else (next(iter(choices.convert)), "convert")
        raise UsageError(
            f"{arrival.name} is byte for byte a file of {', '.join(sharers)}, so --{option} would change "
            f"their values too. If that is meant, edit {table}.csv."
        )
    return sharers


def _assign(context: Context, arrival: Arrival, plan: Plan) -> Assignment:
    """Numbers this file's references alone. They may be copies of things that no build has seen yet."""
    unbuilt = []
    if plan.dataset.shapes:
        published = Published.of(context.store, plan.dataset.name)
        seen = {arrival.hash, *(published.scan("resource").collect()["resource"] if published else ())}
        unbuilt = [
            resource for resource in context.folder.resources(plan.dataset) if resource.hash not in seen
        ]
    plan = replace(plan, resources=[*unbuilt, *plan.resources])
    assigner = Assigner(plan, context.store, arrival.cache, context.executor, context.progress)
    if (assignment := assigner.propose(arrival.hash)).lookups.height:
        assigner.write(assignment)
    return assignment


def _convert(plan: Plan, arrival: Arrival, given: Mapping[str, str]) -> None:
    wanted, present = conversion(given), plan.book.for_resource(plan.resources[0]).convert
    if any(getattr(wanted, name) != getattr(present, name) for name in given):
        row = {"dataset": plan.dataset.name, "endpoint": arrival.endpoint.hash, **given}
        plan.book.table("convert").append(
            ("dataset", "endpoint", "resource", *Convert.__struct_fields__), [row]
        )


def _map(plan: Plan, arrival: Arrival, mappings: list[ColumnMapping]) -> tuple[ColumnMapping, ...]:
    """Adds the rules that the endpoint does not have yet, and returns those."""
    for mapping in mappings:
        check_field(plan.dataset, mapping.field)
    present = {(rule.column, rule.field) for rule in plan.book.for_resource(plan.resources[0]).column}
    if new := tuple(mapping for mapping in mappings if (mapping.column, mapping.field) not in present):
        table, pairs = plan.book.table("column", "column", "field"), [(m.column, m.field) for m in new]
        add_column_rules(table, plan.dataset.name, arrival.endpoint.hash, pairs, plan.today)
    return new


def _refuse_if_useless(check: Check, arrival: Arrival, dataset: Dataset, choices: Choices) -> None:
    if check.problem:
        remedy = "Or give --map COLUMN=FIELD, --encoding, --sheet or --layer."
        raise HeadwaterError(f"{arrival.name} was not added: {check.problem} {remedy}")
    for column in choices.columns:
        if dataset.profile.fold(column) not in map(dataset.profile.fold, check.columns):
            raise UsageError(f"{arrival.name} has no column '{column}'. {suggest(column, check.columns)}")


def _record(
    context: Context, draft: Draft, dataset: Dataset, arrival: Arrival, curie: str, terms: Terms
) -> None:
    """The arrival is not logged if these bytes are already this endpoint's current ones, from this source."""
    endpoint = arrival.endpoint
    source = Source(endpoint.hash, curie, (dataset.name,), *terms[:3], start_date=terms.start_date)
    renew(draft.open().collection(dataset.collection), endpoint, source)
    collection = draft.open().collection(dataset.collection)
    sourced = any(
        s.organisation == curie and dataset.name in s.datasets and not s.end_date
        for s in collection.sources.get(endpoint.hash, [])
    )
    known = (r for r in collection.resources if r.hash == arrival.hash and not r.end_date)
    held = any(
        curie in r.organisations
        and dataset.name in r.datasets
        and (sourced or endpoint.url.startswith("file:"))
        for r in known
    )
    if (
        held
        and (context.folder.root / "collection" / dataset.collection / "resource" / arrival.hash).exists()
    ):
        return
    collection.keep(arrival.path, arrival.hash)
    endpoint = msgspec.structs.replace(endpoint, start_date=terms.start_date)
    collection.record(arrival.hash, endpoint, source, context.clock(), arrival.content_type)
