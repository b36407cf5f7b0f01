"""The public face of a workspace. Each method loads only the libraries that it needs."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from headwater.api.base import PathName
from headwater.api.with_access import WithAccess
from headwater.api.with_flows import WithFlows
from headwater.api.with_graph import WithGraph
from headwater.api.with_linked import WithLinkedData
from headwater.api.with_ontologies import WithOntologies
from headwater.api.with_providers import WithProviders
from headwater.api.with_schedule import WithSchedule
from headwater.api.with_upkeep import WithUpkeep

if TYPE_CHECKING:
    import polars as pl

    from headwater.api.add import Addition
    from headwater.api.collect import Collected
    from headwater.api.diff import Diff
    from headwater.api.expect import Verdict
    from headwater.api.lint import Finding
    from headwater.api.merge import Merging
    from headwater.api.retire import Retirement
    from headwater.api.status import Status
    from headwater.datasets.assign import Assignment
    from headwater.datasets.check import Check
    from headwater.datasets.why import Explanation
    from headwater.model.built import Summary
    from headwater.publish.export import ExportedTable


class Workspace(
    WithFlows, WithLinkedData, WithGraph, WithAccess, WithProviders, WithOntologies, WithSchedule, WithUpkeep
):
    """A folder of datasets, collected files and rule tables. Its files are read afresh for each call.

    `executor` runs a build's tasks, by default on a thread for each core. With the address of a Dask
    `cluster`, builds, flows and harvests run there. `progress` is called with a step's name,
    how much of it is done and how much there is. `clock` gives the time.
    """

    def build(self, *datasets: str) -> list["Summary"]:
        """Builds and publishes these datasets, or all that have resources."""
        from headwater.datasets.build import Builder

        with self._cluster_context() as (folder, store, executor, progress, _):
            return list(Builder(folder, store, executor, progress).build(datasets))

    def export(
        self,
        dataset: str,
        to: PathName | None = None,
        *,
        format: str | None = None,
        connection: str | None = None,
        table: str | None = None,
    ) -> "Path | ExportedTable":
        """Writes a built dataset, or a flow's table, to a file or in place of a table in a database.

        `to` is a connection's name, or a file: sqlite3, csv, parquet, geojson, jsonl, gpkg or xlsx.
        """
        from headwater.api.export import export

        return export(*self._open(), dataset, to, format, connection, table)

    def query(self, sql: str, *, timeout: float | None = None) -> "pl.DataFrame":
        """The result of one SELECT over the built datasets, `fact`, `issue` and `resource`."""
        import polars as pl

        return pl.concat(self.query_batches(sql, timeout=timeout))

    def query_batches(self, sql: str, *, timeout: float | None = None) -> Iterator["pl.DataFrame"]:
        """As `query`, for a result too large to hold."""
        from headwater.publish.query import run

        return run(self._open()[1], sql, timeout)

    def why(self, entity: int | str, field: str | None = None) -> list["Explanation"]:
        """Where one field, or every field, of an entity came from. `entity` may be `prefix:reference`."""
        from headwater.datasets.why import explain

        return explain(self._open()[1], entity, field)

    def check(
        self,
        where: PathName,
        dataset: str,
        *,
        organisation: str | None = None,
        endpoint: str | None = None,
        plugin: str | None = None,
        parameters: Mapping[str, Any] | None = None,
        limit: int | None = None,
        each: Callable[["pl.DataFrame"], None] | None = None,
    ) -> "Check":
        """The entries and issues that a file or URL would give, or the first `limit`. Nothing is stored.

        `each` is given all the entries, a frame at a time, for a file that is too large to hold.
        """
        from headwater.api.arrival import arriving, checked

        with (
            self._context() as context,
            arriving(
                context, where, dataset, organisation, like=endpoint, plugin=plugin, parameters=parameters
            ) as arrival,
        ):
            return checked(context, arrival, arrival.plan(context, dataset), limit, each)

    def add(
        self,
        where: PathName,
        dataset: str,
        organisation: str,
        *,
        plugin: str | None = None,
        parameters: Mapping[str, Any] | None = None,
        licence: str = "",
        attribution: str = "",
        documentation_url: str = "",
        start_date: str = "",
        columns: Mapping[str, str] | None = None,
        convert: Mapping[str, str] | None = None,
        propose: bool = True,
        assign: bool = True,
        confirm: Callable[["Addition"], bool] = lambda addition: True,
    ) -> "Addition":
        """Takes in a file or URL, with column rules and new entities, if `confirm` agrees to what it sees."""
        from headwater.api.add import Choices, Terms, add, check_request
        from headwater.api.arrival import arriving

        terms = Terms(licence, attribution, documentation_url, start_date)
        with self._context() as context:
            check_request(context.folder, str(where), terms)
            with arriving(
                context, where, dataset, organisation, plugin=plugin, parameters=parameters
            ) as arrival:
                choices = Choices(columns or {}, propose, assign, convert or {})
                return add(context, arrival, dataset, terms, choices, confirm)

    def assign(
        self,
        dataset: str,
        *,
        match: bool = True,
        confirm: Callable[["Assignment"], bool] = lambda assignment: True,
    ) -> "Assignment":
        """Numbers the references that have no entity, if `confirm` agrees to what it is shown.

        With `match`, a changed reference or another publisher's copy takes the entity that it already has.
        """
        from headwater.datasets.assign import assign

        with self._context() as (folder, store, executor, progress, _):
            return assign(folder, store, dataset, executor, progress, confirm, match)

    def collect(self, *collections: str) -> list["Collected"]:
        """Fetches every current endpoint of these collections, or of all."""
        from headwater.api.collect import collect

        with self._context() as context:
            return collect(context, collections)

    def diff(self, dataset: str) -> "Diff":
        """What a build would add, change and remove. Nothing is published."""
        from headwater.api.diff import diff

        with self._context() as context:
            return diff(context, dataset)

    def duplicates(self, dataset: str) -> "pl.DataFrame":
        """The pairs of a built dataset's entities that seem to be one thing."""
        from headwater.api.merge import duplicates

        with self._context() as context:
            return duplicates(context, dataset)

    def merge(
        self,
        dataset: str,
        pairs: Sequence[tuple[int, int]] | None = None,
        *,
        confirm: Callable[["Merging"], bool] = lambda merging: True,
    ) -> "Merging":
        """Moves the first entity of each pair to the second; by default, the sure duplicates."""
        from headwater.api.merge import merge

        with self._context() as context:
            return merge(context, dataset, pairs, confirm)

    def distinct(self, dataset: str, pairs: Sequence[tuple[int, int]], *, note: str = "") -> int:
        """Records that the entities of each pair are not duplicates. Returns how many pairs were new."""
        from headwater.api.merge import keep_apart

        with self._context() as context:
            return keep_apart(context, dataset, pairs, note)

    def retire(
        self,
        kind: Literal["endpoint", "source", "resource", "entity"],
        *names: str | int,
        note: str = "",
        confirm: Callable[["Retirement"], bool] = lambda retirement: True,
    ) -> "Retirement":
        """Ends endpoints or sources, or takes resources or entities out of their datasets."""
        from headwater.api.retire import retire

        with self._context() as context:
            return retire(context, kind, names, note, confirm)

    def status(self, *collections: str, stale_days: int = 365) -> "Status":
        """Failing, stale and empty endpoints, and issues by organisation and severity."""
        from headwater.api.status import status

        with self._context() as context:
            return status(context, collections, stale_days)

    def lint(self, *collections: str) -> list["Finding"]:
        """Every mistake in the workspace's tables, each with its file and line."""
        from headwater.api.lint import lint

        with self._context() as context:
            return lint(context, collections)

    def expect(self, *datasets: str) -> list["Verdict"]:
        """Runs the checks of expect.csv on these built datasets, or on all."""
        from headwater.api.expect import expect

        with self._context() as context:
            return expect(context, datasets)
