"""What a run's visits mean for resource.csv."""

from collections.abc import Iterable, Mapping, Sequence

from headwater.model.resource import Resource, Source, Visit
from headwater.workspace.sightings import Sightings
from headwater.workspace.table import Row, Table


class Listing:
    def __init__(
        self, visits: Sequence[Visit], sources: Mapping[str, Sequence[Source]], ended: Iterable[str]
    ) -> None:
        given = {visit.endpoint: visit.resource for visit in visits if visit.resource}
        # An endpoint that failed is not among these, so what it gave before stays current.
        self._given = dict.fromkeys(ended, "") | given
        self._brought: dict[str, dict[str, list[str]]] = {}
        for endpoint, name in given.items():
            cells = self._brought.setdefault(name, {"organisations": [], "datasets": [], "endpoints": []})
            cells["endpoints"].append(endpoint)
            for source in sources.get(endpoint, ()):
                cells["organisations"].append(source.organisation)
                cells["datasets"].extend(source.datasets)

    def changes(
        self, table: Table, sightings: Sightings, today: str
    ) -> tuple[dict[int, dict[str, str]], list[str]]:
        """The cells to set on each line, and the resources that have no line yet."""
        latest = sightings.latest | self._given
        changes: dict[int, dict[str, str]] = {}
        unlisted = dict.fromkeys(self._brought)
        for row in table:
            name, endpoints = row["resource"], [endpoint.lower() for endpoint in row.several("endpoints")]
            if name in self._brought:
                unlisted.pop(name, None)
                if cells := self._seen_again(row):
                    changes[row.line] = cells
            elif (
                not row["end-date"]
                and any(endpoint in self._given for endpoint in endpoints)
                and all(latest.get(endpoint, name) != name for endpoint in endpoints)
            ):
                changes[row.line] = {"end-date": sightings.last_day.get(name, today)}
        return changes, list(unlisted)

    def _seen_again(self, row: Row) -> dict[str, str]:
        cells = {"end-date": ""} if row["end-date"] else {}
        for column, new in self._brought[row["resource"]].items():
            if (extended := merged(row.several(column), new)) != row.several(column):
                cells[column] = ";".join(extended)
        return cells

    def row(self, known: Resource) -> dict[str, str]:
        brought = self._brought[known.hash].items()
        cells = {column: ";".join(merged(getattr(known, column), new)) for column, new in brought}
        return {"resource": known.hash, "start-date": known.start_date} | cells


def merged(*groups: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(item for group in groups for item in group if item))
