"""The part of `Workspace` for running flows."""

from headwater.api.base import WorkspaceBase


class WithFlows(WorkspaceBase):
    pass
