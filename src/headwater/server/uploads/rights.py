"""What one caller may see and change of the providers, series and files. Pages and the API both ask this."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Annotated, Any, TypeVar

from fastapi import Depends, Query

from headwater.access.errors import ForbiddenError, NotFoundError
from headwater.providers import files, maps, register, series
from headwater.providers.desk import Desk, as_id
from headwater.providers.records import ADMIN_ONLY, File, Provider, Series, SeriesDetails, Upload
from headwater.server.state import Server
from headwater.server.visit import Visit, Visiting

F = TypeVar("F", bound=File)
PAGE_SIZE = 50
PageNumber = Annotated[int, Query(ge=1, le=10**9)]


def desk_of(server: Server) -> Desk:
    return Desk(server.folder(), server.store, server.workspace._clock)


class Rights:
    """Staff see everything. To a provider, another's things are as if they did not exist."""

    def __init__(self, visit: Visit) -> None:
        self.visit, self.desk, self.is_admin = visit, desk_of(visit.server), visit.caller.role == "admin"

    @cached_property
    def providers(self) -> dict[str, Provider]:
        desk, caller = self.desk, self.visit.caller
        seen = (
            register.all_providers(desk)
            if caller.is_staff
            else register.providers_of(desk, caller.organisation)
        )
        return {provider.id: provider for provider in seen}

    @property
    def own(self) -> str | None:
        """A provider's id; blank if its organisation has not been made one, and None for staff."""
        return None if self.visit.caller.is_staff else next(iter(self.providers), "")

    def provider(self, id_: str) -> Provider:
        if self.own not in (None, as_id(id_) or None):
            raise NotFoundError(f"There is no provider '{id_[:80]}'.")
        return register.find_provider(self.desk, id_)

    def all_series(self, provider: str = "") -> list[Series]:
        return [self._shown(s) for s in series.all_series(self.desk, self._scope(provider))]

    def series(self, key: str) -> Series:
        if self.own not in (None, (found := series.find_series(self.desk, key)).provider):
            raise NotFoundError(f"There is no series '{key[:80]}'.")
        return self._shown(found)

    def files(
        self, provider: str, key: str, outcomes: Collection[str], limit: int, offset: int = 0
    ) -> list[File]:
        key = key and self.series(key).key
        found = files.list_files(self.desk, self._scope(provider), key or None, outcomes, limit, offset)
        return list(map(self.shown_file, found))

    def file(self, id_: int) -> Upload:
        if self.own not in (None, (found := files.find_file(self.desk, id_)).provider):
            raise NotFoundError(f"There is no file {id_}.")
        return self.shown_file(found)

    def shown_file(self, file: F) -> F:
        return file if self.visit.caller.is_staff else replace(file, cause="")

    def change_provider(self, id_: str, changes: Mapping[str, Any]) -> Provider:
        old = self.provider(id_)
        self._spare(old, changes, changes.keys() - {"contacts"})
        return register.change_provider(self.desk, old.id, replace(old, **changes))

    def add_series(self, provider: str, changes: Mapping[str, Any]) -> Series:
        self._spare(blank := SeriesDetails(), changes, ADMIN_ONLY)
        return series.add_series(self.desk, self.provider(provider).id, replace(blank, **changes))

    def change_series(self, key: str, changes: Mapping[str, Any]) -> Series:
        old = self.series(key)
        self._spare(old, changes, ADMIN_ONLY)
        allowed = {name: value for name, value in changes.items() if self.is_admin or name not in ADMIN_ONLY}
        whole = series.find_series(self.desk, old.key)
        return self._shown(maps.change_series(self.desk, old.key, replace(whole, **allowed)))

    def _scope(self, provider: str) -> str | None:
        return self.provider(provider).id if provider else self.own

    def _shown(self, found: Series) -> Series:
        """A flow's parameters may name the server's folders and connections."""
        return found if self.visit.caller.is_staff else replace(found, parameters={})

    def _spare(self, old: object, changes: Mapping[str, Any], names: Collection[str]) -> None:
        touched = [name for name, value in changes.items() if name in names and value != getattr(old, name)]
        if touched and not self.is_admin:
            raise ForbiddenError(f"Only an admin can set the {', '.join(touched).replace('_', ' ')}.")


def paged(name: str, found: Sequence[object], page: int) -> dict[str, Any]:
    """For a template: one page of a list, under this name, and what `ui.pagination` needs."""
    shown = found[(page - 1) * PAGE_SIZE : page * PAGE_SIZE]
    return {name: shown, "page": page, "size": PAGE_SIZE, "total": len(found)}


def _rights(visit: Visiting) -> Rights:
    return Rights(visit)


Asking = Annotated[Rights, Depends(_rights)]
