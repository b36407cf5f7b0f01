"""The part of `Workspace` for flows."""

from collections.abc import Callable, Mapping
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING

from headwater.api.base import PathName, WorkspaceBase

if TYPE_CHECKING:
    from headwater.api.flows import FlowListing
    from headwater.flows.builder import Flow
    from headwater.flows.preview import Sample
    from headwater.flows.replay import Replayed
    from headwater.flows.streamsets import Imported
    from headwater.store.runs import Run

Parameters = Mapping[str, object] | None


class WithFlows(WorkspaceBase):
    """`flow` is a name, the path of a YAML file, or a `Flow`."""

    def run(
        self,
        flow: "PathName | Flow",
        parameters: Parameters = None,
        *,
        once: bool = False,
        again: bool = False,
        files: Mapping[str, PathName] | None = None,
        watch: Callable[["Run"], None] | None = None,
        stop: Event | None = None,
    ) -> "Run":
        """Runs a flow until its origins are spent or `stop` is set. `watch` is shown the counts as it goes.

        With `once`, an origin that polls or watches has one look. With `again`, all is read once more.
        `files`, by name, take the place of the origin's folder.
        """
        from headwater.api.flows import opened
        from headwater.flows.runner import Runner

        found = opened(*self._open(), flow, parameters, folders=not files)
        paths = {name: Path(path) for name, path in (files or {}).items()}
        with self._cluster_context() as context:
            return Runner(*found, watch, stop, context.executor).run(once=once, again=again, files=paths)

    def preview(
        self, flow: "PathName | Flow", parameters: Parameters = None, *, rows: int = 5
    ) -> list["Sample"]:
        """Some rows entering and leaving each stage. Nothing is written."""
        from headwater.api.flows import opened
        from headwater.flows.preview import preview

        return preview(*opened(*self._open(), flow, parameters), rows)

    def replay(
        self,
        flow: "PathName | Flow",
        parameters: Parameters = None,
        *,
        anyway: bool = False,
        watch: Callable[["Run"], None] | None = None,
        stop: Event | None = None,
    ) -> "Replayed":
        """Runs the rejected rows again, by default with the last run's parameters.

        With `anyway`, they are also written to keyed tables that have had later data.
        """
        from headwater.api.flows import opened
        from headwater.flows.replay import replay
        from headwater.flows.runner import Runner

        found = opened(*self._open(), flow, parameters, as_last=True)
        with self._cluster_context() as context:
            return replay(Runner(*found, watch, stop, context.executor), anyway=anyway)

    def discard(self, flow: str) -> int:
        """Gives up on a flow's rejected rows, and says how many there were."""
        from headwater.api.flows import discard

        return discard(self._open()[1], flow)

    def flows(self) -> list["FlowListing"]:
        """The workspace's flows and the built-in ones, each with its last run."""
        from headwater.api.flows import listed

        return listed(*self._open())

    def drop(self, table: str) -> None:
        """Deletes a flow's table or view. The flow's next run fills it again from what it can still read."""
        from headwater.api.flows import drop

        drop(self._open()[1], table)

    def import_streamsets(
        self, export: PathName, *, name: str | None = None, overwrite: bool = False
    ) -> "Imported":
        """Writes a StreamSets export as a flow, and says what could not be translated."""
        from headwater.flows.streamsets import import_export

        return import_export(self._open()[0], export, name, overwrite=overwrite)
