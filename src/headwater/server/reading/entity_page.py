"""An entity's page: each value with what is behind it, and its history."""

import json

import polars as pl
from fastapi import Response

from headwater.server.reading import about, records
from headwater.server.reading.provenance import provenance
from headwater.server.reading.readable import ReadableDataset
from headwater.server.reading.records import Record
from headwater.server.reading.shelf import Reader

_FIRST = ("name", "reference", "organisation")


def entity_page(reader: Reader, dataset: ReadableDataset, row: pl.DataFrame) -> Response:
    values, summary = row.row(0, named=True), about.summary(reader, dataset)
    traced = provenance(reader, dataset, values["entity"])
    place = {name: at for at, name in enumerate(_FIRST)} | dict.fromkeys(dataset.shapes, len(_FIRST) + 1)
    traced["fields"].sort(key=lambda field: place.get(field["field"], len(_FIRST)))
    shape = records.features(row, dataset.layout, "entity")[0]["geometry"]
    reference = values["reference"] or values["entity"]
    sources = about.sources(dataset)
    publishers = {name for event in traced["history"] for name in (event["organisation"] or "").split(";")}
    response = reader.visit.page(
        "reading/entity.html",
        about=summary,
        entity=values,
        title=f"{summary.title} {reference}"
        if values.get("name") in (None, reference)
        else str(values["name"]),
        fields=traced["fields"],
        history=traced["history"],
        shape=shape and json.loads(bytes(shape)),
        shapes=dataset.shapes,
        names={source.organisation: source.name for source in sources},
        sources=[source for source in sources if source.organisation in publishers],
        web_address=about.web_address,
    )
    response.headers["Vary"] = "Accept"
    return response


def choices_page(reader: Reader, wanted: str, choices: list[Record]) -> Response:
    return reader.visit.page("reading/choices.html", 300, wanted=wanted, choices=choices)
