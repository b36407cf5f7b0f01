"""An ontology as a flow's target, here or on another server. Either keeps its marks in this catalogue."""

import os
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from functools import cached_property, partial
from itertools import islice
from threading import Event

import httpx
import msgspec
import polars as pl

from headwater.access.errors import NotFoundError
from headwater.collect.guard import port_of
from headwater.collect.hosts import Hosts
from headwater.flows.documents import Gate
from headwater.flows.ontology import NotReadyError, Ontology
from headwater.flows.targets import StoppedError, Targets
from headwater.model.errors import HeadwaterError
from headwater.model.policy import ASK_ADMIN, Policy
from headwater.model.settings import fingerprint
from headwater.model.table import TEXT, Columns
from headwater.ontologies.broker import Broker, bulks
from headwater.ontologies.checking import Checker, checker_of
from headwater.ontologies.devices import Devices
from headwater.ontologies.inserts import MOST_DOCUMENTS
from headwater.ontologies.registry import Ontologies, identity_of
from headwater.publish.target import Changes, Marks
from headwater.store.folder import Folder
from headwater.store.inbox import ARRIVED, DEVICE, DOCUMENT, ID, SOURCE, ids_of, new_stem
from headwater.store.rows import read_file
from headwater.store.runs import Runs
from headwater.store.store import Store
from headwater.threads import in_threads

_OUTBOX = "@outbox"
# Bulks for each thread between two records of how many have been sent.
_WAVE = 8


class OntologyTarget:
    """The files of its `Changes` hold a document for each row."""

    def __init__(self, identity: str, settings: Ontology, store: Store) -> None:
        self.identity, self._settings, self._name, self._store = identity, settings, settings.ontology, store
        self._runs = Runs(store.catalogue)
        # As the schema stood when the unit began, if it can be known.
        self.checker: Checker | None = None

    def check(self) -> None:
        """Raises NotReadyError, without asking any other server."""
        raise NotImplementedError

    def marks(self, flow: str, table: str) -> Marks:
        return self._runs.marks(flow, self.identity)

    def gate(self) -> Gate:
        return Gate(self.checker)

    def columns(self, table: str) -> Columns:
        return {**SOURCE, DOCUMENT: TEXT}

    def commit(self, flow: str, changes: Sequence[Changes], views: Mapping[str, str]) -> None:
        raise NotImplementedError

    def close(self) -> None:
        pass

    def _use(self, checker: Checker | None) -> None:
        self.checker, root = checker, self._settings.root_node
        if checker and root and root != checker.layout.root:
            has = f"the root node {checker.layout.root}" if checker.layout.root else "no root node"
            raise NotReadyError("root-node", f"the ontology {self._name} has {has}", "Remove this setting.")


class LocalOntology(OntologyTarget):
    def __init__(self, settings: Ontology, store: Store) -> None:
        super().__init__(identity_of(settings.ontology), settings, store)
        self._ontologies, self._devices = Ontologies(store), Devices(store)

    def check(self) -> None:
        self.columns(self._name)
        self._device()

    def columns(self, table: str) -> Columns:
        try:
            self._use(self._ontologies.checker(self._name)[0])
        except NotFoundError as error:
            remedy = "Make it first, on the Ontologies page or with `headwater ontology add`."
            raise NotReadyError("ontology", str(error).rstrip(".?"), remedy) from None
        return super().columns(table)

    def commit(self, flow: str, changes: Sequence[Changes], views: Mapping[str, str]) -> None:
        [own], device = changes, self._device()
        record = partial(self._runs.mark, flow, self.identity, own.marks)
        if not own.rows:
            return record()
        with self._store.locked(self._name):
            if self.checker and self._ontologies.checker(self._name)[0].schema != self.checker.schema:
                raise HeadwaterError(f"The schema of {self._name} changed during the run. Run it again.")
            return self._ontologies.table(self._name).absorb(self._traces(own, device), record)

    def _traces(self, changes: Changes, device: str) -> Iterator[pl.DataFrame]:
        arrived = pl.lit(datetime.now(UTC).replace(tzinfo=None)).alias(ARRIVED)
        for file in changes.files:
            for rows in read_file(changes.folder, file).iter_slices(MOST_DOCUMENTS):
                ids = pl.Series(ID, ids_of(new_stem(), rows.height))
                yield rows.with_columns(ids, arrived, pl.lit(device).alias(DEVICE))

    def _device(self) -> str:
        """Asked at each commit, so that taking a right away stops a flow that is running."""
        name = self._settings.device
        if self._settings.token_env:
            holder = self._devices.holder(self._settings.token())
            if not holder or name not in (None, holder[0]):
                problem = f"{self._settings.token_env} does not hold a token of {name or 'any device'}"
                raise NotReadyError("token-env", problem, "Make one with `headwater device token`.")
            name = holder[0]
        try:
            device = self._devices.get(name or "")
        except NotFoundError as error:
            remedy = "Make it first, on the Devices page or with `headwater device add`."
            raise NotReadyError("device", str(error).rstrip(".?"), remedy) from None
        if self._name not in device.write:
            remedy = "Give it that right, on its page or with `headwater device change`."
            raise NotReadyError("device", f"the device {name} may not write to {self._name}", remedy)
        return device.name


