"""GML, KML, Esri JSON, GeoPackage, shapefile and MapInfo, through GDAL.

GDAL runs in a process of its own, with only these formats' drivers, on a copy of the file in an
empty folder. So a file can neither crash a build nor lead GDAL to another file or the network.
"""

import atexit
import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from queue import LifoQueue
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl
import pyarrow as pa

from headwater.model import limits
from headwater.model.errors import UnreadableError
from headwater.model.rules import Format
from headwater.read import features, lines
from headwater.read.delimited import open_text
from headwater.read.lines import Note, Reading
from headwater.read.text import encoding_of

COMPANIONS = {
    ".shp": (".shx", ".dbf", ".prj", ".cpg"),
    ".tab": (".dat", ".map", ".id", ".dbf"),
    ".mif": (".mid",),
}
_SUFFIXES = {"gml": ".gml", "kml": ".kml", "esrijson": ".json", "gpkg": ".gpkg", "shapefile": ".shp"}
_OTHER_TABLES = re.compile(rb"(?im)^\s*(open\s+table|create\s+view|file\s+\")|isseamless")
# Servers say UTF-8 or Latin-1 whatever they send, so only another encoding is taken at its word.
_XML_ENCODING = re.compile(rb"""\s*<\?xml[^>]*encoding=["'](?!utf|iso-8859-1["'])([\w-]+)""", re.IGNORECASE)
_UNSTATED_CODE_PAGES = (b"\x00", b"\x57")

Worker = subprocess.Popen[str]
_idle: LifoQueue[Worker | None] = LifoQueue()
# Each has its own copy of GDAL to load, which costs more than a second one saves on two cores.
for _ in range(max(1, (os.cpu_count() or 1) // 2)):
    _idle.put(None)


def read(form: Format, path: Path, reading: Reading) -> Iterator[pl.Series]:
    with TemporaryDirectory(prefix="headwater-") as folder:
        copy = _copy_alone(form, path, Path(folder), reading)
        result = Path(folder, "result")
        reply = _ask({
            "format": form,
            "path": str(copy),
            "result": str(result),
            "layer": reading.convert.layer,
            "encoding": _dbf_encoding(copy, reading) if form == "shapefile" else None,
        })  # fmt: skip
        if "error" in reply:
            raise UnreadableError(reply["error"].replace(str(copy), "the file"))
        reading.crs = reply["crs"]
        reading.notes += [Note("unreadable feature", said) for said in reply["skipped"]]
        if reply["unread"]:
            reading.note_unread("layer", reply["layer"], reply["unread"])
        if not result.exists():
            return
        with pa.OSFile(str(result)) as file, pa.ipc.open_stream(file) as stream:
            for batch in features.to_lines(stream.schema, stream, reply["geometry"]):
                yield _single_spaced(batch) if form == "kml" else batch


def _single_spaced(batch: pl.Series) -> pl.Series:
    return batch.list.eval(pl.element().str.replace_all(r"\s{2,}|[^\S ]", " "))


def _copy_alone(form: Format, path: Path, folder: Path, reading: Reading) -> Path:
    suffix = _SUFFIXES.get(form)
    if form in ("gml", "kml", "esrijson"):
        return _copy_as_utf8(path, folder / f"data{suffix}", reading)
    if suffix is None:
        with path.open("rb") as file:
            head = file.read(lines.BATCH_BYTES)
        suffix = ".tab" if head.lstrip().lower().startswith(b"!table") else ".mif"
        if suffix == ".tab" and _OTHER_TABLES.search(head):
            raise UnreadableError("it is a MapInfo view of other files, not a table")
    copy = Path(shutil.copyfile(path, folder / f"data{suffix}"))
    if companions := COMPANIONS.get(suffix):
        found = [
            other
            for other in path.parent.iterdir()
            if other.stem.lower() == path.stem.lower() and other.suffix.lower() in companions
        ]
        if not found:
            raise UnreadableError(
                f"it is a {suffix} file without its {', '.join(companions)}; zip them together"
            )
        for other in found:
            shutil.copyfile(other, copy.with_suffix(other.suffix.lower()))
    return copy


def _copy_as_utf8(path: Path, copy: Path, reading: Reading) -> Path:
    """Some of GDAL's drivers read nothing else."""
    with path.open("rb") as file:
        declared = _XML_ENCODING.match(file.read(200))
    with (
        open_text(path, reading, declared and declared[1].decode()) as text,
        copy.open("w", encoding="utf-8", newline="") as file,
    ):
        block = re.sub(r"^[\ufeff\s]*(<\?xml.*?\?>\s*)?", "", text.read(1000)) + text.read(limits.MIB)
        while block:
            if copy.suffix == ".json" and ('"curveRings"' in block or '"curvePaths"' in block):
                raise UnreadableError("it has Esri curves; ask its server for returnTrueCurves=false")
            file.write(block)
            block = text.read(limits.MIB)
    return copy


def _dbf_encoding(shapefile: Path, reading: Reading) -> str | None:
    """None where the shapefile states its encoding itself."""
    table = shapefile.with_suffix(".dbf")
    if reading.convert.encoding or shapefile.with_suffix(".cpg").exists() or not table.exists():
        return reading.convert.encoding
    with table.open("rb") as file:
        head = file.read(lines.BATCH_BYTES)
    records = head[int.from_bytes(head[8:10], "little") :].replace(b"\x00", b" ")
    return encoding_of(records, reading.encodings) if head[29:30] in _UNSTATED_CODE_PAGES else None


def _ask(request: dict[str, Any]) -> dict[str, Any]:
    with _worker() as worker:
        assert worker.stdin is not None
        assert worker.stdout is not None
        print(json.dumps(request), file=worker.stdin, flush=True)
        if not (answer := worker.stdout.readline()):
            raise UnreadableError("GDAL crashed on it, so it is probably damaged")
        reply: dict[str, Any] = json.loads(answer)
        return reply


@contextmanager
def _worker() -> Iterator[Worker]:
    worker = _idle.get()
    try:
        if worker is None or worker.poll() is not None:
            worker = _start()
        yield worker
    except BaseException:
        if worker:
            _stop(worker)
        raise
    finally:
        _idle.put(worker)


def _start() -> Worker:
    script = Path(__file__).with_name("gdal_worker.py")
    environment = {
        k: v for k, v in os.environ.items() if not k.startswith(("GDAL_", "OGR_", "GML_", "LIBKML_"))
    }
    worker = subprocess.Popen(
        [sys.executable, "-P", str(script)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        env=environment | {"OPENBLAS_NUM_THREADS": "1"},
        text=True,
    )
    assert worker.stdout is not None
    if not worker.stdout.readline():
        # Not the file's fault, so this must fail the run and not be remembered as the file's outcome.
        raise OSError(f"GDAL did not start: {worker.communicate()[1].strip().rpartition(chr(10))[2]}")
    atexit.register(_stop, worker)
    return worker


def _stop(worker: Worker) -> None:
    if worker.returncode is None:
        worker.kill()
        worker.communicate()
