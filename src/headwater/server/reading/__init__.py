"""Queries, entities, downloads and catalogues."""

from headwater.server.reading import (
    dataset_pages,
    datasets,
    dcat,
    entities,
    ogc,
    originals,
    queries,
    query_page,
)
from headwater.server.reading.shelf import shelf
from headwater.server.subject import Link, Subject

subject = Subject(
    api=(datasets.router, entities.router, queries.router, ogc.router, dcat.router),
    pages=(dataset_pages.router, originals.router, query_page.router),
    links=(
        Link("Datasets", "/datasets", "Explore", "dataset", "Search, map and download, and trace any value."),
        Link("Query", "/query", "Explore", "query", "Ask in SQL or SPARQL, and see a table, map or chart."),
    ),
    services=(shelf,),
)
