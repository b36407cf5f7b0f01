"""Answers one SPARQL query, in a process of its own that may be killed. Run as a script, so that it is light.

It takes the query's file, the store's folder or "", and the most rows (0 for any) and bytes of memory.
The output is the kind of result on a line, then SPARQL's TSV or, for a graph, N-Triples.
"""

import io
import random
import re
import resource
import string
import sys
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, NoReturn, cast

import pyoxigraph

# Exit statuses, after which the last line of stderr is for the user.
REFUSED, TOO_MANY_ROWS = 64, 65
PREFIXES = {
    "schema": "https://schema.org/",
    "gsp": "http://www.opengis.net/ont/geosparql#",
    "geof": "http://www.opengis.net/def/function/geosparql/",
    "hyf": "https://www.opengis.net/def/schema/hy_features/hyf/",
    "dcterms": "http://purl.org/dc/terms/",
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "rdfs": "http://www.w3.org/2000/01/rdf-schema#",
    "xsd": "http://www.w3.org/2001/XMLSchema#",
}
# Threads' stacks count towards the system's limit, which only backs up the parent's watch.
_STACK_BYTES = 512 * 2**20
# These two choose the wording of a refusal, and decide nothing.
_LIKE_SERVICE = re.compile(r"(?i)service\s*(silent\s*)?(<[^<>\s]*>|[?$]\w+|[\w-]*:[\w-]*)\s*\{")
_LIKE_UPDATE = re.compile(r"(?im)(^|>)\s*(insert|delete|load|clear|drop|create|copy|move|add|with)\s")


def check(query: str) -> None:
    """Refuses SERVICE by asking Oxigraph's own parser, since any other would read some query differently.

    Each "service" is misspelt. In a name, a string or a comment that does no harm, but as a keyword it
    is a syntax error. The spelling is random, so that a query cannot declare it as a prefix.
    """
    letters = "q" + "".join(random.SystemRandom().choices(string.ascii_lowercase, k=6))
    spellings: dict[str, str] = {}

    def misspelt(word: re.Match[str]) -> str:
        wrong = "".join(
            new.upper() if old.isupper() else new for old, new in zip(word[0], letters, strict=True)
        )
        spellings[wrong] = word[0]
        return wrong

    try:
        pyoxigraph.Store().query(re.sub(r"(?ia)service", misspelt, query), prefixes=PREFIXES)
    except SyntaxError as error:
        if _LIKE_SERVICE.search(query):
            _stop(REFUSED, "SERVICE is not allowed: a query can reach only this graph.")
        if _LIKE_UPDATE.search(query):
            _stop(
                REFUSED, "A query is a SELECT, ASK, CONSTRUCT or DESCRIBE; only a harvest changes the graph."
            )
        said = re.sub(rf"(?i){letters}", lambda word: spellings.get(word[0], word[0]), str(error))
        _stop(REFUSED, f"The query is not SPARQL: {said}")


class _Counted(io.RawIOBase):
    def __init__(self, file: IO[bytes], rows: int, headings: int) -> None:
        self._file, self._rows, self._written = file, rows, -headings

    def write(self, piece: Any) -> int:
        self._written += bytes(piece).count(b"\n")
        if self._rows and self._written > self._rows:
            raise OverflowError
        return self._file.write(piece)


def answer(query: str, folder: str, rows: int, file: IO[bytes]) -> None:
    store = pyoxigraph.Store.read_only(folder) if folder else pyoxigraph.Store()
    result = store.query(query, prefixes=PREFIXES)
    if isinstance(result, pyoxigraph.QueryBoolean):
        file.write(b"boolean\n?boolean\n%s\n" % (b"true" if result else b"false"))
    elif isinstance(result, pyoxigraph.QueryTriples):
        file.write(b"graph\n")
        result.serialize(cast(IO[bytes], _Counted(file, rows, 0)), pyoxigraph.RdfFormat.N_TRIPLES)
    else:
        file.write(b"rows\n")
        result.serialize(cast(IO[bytes], _Counted(file, rows, 1)), pyoxigraph.QueryResultsFormat.TSV)


def _stop(status: int, message: str) -> NoReturn:
    sys.stderr.write(" ".join(message.split()) + "\n")
    sys.exit(status)


def main(path: str, folder: str, rows: str, memory_bytes: str) -> None:
    for limit, most in ((resource.RLIMIT_CORE, 0), (resource.RLIMIT_DATA, int(memory_bytes) + _STACK_BYTES)):
        with suppress(ValueError, OSError):
            resource.setrlimit(limit, (most, most))
    query = Path(path).read_bytes().decode()
    try:
        check(query)
        answer(query, folder, int(rows), sys.stdout.buffer)
    except OverflowError:
        _stop(TOO_MANY_ROWS, f"The query gives more than {int(rows):,} rows. Narrow it, or add a LIMIT.")
    except (SyntaxError, RuntimeError) as error:
        _stop(REFUSED, f"The query cannot be run: {error}")


if __name__ == "__main__":
    main(*sys.argv[1:])
