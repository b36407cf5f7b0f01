"""The process that runs GDAL: one JSON request a line in, one reply a line out. See `gdal.py`."""

import errno
import json
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from shutil import disk_usage
from typing import Any, BinaryIO
from xml.parsers import expat

import pyarrow as pa
import pyogrio
from pyogrio._err import _ERROR_STACK, capture_errors
from pyogrio.errors import DataLayerError, DataSourceError

from headwater.model.errors import is_full_disk
from headwater.model.limits import XML_DEPTH

DRIVERS = {"GML", "LIBKML", "KML", "ESRIJSON", "GPKG", "ESRI Shapefile", "MapInfo File", "MEM"}
CONFIG = {
    # Guessing types would turn the reference 007 into 7.
    "GML_FIELDTYPES": "ALWAYS_STRING",
    # Or else the features after one with a damaged geometry are lost too.
    "GML_SKIP_CORRUPTED_FEATURES": "YES",
    "GML_SKIP_RESOLVE_ELEMS": "ALL",
    "LIBKML_EXTERNAL_STYLE": "NO",
    "OGR_GEOJSON_MAX_OBJ_SIZE": "0",
    "SHAPE_RESTORE_SHX": "YES",
    # So that a placemark's own id does not push aside an attribute named `id`.
    "LIBKML_ID_FIELD": "kml_id",
}
OPTIONS = {
    # The .gfs file lands beside the private copy, and saves parsing it again for each layer.
    "gml": {"WRITE_GFS": "YES", "DOWNLOAD_SCHEMA": "NO"},
    "esrijson": {"FEATURE_SERVER_PAGING": "NO"},
}
ALL_LAYERS = ("gml", "kml")
GEOMETRY = "\x01geometry"
SKIPPING = ". Skipping to next feature"
# WKB types from the geometry collection on can hold arcs.
FIRST_COMPOUND_TYPE = 7


class DamagedError(Exception):
    """The file ends early, or is not well formed."""


def convert(request: dict[str, Any]) -> dict[str, Any]:
    """Writes the file's features as an Arrow stream."""
    form, wanted = request["format"], request["layer"]
    path = ("ESRIJSON:" if form == "esrijson" else "") + request["path"]
    options = {"encoding": request["encoding"], **OPTIONS.get(form, {})}
    if form in ALL_LAYERS and not wanted:
        return merge_layers(path, options, request["result"])

    layers = pyogrio.list_layers(path).tolist() if form == "gpkg" or wanted else []
    names = [name for name, shape in sorted(layers, key=lambda row: row[1] is None)]
    if wanted and wanted.lower() not in map(str.lower, names):
        return {"error": f"it has no layer '{wanted}', only {', '.join(names[:20])}"}
    layer = wanted or (names[0] if names else 0)
    with (
        open_layer(path, layer, options) as (crs, reader),
        pa.ipc.new_stream(request["result"], reader.schema) as writer,
    ):
        for batch in reader:
            writer.write_batch(batch)
        return reply(reader.schema, crs) | {"layer": layer, "unread": [] if wanted else names}


def merge_layers(path: str, options: dict[str, Any], result: str) -> dict[str, Any]:
    """Lists no layers first, as that would parse the whole file once more, without our options."""
    tables: list[pa.Table] = []
    declared = None
    # Asking for a layer past the last is the only way to learn that there are no more.
    with suppress(DataLayerError):
        while True:
            with open_layer(path, len(tables), options) as (crs, reader):
                tables.append(reader.read_all())
            declared = declared or crs
    if not (tables and all(tables)):
        # XML that is not well formed gives no features, just as an empty collection does.
        with Path(path).open("rb") as file:
            check_xml(file)
    if not tables:
        return reply(pa.schema([]), None)
    table = (
        tables[0] if len(tables) == 1 else pa.concat_tables(map(as_text, tables), promote_options="default")
    )
    with pa.ipc.new_stream(result, table.schema) as writer:
        writer.write_table(table.combine_chunks(), max_chunksize=65_536)
    return reply(table.schema, declared)


def check_xml(file: BinaryIO) -> None:
    """GDAL gives up on a deep nest without a word."""
    parser, names = expat.ParserCreate(), list[str]()

    def start(name: str, _: object) -> None:
        names.append(name)
        if len(names) > XML_DEPTH:
            raise DamagedError(f"its elements are nested deeper than the limit of {XML_DEPTH}")

    parser.StartElementHandler, parser.EndElementHandler = start, lambda _: names.pop()
    parser.ParseFile(file)


