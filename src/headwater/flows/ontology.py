"""`ontology`: writes rows as a device's documents, in this workspace or on another server."""

import os
from collections.abc import Mapping
from typing import Annotated, ClassVar

from msgspec import Meta

from headwater.flows.destinations import Destination
from headwater.flows.rows import Rows
from headwater.flows.stage import SettingError, Surroundings
from headwater.flows.work import Work
from headwater.model.errors import UsageError
from headwater.model.masking import masked


class NotReadyError(UsageError):
    """The ontology, the device or its token is not as a setting needs it. That can come about mid-run."""

    def __init__(self, setting: str, problem: str, remedy: str) -> None:
        super().__init__(f"The flow cannot write to its ontology: {problem}. {remedy}")
        self.in_setting = SettingError(setting, problem, remedy)


class Ontology(Destination, frozen=True, kw_only=True):
    """An ontology in this workspace, or on a Headwater or Onesait server."""

    # Documents are only ever added.
    UNUSED: ClassVar = ("mode", "key", "order", "delete-when", "new-columns")
    ontology: str
    # It must have the right to write to the ontology.
    device: str | None = None
    # The environment variable that holds the device's token. This workspace needs only one of the two.
    token_env: str | None = None
    # Of the other server, such as http://host:19000.
    url: str | None = None
    # The member that holds each record. By default, as the ontology's schema has it.
    root_node: str | None = None
    # The bulk size, and the threads that send to another server.
    batch_size: Annotated[int, Meta(gt=0, le=100_000)] = 500
    writers: Annotated[int, Meta(gt=0, le=64)] = 1

    def check(self) -> None:
        from headwater.ontologies.registry import check_name

        given = (self.manner != "append" and not self.key, self.key, self.order, self.delete_when)
        for name, value in zip(self.UNUSED, (*given, self.new_columns != "add"), strict=True):
            if value:
                raise SettingError(name, "documents are only ever added to an ontology", "Remove it.")
        try:
            check_name(self.ontology, "an ontology")
        except UsageError:
            raise SettingError("ontology", "this cannot name an ontology", "Give its name alone.") from None
        if self.token_env and not (self.token_env.isidentifier() and self.token_env.isupper()):
            remedy = "Name a variable in capitals, such as DEVICE_TOKEN, and never the token itself."
            raise SettingError("token-env", "this is not the name of an environment variable", remedy)
        if self.url and not (self.address() and self.device and self.token_env):
            raise SettingError(
                "url", "another server needs a device and its token", "Give device and token-env."
            )
        if not (self.device or self.token_env):
            raise SettingError("ontology", "no device is named", "Give the `device` that may write to it.")

    def address(self) -> str:
        """That of the server, however much of the broker's path was given."""
        import httpx

        try:
            url = httpx.URL(self.url or "")
        except httpx.InvalidURL:
            url = httpx.URL()
        if url.scheme not in ("http", "https") or not url.host or url.userinfo or url.query or url.fragment:
            problem = f"'{masked(self.url or '')[:100]}' is not a server's address"
            raise SettingError("url", problem, "Write it as https://host, or http://host:19000.")
        return str(url).rstrip("/").removesuffix("/rest").removesuffix("/iot-broker")

    def token(self) -> str:
        if not (token := os.environ.get(self.token_env or "", "").strip()):
            problem = f"the environment variable {self.token_env} is not set"
            raise NotReadyError("token-env", problem, "Set it to the device's token.")
        return token

    def prepare(self, surroundings: Surroundings) -> None:
        try:
            surroundings.targets.ontology(self).check()
        except NotReadyError as error:
            raise error.in_setting from None

    def apply(self, rows: Rows, work: Work) -> Mapping[str, Rows]:
        if not len(rows):
            return {}
        # A preview asks no other server.
        if work.prepared.gate:
            rows = work.prepared.gate.admitted(rows, work, self.root_node)
        work.counts.written += len(rows)
        work.prepared.take(rows, deleting=False)
        return {}
