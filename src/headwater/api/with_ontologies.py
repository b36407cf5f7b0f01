"""The part of `Workspace` for ontologies and devices."""

from headwater.api.base import WorkspaceBase


class WithOntologies(WorkspaceBase):
    pass
