"""The graph as N-Quads, with a named graph for each source."""

import gzip
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from math import ceil
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, cast

import polars as pl

from headwater.files import replacing
from headwater.harvest import parts
from headwater.linked.documents import NODE_PREFIX
from headwater.model.errors import UsageError
from headwater.store.graph import Graph, State
from headwater.store.store import Store

GRAPH_PREFIX = "urn:headwater:source:"
_BUCKET_BYTES = 4 * parts.PART_BYTES


def chosen(state: State, names: Sequence[str]) -> list[str]:
    return [state.holding(name).source.name for name in dict.fromkeys(names)] or sorted(state.holdings)


def export(store: Store, names: Sequence[str], to: Path | IO[bytes]) -> int:
    """Writes these sources, or all, and returns the number of quads. A path ending in .gz is compressed."""
    graph = Graph(store)
    with ExitStack() as stack:
        state = stack.enter_context(graph.reading())
        if not (names := chosen(state, names)):
            raise UsageError("The graph is empty. `headwater harvest` takes a source in.")
        file = _opened(to, stack) if isinstance(to, Path) else to
        return sum(write(store, state, [name], file, GRAPH_PREFIX + name) for name in names)


def _opened(path: Path, stack: ExitStack) -> IO[bytes]:
    if path.is_dir():
        raise UsageError(f"{path} is a folder. Name a file, such as {path / 'graph.nq'}.")
    file = stack.enter_context(stack.enter_context(replacing(path)).open("wb"))
    if path.suffix != ".gz":
        return file
    # With no name or time inside, the same graph gives the same bytes.
    return cast(IO[bytes], stack.enter_context(gzip.GzipFile("", "wb", 1, file, mtime=0)))


def write(store: Store, state: State, names: Sequence[str], file: IO[bytes], graph_name: str = "") -> int:
    """The sources' triples as N-Triples or, in a named graph, as N-Quads. Returns how many there are."""
    count, ending = 0, f" <{graph_name}> .\n" if graph_name else " .\n"
    for triples in _distinct(store, state, names):
        file.write(parts.as_text(triples.str.strip_suffix(" .") + ending))
        count += len(triples)
    return count


def _distinct(store: Store, state: State, names: Sequence[str]) -> Iterator[pl.Series]:
    """A triple with a document's own node is in no other document. The rest meet their repeats on disk."""
    own = [part for name in names for part in state.holdings[name].parts]
    buckets = ceil(sum(part.size for part in own) / _BUCKET_BYTES) or 1
    triple = pl.col("triple")
    (home := store.scratch.path).mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=home, prefix="_export-") as scratch:
        for frame in parts.read(Graph(store).generation(state).parts, own, "triples"):
            triples = parts.triples_of(frame).with_columns(
                alone=triple.str.contains(f"^<{NODE_PREFIX}|> <{NODE_PREFIX}[^ ]*> [.]$")
            )
            yield triples.filter("alone")["triple"]
            shared = triples.filter(~pl.col("alone")).select(triple.unique(maintain_order=True))
            for (bucket,), some in shared.group_by((triple.hash() % buckets).alias("bucket")):
                with Path(scratch, f"{bucket:06}").open("ab") as spill:
                    spill.write(parts.as_text(some["triple"] + "\n"))
        for path in sorted(Path(scratch).iterdir()):
            spilt = pl.DataFrame({"triples": [path.read_bytes()]}).cast(pl.String)
            yield parts.triples_of(spilt)["triple"].unique(maintain_order=True)
