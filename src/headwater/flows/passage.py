"""One batch's way through a flow, with every row accounted for at every stage."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from headwater.flows.graph import Graph, Lane, Node
from headwater.flows.rows import Rows, merged
from headwater.flows.stage import SettingError
from headwater.flows.work import Work
from headwater.model.columns import ARRIVAL, LINE
from headwater.model.errors import HeadwaterError
from headwater.store.originals import Arrival


class BadRowError(HeadwaterError):
    """From a stage whose `on-error` is stop."""


class Passage:
    """It changes nothing itself, so threads may share one. Subclasses say what becomes of the results."""

    def __init__(self, graph: Graph, arrivals: Mapping[int, Arrival], prepared: Mapping[str, Any]) -> None:
        self.graph, self.arrivals, self.prepared = graph, arrivals, prepared

    def admit(self, node: Node, lane: Lane, rows: Rows, work: Work) -> Rows:
        """The rows of a lane that are to enter a stage."""
        return rows

    def rejected(self, node: Node, rows: Rows, reasons: pl.Series, sole: bool) -> int:
        """Sets rows aside, and says how many; the rest are trashed. `sole` ones have no copy elsewhere."""
        return len(rows)

    def passed(self, node: Node, entering: Rows, leaving: Mapping[str, Rows], work: Work) -> None:
        pass

    def run(self, origin: str, rows: Rows, work: Work, *, probing: bool = False) -> None:
        """`work` is that of reading the rows. A probe has none, and shows the destinations their columns."""
        lanes: dict[Lane, Rows] = {}
        # The stages at or below one that has sent some row down two lanes.
        copied: set[str] = set()
        self._leave(self.graph.nodes[origin], rows, {"": rows}, work, lanes, copied)
        for node in self.graph.nodes.values():
            given = {
                lane: lanes[lane] for lane in node.inputs if lane in lanes and (probing or len(lanes[lane]))
            }
            if not given:
                continue
            work = Work(self.arrivals, self.prepared.get(node.name))
            work.counts.rows_in = sum(map(len, given.values()))
            entering = merged([self.admit(node, lane, own, work) for lane, own in given.items()])
            if len(given) > 1:
                entering = Rows(entering.frame.sort(ARRIVAL, LINE, maintain_order=True), entering.types)
            if probing:
                self._probe(node, entering, work, lanes)
                continue
            with node.blamed():
                leaving = node.stage.apply(entering, work) if len(entering) else {}
            self._leave(
                node, entering, {"": leaving} if isinstance(leaving, Rows) else leaving, work, lanes, copied
            )

    def _probe(self, node: Node, entering: Rows, work: Work, lanes: dict[Lane, Rows]) -> None:
        if node.type == "select":
            lanes |= dict.fromkeys(node.outputs, entering)
            return
        if node.name in self.graph.destinations and work.prepared is None:
            return
        try:
            leaving = node.stage.apply(entering, work)
        except SettingError:
            # With no values, it may only be that the types are not known.
            return
        if isinstance(leaving, Rows):
            lanes[Lane(node.name)] = leaving

    def _leave(
        self,
        node: Node,
        entering: Rows,
        leaving: Mapping[str, Rows],
        work: Work,
        lanes: dict[Lane, Rows],
        copied: set[str],
    ) -> None:
        counts = work.counts
        for rows, reasons in work.rejected:
            if node.on_error == "stop":
                arrival, line = self.arrivals[rows.frame[ARRIVAL][0]], rows.frame[LINE][0]
                raise BadRowError(
                    f"{arrival.name}, line {line}, stopped the stage '{node.name}': {reasons[0]}"
                )
            set_aside = (
                self.rejected(node, rows, reasons, node.name not in copied)
                if node.on_error == "reject"
                else 0
            )
            counts.rejected += set_aside
            counts.trashed += len(rows) - set_aside
        for name, rows in leaving.items():
            lanes[lane := Lane(node.name, name)] = rows
            counts.added += len(rows) * (len(self.graph.takers[lane]) - 1)
            counts.rows_out += len(rows) * len(self.graph.takers[lane])
        forked = any(len(self.graph.takers[Lane(node.name, name)]) > 1 for name in leaving)
        if forked or (counts.added and len(node.outputs) > 1):
            copied |= self.graph.below[node.name]
        if (
            counts.rows_in + counts.added
            != counts.rows_out + counts.written + counts.trashed + counts.rejected
        ):
            raise HeadwaterError(
                f"The stage '{node.name}' lost count of its rows ({counts}), so nothing was written."
            )
        self.passed(node, entering, leaving, work)
