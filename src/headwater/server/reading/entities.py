"""Entities by number or by `prefix:reference`, and those that have moved or gone."""

from functools import partial
from typing import NamedTuple

import polars as pl
from fastapi import APIRouter, HTTPException, Response
from fastapi.responses import RedirectResponse

from headwater.access.errors import NotFoundError
from headwater.model import columns as c
from headwater.server.reading import records
from headwater.server.reading.entity_page import choices_page, entity_page
from headwater.server.reading.provenance import provenance
from headwater.server.reading.readable import ReadableDataset
from headwater.server.reading.records import MEDIA, Record, preferred, respond
from headwater.server.reading.search import whole_number
from headwater.server.reading.shelf import Reader, Reading
from headwater.server.subject import allow

router = APIRouter(tags=["Reading"])
_ANSWERS: dict[int | str, Record] = {
    200: {"content": {media_type: {} for media_type in MEDIA.values()}},
    300: {"description": "Several entities go by that. `choices` lists them."},
    301: {"description": "It has been merged into the entity at `Location`."},
    410: {"description": "It has been retired."},
}


class Found(NamedTuple):
    dataset: ReadableDataset
    row: pl.DataFrame


@router.get("/api/entities/{number}/provenance", summary="Where each of an entity's values came from")
@allow("public")
def entity_provenance(reader: Reading, number: int, dataset: str = "") -> Response:
    """Each field with every entry that had a say, the winner first, and the entity's history."""
    if not (found := _find(_datasets(reader, dataset), str(number), "")):
        raise NotFoundError(f"There is no entity {number}.")
    return respond(provenance(reader, found[0].dataset, number))


@router.get("/entity/{wanted:path}", summary="An entity, at its lasting address", responses=_ANSWERS)
@router.get("/api/entities/{wanted:path}", summary="An entity", responses=_ANSWERS)
@allow("public")
def entity(reader: Reading, wanted: str, dataset: str = "", organisation: str = "") -> Response:
    """`wanted` is its number or `prefix:reference`, perhaps with `.json`, `.geojson` or `.jsonld`.

    Without an extension, the Accept header chooses. `dataset` and `organisation` choose among several.
    """
    datasets = _datasets(reader, dataset)
    stem, _, extension = wanted.rpartition(".")
    # A reference may itself end like a file's name.
    if extension not in MEDIA or _find(datasets, wanted, organisation):
        stem, extension = wanted, ""
    form = extension or preferred(reader.visit.request, MEDIA)
    base = "/api/entities" if reader.visit.request.scope["path"].startswith("/api/") else "/entity"
    suffix = extension and f".{extension}"
    if not (found := _find(datasets, stem, organisation)):
        return RedirectResponse(f"{base}/{_successor(datasets, stem, organisation)}{suffix}", 301)
    if len(found) > 1:
        choices = [_choice(own, base, suffix) for own in found]
        if form == "html":
            return choices_page(reader, stem, choices)
        return respond({"detail": f"Several entities go by '{stem}'.", "choices": choices}, status=300)
    return _shown(reader, *found[0], form)


def _datasets(reader: Reader, name: str) -> list[ReadableDataset]:
    wanted = name and reader.find(name).name
    return [dataset for dataset in reader.datasets() if wanted in ("", dataset.name)]


def _find(datasets: list[ReadableDataset], wanted: str, organisation: str) -> list[Found]:
    number, (prefix, _, reference) = whole_number(wanted), wanted.partition(":")
    found = []
    for dataset in datasets:
        if number is not None:
            rows = dataset.having("entity", pl.Series([number]))
        elif reference and dataset.columns["reference"].base == "text":
            rows = dataset.having("reference", pl.Series([reference]))
        elif reference:
            same = pl.col("reference").cast(pl.String) == reference
            rows = dataset.rows.lazy().filter(same).collect()
        else:
            continue
        for at in range(rows.height):
            if (number is not None or rows["prefix"][at] == prefix) and organisation in (
                "",
                rows["organisation"][at],
            ):
                found.append(Found(dataset, rows.slice(at, 1)))
    return found


def _successor(datasets: list[ReadableDataset], wanted: str, organisation: str) -> int:
    """The entity that a number was merged into, or that once went by a reference."""
    number, (prefix, _, reference) = whole_number(wanted), wanted.partition(":")
    for dataset in datasets:
        if number is not None:
            if old := dataset.made.get("moved", partial(_moved, dataset)).get(number):
                if old[0] == 410 or old[1] is None:
                    raise HTTPException(410, f"Entity {number} has been retired.")
                return int(old[1])
        elif reference:
            former = dataset.made.get("former", partial(_former, dataset))
            rows = former.filter(
                prefix=prefix, reference=reference, **({"organisation": organisation} if organisation else {})
            )
            if rows[c.ENTITY].n_unique() == 1:
                return int(rows[c.ENTITY][0])
    raise NotFoundError(f"There is no entity '{wanted}'. Give its number, or prefix:reference.")


def _moved(dataset: ReadableDataset) -> dict[int, tuple[int, int | None]]:
    rows = dataset.stored("old_entity").select("old_entity", "status", "entity").collect()
    return {old: (status, new) for old, status, new in rows.iter_rows()}


def _former(dataset: ReadableDataset) -> pl.DataFrame:
    names = [c.ENTITY, "prefix", "reference"]
    entries = dataset.stored("entry").select(*names, "organisation")
    return entries.join(dataset.stored("entity"), on=names, how="anti").unique().collect()


def _choice(found: Found, base: str, suffix: str) -> Record:
    row, name = found.row.row(0, named=True), found.dataset.name
    about = {field: row.get(field) for field in ("entity", "name", "organisation")}
    return about | {"dataset": name, "href": f"{base}/{row['entity']}{suffix}?dataset={name}"}


def _shown(reader: Reader, dataset: ReadableDataset, row: pl.DataFrame, form: str) -> Response:
    if form == "html":
        return entity_page(reader, dataset, row)
    if form == "jsonld":
        body = records.linked(row, dataset, reader.visit.url)
    elif form == "geojson":
        body = records.features(row, dataset.layout, "entity")[0]
        body["properties"].setdefault("dataset", dataset.name)
    else:
        body = {"entity": None, "dataset": dataset.name} | records.records(row, dataset.layout)[0]
    return respond(body, MEDIA[form], Link=f'</entity/{row["entity"][0]}>; rel="canonical"')
