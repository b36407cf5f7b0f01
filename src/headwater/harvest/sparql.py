"""SPARQL over all sources as one graph. The query may be a stranger's, so it runs apart and under limits."""

import io
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Literal, NamedTuple, cast

import pyoxigraph
from pyoxigraph import QueryResultsFormat, RdfFormat

from headwater.collect.process import LimitError, Limits, Log, run_process
from headwater.harvest import sparql_worker
from headwater.model.errors import HeadwaterError, UsageError
from headwater.model.limits import MIB
from headwater.store.graph import Graph
from headwater.store.store import Store

QUERY_BYTES = MIB


class QueryLimits(NamedTuple):
    seconds: float
    # Also the most that its result may take as text.
    memory_bytes: int
    # A result with more rows is refused, never cut short.
    rows: int | None


class Answer(NamedTuple):
    kind: Literal["rows", "boolean", "graph"]
    # At the start of SPARQL's TSV, or of N-Triples for a graph. An ASK has the one variable `boolean`.
    file: IO[bytes]

    def write(self, media_type: str, to: IO[bytes]) -> None:
        """Such as application/sparql-results+json for a SELECT or an ASK, or text/turtle for a graph."""
        if self.kind == "graph":
            if not (syntax := RdfFormat.from_media_type(media_type)):
                raise UsageError(f"A CONSTRUCT or DESCRIBE gives a graph, which cannot be {media_type}.")
            triples = pyoxigraph.parse(self.file, RdfFormat.N_TRIPLES, lenient=True)
            pyoxigraph.serialize(triples, to, syntax, prefixes=sparql_worker.PREFIXES)
            return
        if not (form := QueryResultsFormat.from_media_type(media_type)):
            raise UsageError(f"A SELECT or ASK gives rows, which cannot be {media_type}.")
        source = self.file.read().split()[-1] if self.kind == "boolean" else self.file
        pyoxigraph.parse_query_results(source, QueryResultsFormat.TSV).serialize(to, form)


@contextmanager
def answered(store: Store, query: str, limits: QueryLimits) -> Iterator[Answer]:
    """The whole result. A query that is wrong or not allowed is a UsageError."""
    if len(text := query.removeprefix("\ufeff").encode(errors="replace")) > QUERY_BYTES:
        raise UsageError(f"A query may be at most {QUERY_BYTES:,} bytes long.")
    graph = Graph(store)
    with TemporaryDirectory(prefix="headwater-") as scratch, Path(scratch, "result").open("wb+") as file:
        (asked := Path(scratch, "query")).write_bytes(text)
        with graph.reading() as state:
            folder = graph.generation(state).triples if state.generation else ""
            arguments = (sparql_worker.__file__, asked, folder, limits.rows or 0, limits.memory_bytes)
            _run([sys.executable, "-P", *map(str, arguments)], file, limits)
        file.seek(0)
        yield Answer(cast(Literal["rows", "boolean", "graph"], file.readline().decode().strip()), file)


def _run(command: list[str], file: IO[bytes], limits: QueryLimits) -> None:
    log = Log(said := io.BytesIO())
    try:
        status = run_process(
            command, file, log, Limits(limits.seconds, limits.memory_bytes, limits.memory_bytes)
        )
    except LimitError as error:
        raise HeadwaterError(f"The query was stopped: {error}.") from None
    if status == sparql_worker.REFUSED:
        raise UsageError(log.last_line)
    if status == sparql_worker.TOO_MANY_ROWS:
        raise HeadwaterError(log.last_line)
    if b"memory allocation" in said.getvalue() or log.last_line == "MemoryError":
        most = limits.memory_bytes / MIB
        raise HeadwaterError(f"The query was stopped: it passed the memory limit of {most:,.0f} MiB.")
    if status == -signal.SIGSEGV:
        raise UsageError("The query is nested too deeply.")
    if status:
        raise HeadwaterError(f"The query failed: {log.last_line or 'it was killed'}")
