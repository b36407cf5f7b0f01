"""The part of `Workspace` for providers, their series and their files."""

from headwater.api.base import WorkspaceBase


class WithProviders(WorkspaceBase):
    pass
