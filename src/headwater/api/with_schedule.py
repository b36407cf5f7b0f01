"""The part of `Workspace` for what the server does by itself, and for whom."""

from collections.abc import Mapping, Sequence

from headwater.api.base import PathName, WorkspaceBase
from headwater.model.policy import Policy
from headwater.store.jobs import Job, JobKind, Jobs


class WithSchedule(WorkspaceBase):
    def schedule(
        self,
        kind: JobKind,
        name: str = "",
        *,
        every: str | None = None,
        parameters: Mapping[str, str] | None = None,
    ) -> Job:
        """Has the server collect, build or run a flow as soon as it can, and then `every` 30m, 6h or 1d."""
        from headwater.api.jobs import ask

        return ask(*self._open(), kind, name, every=every, parameters=parameters)

    def unschedule(self, kind: JobKind, name: str = "") -> Job:
        from headwater.api.jobs import stop

        return stop(self._open()[1], kind, name)

    def jobs(self) -> list[Job]:
        return list(Jobs(self._open()[1].catalogue).all().values())

    def allow(
        self,
        *,
        host: str | None = None,
        secrets: Sequence[str] = (),
        folder: PathName | None = None,
        remove: str | None = None,
    ) -> Policy:
        """Changes the list of what analysts may make the server use, and returns it."""
        from headwater.access import policy

        store = self._open()[1]
        if host:
            policy.allow_host(store, host, secrets)
        if folder:
            policy.allow_folder(store, self.path, str(folder))
        if remove:
            policy.forbid(store, remove)
        return policy.policy_for(store, "analyst")
