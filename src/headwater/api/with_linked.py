"""The part of `Workspace` for validating and publishing linked data."""

from headwater.api.base import WorkspaceBase


class WithLinkedData(WorkspaceBase):
    pass
