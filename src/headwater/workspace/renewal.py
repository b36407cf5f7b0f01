"""Bringing an endpoint and its source up to date."""

import json

from headwater.model.resource import Endpoint, Source
from headwater.workspace.collection import Collection


def renew(collection: Collection, endpoint: Endpoint, source: Source) -> None:
    """An endpoint and source that are there already take the new settings, and are no longer ended."""
    parameters = json.dumps(endpoint.parameters) if endpoint.parameters else ""
    known = collection.endpoints.get(endpoint.hash, endpoint)
    settings = {
        "plugin": endpoint.plugin,
        "parameters": parameters * (endpoint.parameters != known.parameters),
    }
    terms = {
        "licence": source.licence,
        "attribution": source.attribution,
        "documentation-url": source.documentation_url,
        "start-date": source.start_date,
    }
    for name, cells in (("endpoint", settings), ("source", terms)):
        wanted = {column: cell for column, cell in cells.items() if cell} | {"end-date": ""}
        changes = {
            row.line: {column: cell for column, cell in wanted.items() if row[column] != cell}
            for row in collection.table(name)
            if row["endpoint"].lower() == endpoint.hash
            and (
                name == "endpoint"
                or (row["organisation"], row.several("pipelines")) == (source.organisation, source.datasets)
            )
        }
        collection.table(name).update({line: cells for line, cells in changes.items() if cells})
