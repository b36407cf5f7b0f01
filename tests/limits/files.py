"""The limits on a publisher's file."""

import gzip
import io
import json
import random
import struct
import zipfile

import headwater
from headwater.model import limits
from headwater.model.limits import GIB, MIB
from tests.limits.trial import trial

GML = '{}<all xmlns:gml="http://www.opengis.net/gml"><gml:featureMember><f><id>{}</id></f></gml:featureMember></all>'
SWOLLEN = "Unzipped size, against the packed size"
NESTED_SHAPE = "Nesting of a geometry, or its collections"
MULTIPOLYGON_OF_ONE = struct.pack("<BII", 1, 6, 1)


def read(bench, content):
    return bench.check(content).entries.height


def issues(bench, content):
    return bench.check(content).issues.select("issue_type", "message").rows()


def shape(bench, text):
    return issues(bench, f'id,geometry\n1,"{text}"\n')


def zipped(name, data, claimed=None):
    """`claimed` are the packed and unpacked sizes that its list gives."""
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, data)
        if claimed:
            archive.filelist[0].compress_size, archive.filelist[0].file_size = claimed
    return file.getvalue()


def parquet(column, **options):
    import pyarrow as pa
    from pyarrow import parquet

    table = pa.table({"id": column}).replace_schema_metadata(options.pop("metadata", None))
    parquet.write_table(table, file := io.BytesIO(), compression="zstd", **options)
    return file.getvalue()


@trial("File size", "model.limits:FILE_BYTES", says="larger than the limit of 256 GiB")
def file_size(bench):
    return bench.api.check(bench.sparse("a.csv", limits.FILE_BYTES + 1, "id\n1\n"), "places")


@trial("File size", says="larger than the limit of 256 GiB")
def file_size_in_a_flow(bench):
    bench.sparse("in/a.csv", limits.FILE_BYTES + 1, "id\n1\n")
    return bench.api.run(headwater.Flow("test").add("in", "files", path="in").add("out", "table"))


@trial("Unzipped size", "model.limits:UNPACKED_BYTES", says="more than the limit of 64 GiB")
def unzipped_size(bench):
    return read(bench, zipped("a.csv", "id\n", (GIB, limits.UNPACKED_BYTES + 1)))


@trial(
    SWOLLEN, "model.limits:SWOLLEN_BYTES", "model.limits:SWOLLEN_TIMES", says="1 GiB and 200 times its size"
)
def swollen_zip(bench):
    return read(bench, zipped("a.csv", "id\n", (MIB, GIB + 1)))


@trial(SWOLLEN, says="200 times its size")
def swollen_gzip(bench):
    bench.lower("model.limits.SWOLLEN_BYTES", 16 * MIB)
    return read(bench, gzip.compress(b"1\n" * MIB) * 1000)


@trial(SWOLLEN, says="200 times its size")
def swollen_parquet(bench):
    import pyarrow as pa

    bench.lower("model.limits.SWOLLEN_BYTES", 64 * MIB)
    column = pa.DictionaryArray.from_arrays([0] * 100_000, ["x" * 500_000])
    return read(bench, parquet(column, store_schema=False, write_statistics=False))


@trial("Line length, or a record's", "model.limits:RECORD_BYTES", says="a record is longer than 64 MiB")
def line_length(bench):
    return headwater.read_file(bench.sparse("a.csv", 2 * limits.RECORD_BYTES, "id,name\n" + "1,a\n" * 50_000))


@trial("Columns", "model.limits:COLUMNS", says="20,001 columns, and the limit is 20,000")
def columns(bench):
    return read(bench, "id" + ",a" * limits.COLUMNS + "\n1\n")


@trial("One JSON document", "model.limits:JSON_BYTES", says="may be 2 GiB at most")
def json_size(bench):
    return headwater.read_file(bench.sparse("a.json", limits.JSON_BYTES + 1, '[{"id": 1},\n'))


@trial("A workbook, unzipped", "model.limits:WORKBOOK_BYTES", says="more than the limit of 2 GiB")
def workbook_size(bench):
    return read(bench, zipped("xl/workbook.xml", "", (GIB, limits.WORKBOOK_BYTES + 1)))


@trial(
    "Cells of a sheet, up to its furthest value",
    "model.limits:SHEET_CELLS",
    says="column 16,384, and the limit",
)
def sheet_cells(bench):
    import openpyxl

    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = "id", "stray"
    book.save(file := io.BytesIO())
    return read(bench, file.getvalue())


@trial(
    "Cells of JSON records that share few members",
    "model.limits:SPARSE_CELLS",
    "model.limits:SPARSE_TIMES",
    says="19,000 different members, and the limit",
)
def sparse_json(bench):
    return read(bench, json.dumps([{f"k{n}": 1} for n in range(19_000)]))


@trial("Nesting of archives", "model.limits:ARCHIVE_DEPTH", says="nested more than 3 deep")
def nested_archives(bench):
    return read(bench, zipped("a.gz", gzip.compress(zipped("a.gz", gzip.compress(b"id\n1\n")))))


@trial("Nesting of JSON", 1000, says="JSON is nested too deeply")
def nested_json(bench):
    assert read(bench, '[{"id": ' + "[" * 800 + "]" * 800 + "}]") == 1
    return read(bench, '[{"id": ' + "[" * 100_000 + "]" * 100_000 + "}]")


@trial("Nesting of XML", "model.limits:XML_DEPTH", says="nested deeper than the limit of 50")
def nested_xml(bench):
    assert read(bench, GML.format("", "<a>" * 46 + "1" + "</a>" * 46)) == 1
    return read(bench, GML.format("", "<a>" * 100_000 + "1" + "</a>" * 100_000))


@trial("Nesting of XML", says="limit on input amplification")
def multiplying_entities(bench):
    entities = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(10))
    return read(bench, GML.format(f'<!DOCTYPE all [<!ENTITY e0 "x">{entities}]>', "&e10;"))


@trial(NESTED_SHAPE, "model.limits:GEOMETRY_DEPTH", says="invalid WKT")
def nested_wkt(bench):
    return shape(bench, "MULTISURFACE (" * 100_000 + ")" * 100_000)


@trial(NESTED_SHAPE, says="invalid WKT")
def nested_wkb(bench):
    return shape(bench, MULTIPOLYGON_OF_ONE.hex() * 100_000)


@trial(NESTED_SHAPE, says="invalid WKT")
def nested_geoparquet(bench):
    geo = json.dumps({"primary_column": "id", "columns": {"id": {}}})
    return issues(bench, parquet([MULTIPOLYGON_OF_ONE * 100_000], metadata={"geo": geo}))


@trial("Vertices of a geometry", "model.limits:VERTICES", says="more than the limit of 5,000,000 vertices")
def vertices(bench):
    return shape(bench, "POLYGON ((" + "0 0," * limits.VERTICES + "0 0))")


@trial(
    "Times that a polygon crosses itself",
    "model.limits:CROSSINGS",
    says="not fixable.*more than 10,000 times",
)
def crossings(bench):
    chance = random.Random(1).random
    return shape(bench, f"POLYGON ((0 0,{''.join(f'{chance()} {chance()},' for _ in range(3000))}0 0))")
