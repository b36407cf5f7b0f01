"""The part of `Workspace` for harvesting and querying the graph."""

from headwater.api.base import WorkspaceBase


class WithGraph(WorkspaceBase):
    pass