@contextmanager
def open_layer(
    path: str, layer: str | int, options: dict[str, Any]
) -> Iterator[tuple[str | None, pa.RecordBatchReader]]:
    with pyogrio.open_arrow(path, layer=layer, use_pyarrow=True, datetime_as_string=True, **options) as (
        meta,
        reader,
    ):
        schema = renamed(reader.schema)

        def batches() -> Iterator[pa.RecordBatch]:
            start = 0
            for batch in watched(reader):
                batch.validate(full=True)
                columns = dict(zip(schema.names, batch.columns, strict=True))
                if GEOMETRY in columns and may_curve(columns[GEOMETRY]):
                    # GEOS needs line segments, and only pyogrio's other reader makes them.
                    part = {"skip_features": start, "max_features": len(batch)}
                    shapes = pyogrio.raw.read(path, layer=layer, columns=[], **part, **options)[2]
                    columns[GEOMETRY] = pa.array(shapes, schema.field(GEOMETRY).type)
                start += len(batch)
                yield pa.record_batch(columns, schema=schema)

        yield meta["crs"], pa.RecordBatchReader.from_batches(schema, batches())


def watched(reader: pa.RecordBatchReader) -> Iterator[pa.RecordBatch]:
    """GDAL's stream just ends at a fault, and pyogrio has no public way to hear of it."""
    while True:
        with capture_errors():
            batch = next(reader, None)
            # A CRS that PROJ does not know loses no feature.
            faults = [str(error)[:300] for error in _ERROR_STACK.get() if "PROJ" not in str(error)]
        if faults:
            raise DamagedError(faults[0])
        if batch is None:
            return
        yield batch


def may_curve(wkb: pa.Array) -> bool:
    kinds = {shape[1:3] for shape in wkb.to_pylist() if shape}
    return any(int.from_bytes(kind, "little") % 1000 >= FIRST_COMPOUND_TYPE for kind in kinds)


def renamed(schema: pa.Schema) -> pa.Schema:
    """Gives the geometry a known name, and a repeated name the suffix 2."""
    fields: dict[str, pa.Field] = {}
    for field in schema:
        shape = (field.metadata or {}).get(b"ARROW:extension:name") in (b"geoarrow.wkb", b"ogc.wkb")
        name = GEOMETRY if shape and GEOMETRY not in fields else field.name
        while name in fields:
            name += "2"
        fields[name] = pa.field(name, field.type)
    return pa.schema(fields.values())


def as_text(table: pa.Table) -> pa.Table:
    """Two layers may give one name two types."""
    plain = [
        f if f.name == GEOMETRY or f.type.num_fields or f.type == pa.binary() else f.with_type(pa.string())
        for f in table.schema
    ]
    return table.cast(pa.schema(plain))


def reply(schema: pa.Schema, crs: str | None) -> dict[str, Any]:
    return {"crs": crs, "geometry": GEOMETRY if GEOMETRY in schema.names else None, "unread": []}


def answer(request: dict[str, Any]) -> dict[str, Any]:
    try:
        with warnings.catch_warnings(record=True, action="always") as heard:
            result = convert(request)
        said = dict.fromkeys(str(warning.message) for warning in heard or ())
        return result | {"skipped": [text.partition(SKIPPING)[0][:300] for text in said if SKIPPING in text]}
    except (DamagedError, expat.ExpatError) as error:
        return {"error": f"it is damaged or cut off: {error}"}
    except (DataSourceError, DataLayerError, pa.ArrowException, ValueError, OSError) as error:
        # GDAL's own messages may quote the file, and need not say why a file beside it could not be made.
        if (isinstance(error, OSError) and is_full_disk(error)) or not disk_usage(request["path"]).free:
            return {"errno": errno.ENOSPC}
        return {"error": f"GDAL could not read it: {str(error).split(';')[0]}"}


def main() -> None:
    others = ",".join(set(pyogrio.list_drivers()) - DRIVERS)
    pyogrio.set_gdal_config_options(CONFIG | {"GDAL_SKIP": others})
    # GDAL_SKIP acts when drivers are registered, and pyogrio has no public way to do that again.
    pyogrio._ogr._register_drivers()
    if left := set(pyogrio.list_drivers()) - DRIVERS:
        sys.exit(f"these drivers could not be turned off: {sorted(left)}")
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())
    print("ready", flush=True)
    for line in sys.stdin:
        print(json.dumps(answer(json.loads(line))), flush=True)