class _Outbox(msgspec.Struct):
    """Committed documents on their way. Each bulk has a key of its own, so sending it twice is harmless."""

    name: str
    files: int
    bulk_size: int
    sent: int = 0


class RemoteOntology(OntologyTarget):
    """Headwater gives out its schema, so documents are checked here, and sent once their unit is committed.

    Onesait tells what it refuses only when it is sent, so there documents are sent as they are read.
    """

    def __init__(
        self, settings: Ontology, store: Store, targets: Targets, stop: Event, policy: Policy
    ) -> None:
        super().__init__(identity_of(settings.ontology, settings.address()), settings, store)
        self._targets, self._stop, self._policy = targets, stop, policy

    @cached_property
    def _broker(self) -> Broker:
        self.check()
        own, hosts = self._settings, Hosts(policy=self._policy)
        hosts.hang_up_at(self._stop)
        return Broker(httpx.URL(own.address()), own.device or "", own.token(), hosts, own.writers)

    def check(self) -> None:
        url, variable = httpx.URL(self._settings.address()), self._settings.token_env or ""
        if not self._policy.may_send(variable, url.raw_host.decode(), port_of(url)):
            raise NotReadyError("token-env", f"only an admin may send {variable} to {url.host}", ASK_ADMIN)
        self._settings.token()

    def marks(self, flow: str, table: str) -> Marks:
        marks = dict(super().marks(flow, table))
        if text := marks.pop(_OUTBOX, ""):
            self._send(flow, msgspec.json.decode(text, type=_Outbox))
        return marks

    def columns(self, table: str) -> Columns:
        schema = self._broker.schema(self._name)
        self._use(checker_of(schema) if schema else None)
        return super().columns(table)

    def gate(self) -> Gate:
        return Gate(self.checker, None if self.checker else self._offer)

    def commit(self, flow: str, changes: Sequence[Changes], views: Mapping[str, str]) -> None:
        [own] = changes
        if not (self.checker and own.rows):
            return self._runs.mark(flow, self.identity, own.marks)
        outbox, folder = (
            _Outbox(os.urandom(12).hex(), len(own.files), self._settings.batch_size),
            self._folder(flow),
        )
        folder.clear()
        for number, file in enumerate(own.files):
            own.folder.move(file, folder, f"{number}.parquet")
            folder.sync(f"{number}.parquet")
        self._runs.mark(flow, self.identity, {**own.marks, _OUTBOX: msgspec.json.encode(outbox).decode()})
        return self._send(flow, outbox)

    def close(self) -> None:
        if "_broker" in vars(self):
            self._broker.close()

    def _folder(self, flow: str) -> Folder:
        return self._store.folder("_outbox", fingerprint(flow, self.identity))

    def _send(self, flow: str, outbox: _Outbox) -> None:
        folder = self._folder(flow)
        files = [f"{number}.parquet" for number in range(outbox.files if folder.names() else 0)]
        documents = (text for file in files for text in read_file(folder, file)[DOCUMENT])
        left = islice(enumerate(bulks(documents, outbox.bulk_size)), outbox.sent, None)

        def send(numbered: tuple[int, list[str]]) -> None:
            if reason := self._insert(numbered[1], f"{outbox.name}-{numbered[0]}"):
                raise HeadwaterError(
                    f"{self._name} no longer takes rows that fitted it ({reason}). They wait in {folder}:"
                    " mend the schema and run the flow again, or delete that folder to give them up."
                )

        with ThreadPoolExecutor(self._settings.writers) as threads:
            while wave := list(islice(left, _WAVE * self._settings.writers)):
                self._runs.mark(flow, self.identity, {_OUTBOX: msgspec.json.encode(outbox).decode()})
                outbox.sent += len(list(threads.map(send, wave)))
        self._runs.mark(flow, self.identity, {_OUTBOX: ""})
        folder.clear()

    def _insert(self, documents: list[str], key: str = "") -> str | None:
        if self._stop.is_set():
            raise StoppedError
        return self._broker.insert(self._name, documents, key)

    def _offer(self, documents: pl.Series) -> list[str | None]:
        cut = list(bulks(documents, self._settings.batch_size))
        return [
            reason for own in in_threads(self._refusals, cut, most=self._settings.writers) for reason in own
        ]

    def _refusals(self, documents: list[str]) -> list[str | None]:
        """Inserts the good ones, which it finds by halving, and gives the reason for each of the others."""
        reason = self._targets.patiently(self.identity, partial(self._insert, documents))
        if reason is None or len(documents) == 1:
            return [reason] * len(documents)
        middle = len(documents) // 2
        return self._refusals(documents[:middle]) + self._refusals(documents[middle:])
