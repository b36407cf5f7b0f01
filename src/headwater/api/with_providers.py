"""The part of `Workspace` for providers, their series and their files."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from headwater.api.base import PathName, WorkspaceBase
from headwater.api.context import local_executor
from headwater.model.errors import UsageError

if TYPE_CHECKING:
    from headwater.providers.desk import Desk
    from headwater.providers.records import DataMap, File, Provider, Series, Upload
    from headwater.store.runs import Run


class WithProviders(WorkspaceBase):
    """docs/uploads.md lists the details. A contact is a dict, and a frequency is such as "1 month"."""

    def providers(self) -> list["Provider"]:
        from headwater.providers.register import all_providers

        return all_providers(self._desk())

    def add_provider(
        self, name: str, description: str, contacts: Sequence[Mapping[str, str]], *, organisation: str = ""
    ) -> "Provider":
        """Makes an organisation a provider: the one named, or the one with this name, or else a new one."""
        from headwater.providers.records import ProviderDetails
        from headwater.providers.register import add_provider

        given = {"name": name, "description": description, "contacts": contacts, "organisation": organisation}
        return add_provider(self._desk(), _changed(ProviderDetails(), ProviderDetails, given))

    def change_provider(self, provider: str, **details: Any) -> "Provider":
        from headwater.providers.records import ProviderDetails
        from headwater.providers.register import change_provider, find_provider

        old = find_provider(desk := self._desk(), provider)
        return change_provider(desk, old.id, _changed(old, ProviderDetails, details))

    def series(self, provider: str | None = None) -> list["Series"]:
        from headwater.providers.register import find_provider
        from headwater.providers.series import all_series

        return all_series(desk := self._desk(), provider and find_provider(desk, provider).id)

    def add_series(self, provider: str, name: str, **details: Any) -> "Series":
        from headwater.providers.records import SeriesDetails
        from headwater.providers.series import add_series

        return add_series(self._desk(), provider, _changed(SeriesDetails(name=name), SeriesDetails, details))

    def change_series(self, series: str, **details: Any) -> "Series":
        from headwater.providers.maps import change_series
        from headwater.providers.records import SeriesDetails
        from headwater.providers.series import find_series

        old = find_series(desk := self._desk(), series)
        return change_series(desk, old.key, _changed(old, SeriesDetails, details))

    def add_data_map(self, series: str, file: PathName) -> "DataMap":
        """Attaches a file to a series, and applies it if it is shaped like column.csv."""
        from headwater.api.files import local_file
        from headwater.providers.maps import LARGEST_MAP, add_map
        from headwater.providers.staging import copied

        with copied(desk := self._desk(), local_file(file), LARGEST_MAP) as staged:
            return add_map(desk, series, staged, Path(file).name)

    def remove_data_map(self, series: str, name: str) -> None:
        from headwater.providers.maps import remove_map

        remove_map(self._desk(), series, name)

    def upload(self, file: PathName, series: str, **details: Any) -> "Upload":
        """Checks and catalogues a file as the web does, and processes it if it is accepted."""
        from headwater.api.files import local_file
        from headwater.providers.files import find_file
        from headwater.providers.receiving import receive
        from headwater.providers.records import FileDetails
        from headwater.providers.series import find_series
        from headwater.providers.staging import copied

        own = find_series(desk := self._desk(), series)
        given = _changed(FileDetails(name=Path(file).name), FileDetails, details)
        with copied(desk, local_file(file)) as staged:
            received = receive(desk, own, staged, given, "local", "")
        self.process_uploads()
        return replace(find_file(desk, received.id), duplicate=received.duplicate)

    def uploads(self, series: str | None = None, *, outcomes: Collection[str] = ()) -> list["File"]:
        """The files that providers have sent, the newest first."""
        from headwater.providers.files import list_files
        from headwater.providers.series import find_series

        return list_files(
            desk := self._desk(), series=series and find_series(desk, series).key, outcomes=outcomes
        )

    def accept_upload(self, file: int) -> "Upload":
        """Processes a held file in spite of its errors, or tries a failed one again."""
        from headwater.providers.files import find_file
        from headwater.providers.receiving import accept

        accept(desk := self._desk(), file, as_admin=True)
        self.process_uploads()
        return find_file(desk, file)

    def process_uploads(self) -> list["File"]:
        """Takes in the FTP folders, and processes the files that wait. A server does this itself."""
        from headwater.access.policy import policy_for
        from headwater.api.with_flows import WithFlows
        from headwater.providers.processing import process

        desk = self._desk()

        def run_flow(flow: str, parameters: Mapping[str, str], files: Mapping[str, Path]) -> "Run":
            # An analyst may have edited the flow, and a provider sets it going.
            limited = WithFlows(self.path, clock=self._clock, policy=policy_for(desk.store, "analyst"))
            return limited.run(flow, parameters, once=True, files=files)

        with local_executor(self._executor) as executor:
            return process(desk, executor, run_flow)

    def _desk(self) -> "Desk":
        from headwater.providers.desk import Desk

        return Desk(*self._open(), self._clock)


def _changed(record: Any, kind: type, given: Mapping[str, Any]) -> Any:
    """The record's details of this kind, with those given over them."""
    import msgspec

    from headwater.model.errors import suggest
    from headwater.providers.periods import length_of
    from headwater.providers.records import values_of

    values = values_of(record, kind)
    for name in given.keys() - values.keys():
        raise UsageError(f"There is no detail '{name}'. {suggest(name, values)}")
    values |= given
    if isinstance(text := values.get("frequency"), str):
        values["frequency"] = length_of(text)
        if text and not values["frequency"]:
            raise UsageError(f"'{text}' is not a frequency. Write it like 1 month or 2 weeks.")
    try:
        return msgspec.convert(msgspec.to_builtins(values), kind)
    except (msgspec.ValidationError, TypeError) as error:
        raise UsageError(f"A detail is wrong: {error}.") from None
