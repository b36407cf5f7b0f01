"""The part of `Workspace` for harvesting and querying the graph."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from os import PathLike, fspath
from pathlib import Path
from typing import IO, TYPE_CHECKING

from headwater.api.base import PathName, WorkspaceBase
from headwater.model.errors import UsageError
from headwater.model.limits import GIB, MIB

if TYPE_CHECKING:
    import polars as pl

    from headwater.harvest.push import Pushed
    from headwater.harvest.sparql import Answer
    from headwater.store.graph import Source

# The least that a container engine accepts, rounded up.
_LEAST_MEMORY = 8 * MIB


class WithGraph(WorkspaceBase):
    def harvest(
        self,
        name: str,
        *,
        image: str = "",
        command: Sequence[PathName] = (),
        shapes: PathName | Sequence[PathName] = (),
        geoconnex: bool | None = None,
        contexts: Mapping[str, PathName] | None = None,
        strict: bool = False,
        pull: bool = False,
        timeout: float = 3600,
        memory: int = 2 * GIB,
        jobs: int = 1,
    ) -> "Source":
        """Runs an image or a command, and makes the valid documents that it prints the whole of a source.

        With neither, the source's last image runs again. A run that fails changes nothing. More `jobs`
        check documents in other processes, for which a script needs `if __name__ == "__main__":`.
        """
        from headwater.collect.container import Limits
        from headwater.harvest.run import Request, harvest
        from headwater.linked.rules import load_rules

        _check_limits(timeout, memory)
        if isinstance(command, str):
            raise UsageError("A command is a list of words, such as ['python', 'export.py'].")
        files = [Path(path) for path in ([shapes] if isinstance(shapes, str | PathLike) else shapes)]
        copies = {url: Path(path) for url, path in (contexts or {}).items()}
        store, rules = self._open()[1], load_rules(self.path, files, geoconnex, copies)
        words, limits = [fspath(word) for word in command], Limits(timeout, memory)
        with self._cluster_context() as context:
            workers = jobs if self._cluster is None else context.executor
            request = Request(name, rules, image, words, limits, pull, strict, workers)
            return harvest(self.path, store, request, self._clock(), self._progress)

    @staticmethod
    def bulk_images(folder: PathName) -> dict[str, str]:
        """The image of each source in a `namespaces/bulk` folder, by the name to harvest it under."""
        from headwater.harvest.sources import images_in

        return images_in(Path(folder))

    def sources(self) -> list["Source"]:
        """The last good harvest of each source in the graph."""
        from headwater.store.graph import Graph

        with Graph(self._open()[1]).reading() as state:
            return [state.holdings[name].source for name in sorted(state.holdings)]

    def remove_source(self, name: str) -> "Source":
        """Takes a source's triples, places and issues away. Its resources stay."""
        from headwater.harvest.run import remove

        return remove(self._open()[1], name, self._progress)

    def sparql(
        self, query: str, *, timeout: float = 60, memory: int = 2 * GIB, max_rows: int | None = None
    ) -> "pl.DataFrame":
        """The result of a query over all sources as one graph. Past a limit it fails, and gives no rows."""
        import polars as pl

        return pl.concat(self.sparql_batches(query, timeout=timeout, memory=memory, max_rows=max_rows))

    def sparql_batches(
        self, query: str, *, timeout: float = 60, memory: int = 2 * GIB, max_rows: int | None = None
    ) -> Iterator["pl.DataFrame"]:
        """As `sparql`, for a result too large to hold."""
        with self._answered(query, timeout, memory, max_rows) as answer:
            from headwater.harvest.results import frames

            yield from frames(answer)

    def sparql_to(
        self,
        query: str,
        file: IO[bytes],
        media_type: str,
        *,
        timeout: float = 60,
        memory: int = 2 * GIB,
        max_rows: int | None = None,
    ) -> None:
        """As `sparql`, written in a W3C format such as application/sparql-results+json or text/turtle."""
        with self._answered(query, timeout, memory, max_rows) as answer:
            answer.write(media_type, file)

    def export_graph(self, to: PathName | IO[bytes], *sources: str) -> int:
        """Writes these sources, or all, as N-Quads, and returns how many quads there are."""
        from headwater.harvest.export import export

        return export(self._open()[1], sources, Path(to) if isinstance(to, str | PathLike) else to)

    def push_graph(
        self, url: str, *sources: str, graph: str = "", user: str = "", timeout: float = 3600
    ) -> list["Pushed"]:
        """Loads these sources, or all, into a database over the SPARQL Graph Store protocol.

        Each replaces a named graph of its own, unless all are to replace `graph`: an IRI, or "default".
        """
        from headwater.harvest.push import push

        return push(self._open()[1], url, sources, graph, user, timeout, self._progress)

    def _answered(
        self, query: str, timeout: float, memory: int, max_rows: int | None
    ) -> AbstractContextManager["Answer"]:
        from headwater.harvest.sparql import QueryLimits, answered

        _check_limits(timeout, memory)
        if max_rows is not None and max_rows < 1:
            raise UsageError("A limit on rows is 1 or more.")
        return answered(self._open()[1], query, QueryLimits(timeout, memory, max_rows))


def _check_limits(timeout: float, memory: int) -> None:
    if not 0 < timeout < float("inf"):
        raise UsageError("A time limit is a number of seconds above 0.")
    if memory < _LEAST_MEMORY:
        raise UsageError(
            f"A memory limit is at least {_LEAST_MEMORY // MIB} MiB, and this is {memory:,} bytes."
        )
