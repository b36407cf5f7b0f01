"""The endpoints that need attention, and each organisation's issues."""

from collections.abc import Iterator, Sequence
from datetime import date, timedelta
from http import HTTPStatus
from itertools import takewhile
from operator import itemgetter
from typing import NamedTuple

import polars as pl

from headwater.api.context import Context
from headwater.datasets.health import Health, issue_counts
from headwater.model.errors import UsageError
from headwater.model.masking import masked
from headwater.model.resource import Endpoint, Resource
from headwater.workspace.collection import Collection
from headwater.workspace.collections import chosen_collections
from headwater.workspace.table import Row

_PHRASES = {str(known.value): f"HTTP {known.value} {known.phrase}" for known in HTTPStatus}

STATES = ("failing", "empty", "stale", "never collected")
# An endpoint that nobody has tried for this long is stale, whatever its publisher has done.
UNFETCHED_DAYS = 30
_COLUMNS = ("state", "collection", "organisation", "endpoint", "since", "last_good", "cause", "url")


class Status(NamedTuple):
    # A row for each endpoint and state that it is in, the most pressing first.
    endpoints: pl.DataFrame
    # For each dataset and organisation, the issues of each severity in its current resources.
    issues: pl.DataFrame
    # The endpoints that have started and not ended.
    active: int
    # Current resources that no build has read, of which emptiness and issues are not known.
    unbuilt: int


class History(NamedTuple):
    """Of one endpoint, oldest first."""

    fetches: list[Row]
    resources: list[Resource]

    @property
    def good(self) -> list[Row]:
        return [row for row in self.fetches if row["resource"]]

    @property
    def last_good(self) -> str | None:
        days = [_day(row) for row in self.good] + [r.end_date or r.start_date for r in self.resources]
        return max(days, default="") or None

    @property
    def current(self) -> Resource | None:
        logged = {row["resource"] for row in self.good[-1:]}
        listed = [r for r in self.resources if r.hash in logged or not r.end_date]
        return max(listed, key=lambda resource: (resource.hash in logged, resource.recency), default=None)


def status(context: Context, collections: Sequence[str], stale_days: int) -> Status:
    if stale_days < 0:
        raise UsageError("The days after which an endpoint is stale cannot be fewer than 0.")
    today, health = context.folder.today, Health(context.store)
    rows, active = [], 0
    current: dict[str, dict[str, Resource]] = {}
    for collection in chosen_collections(context.folder, collections):
        for endpoint, history in _active(collection, today.isoformat()):
            active += 1
            publishers = {source.organisation for source in collection.sources.get(endpoint.hash, [])}
            named = collection.name, ";".join(sorted(publishers)) or None, endpoint.hash
            rows += [
                (state, *named, since or None, history.last_good, masked(cause), masked(endpoint.url))
                for state, since, cause in _troubles(endpoint, history, health, today, stale_days)
            ]
        for resource in current_resources(collection, today.isoformat()):
            for dataset in resource.datasets:
                current.setdefault(dataset, {})[resource.hash] = resource
    rows.sort(key=lambda row: (STATES.index(row[0]), row[1], row[2] or ""))
    unbuilt = {
        name for dataset, names in current.items() for name in names if not health.knows(dataset, name)
    }
    endpoints = pl.DataFrame(rows, dict.fromkeys(_COLUMNS, pl.String), orient="row")
    return Status(endpoints, issue_counts(health, current), active, len(unbuilt))


def current_resources(collection: Collection, today: str) -> Iterator[Resource]:
    for resource in (r for r in collection.resources if not r.end_date and not r.retired):
        if not (resource.endpoints and all(collection.has_ended(e, today) for e in resource.endpoints)):
            yield resource


def histories(collection: Collection, *, whole: bool = True) -> dict[str, History]:
    """Unless they are `whole`, they may lack fetches that were like those before and after."""
    found = {name: History([], []) for name in collection.endpoints}
    for row in sorted(collection.table("log") if whole else collection.fetches, key=itemgetter("entry-date")):
        if history := found.get(row["endpoint"].lower()):
            history.fetches.append(row)
    for resource in collection.resources:
        for name in found.keys() & resource.endpoints:
            found[name].resources.append(resource)
    return found


def _active(collection: Collection, today: str) -> Iterator[tuple[Endpoint, History]]:
    for name, history in histories(collection, whole=False).items():
        if (endpoint := collection.endpoints[name]).start_date <= today and not collection.has_ended(
            name, today
        ):
            yield endpoint, history


def _troubles(
    endpoint: Endpoint, history: History, health: Health, today: date, stale_days: int
) -> Iterator[tuple[str, str, str]]:
    """Each state, since when, and why."""

    def over(days: int, day: str) -> bool:
        return "" < day < (today - timedelta(min(days, today.toordinal() - 1))).isoformat()

    if not history.fetches and not history.resources:
        yield "never collected", endpoint.start_date, "it has not been fetched"
        return
    failures = list(takewhile(lambda row: not row["resource"], reversed(history.fetches)))
    fetched = max(map(_day, history.fetches), default="")
    changed = max((resource.start_date for resource in history.resources), default="")
    if failures:
        yield "failing", _day(failures[-1]), cause_of(failures[0])
    # A file that was added by hand, or uploaded, is not fetched again.
    elif over(UNFETCHED_DAYS, fetched) and not endpoint.url.startswith(("file:", "upload:")):
        yield "stale", fetched, f"not fetched for over {UNFETCHED_DAYS} days"
    elif over(stale_days, changed):
        yield "stale", changed, f"no new resource for over {stale_days:,} days"
    if (resource := history.current) and (cause := health.why_empty(resource)):
        yield "empty", resource.start_date, cause


def _day(fetch: Row) -> str:
    return fetch["entry-date"][:10]


def cause_of(fetch: Row) -> str:
    """Headwater writes a cause in `status`, and digital-land in `exception`."""
    code = fetch["status"]
    said = _PHRASES.get(code, f"HTTP {code}" if code.isdigit() else code)
    if code == "200" and not fetch["exception"]:
        said += ", but nothing was kept"
    return ": ".join(filter(None, [said, fetch["exception"]])) or "no cause was logged"
