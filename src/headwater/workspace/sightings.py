"""What a collection's log says was last seen, and where."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path

from headwater.workspace.table import Row


class Sightings:
    def __init__(self, log: Iterable[Row], daily: Path) -> None:
        """`daily` is digital-land's folder of one JSON file for each day and endpoint."""
        seen = [(r["entry-date"], r["endpoint"].lower(), r["resource"]) for r in log if r["resource"]]
        seen += _not_yet_in_table(daily, max(seen)[0][:10] if seen else "")
        seen.sort(key=lambda sighting: sighting[0])
        # Each endpoint's latest resource, and each resource's last day.
        self.latest = {endpoint: resource for _, endpoint, resource in seen}
        self.last_day = {resource: time[:10] for time, _, resource in seen if time}


def _not_yet_in_table(daily: Path, last_day: str) -> Iterator[tuple[str, str, str]]:
    for day in (day for day in daily.glob("????-??-??") if day.name > last_day):
        for path in day.glob("*.json"):
            try:
                resource = json.loads(path.read_bytes())["resource"]
            except (ValueError, KeyError, TypeError, RecursionError):
                continue
            if isinstance(resource, str) and resource.isalnum():
                yield day.name, path.stem, resource
