"""Finding, listing and clearing up after flows."""

from collections.abc import Mapping
from os import PathLike
from typing import TYPE_CHECKING, Any

import msgspec

from headwater.access import public
from headwater.flows import library, parameters
from headwater.flows.builder import Flow
from headwater.model.errors import ConfigError, UsageError, suggest
from headwater.store.inbox import ontology_names
from headwater.store.runs import Run, Runs, settled
from headwater.store.store import Store
from headwater.workspace import yaml
from headwater.workspace.folder import WorkspaceFolder

if TYPE_CHECKING:
    from headwater.flows.graph import Graph


class FlowListing(msgspec.Struct):
    name: str
    built_in: bool
    # Or what is wrong with its file.
    description: str
    # Each one's default, or None if it must be given.
    parameters: dict[str, Any]
    last_run: Run | None
    # How many rows wait to be replayed.
    rejected: int


def opened(
    folder: WorkspaceFolder,
    store: Store,
    flow: str | PathLike[str] | Flow,
    given: Mapping[str, object] | None,
    *,
    as_last: bool = False,
    folders: bool = True,
) -> tuple["Graph", WorkspaceFolder, Store, Mapping[str, Any]]:
    from headwater.flows.load import load

    if isinstance(flow, Flow):
        library.check_name(name := flow.name)
        top = yaml.parse(flow.yaml(), f"the flow {name}", library.PAGE)
    else:
        name, path = library.find_flow(folder.root, str(flow))
        top = library.read(folder.root, path)
    values = {key: "" if value is None else str(value) for key, value in (given or {}).items()}
    declared = parameters.declared_in(top)
    for key, own in () if folders else declared.items():
        if isinstance(own, parameters.Parameter) and own.path and own.default is None:
            values.setdefault(key, ".")
    if as_last and (last := Runs(store.catalogue).latest().get(name)):
        values = {key: value for key, value in last.parameters.items() if key in declared} | values
    return (
        load(name, top, folder.root, values),
        folder,
        store,
        flow.functions if isinstance(flow, Flow) else {},
    )


def listed(folder: WorkspaceFolder, store: Store) -> list[FlowListing]:
    runs, found = Runs(store.catalogue).latest(), []
    for name, path in library.paths_of(folder.root, "flows").items():
        try:
            top = library.read(folder.root, path)
            about, declared = str(top.get("description") or ""), parameters.declared_in(top)
        except ConfigError as error:
            about, declared = str(error), {}
        defaults = {
            k: p.default if isinstance(p, parameters.Parameter) else yaml.plain(p)
            for k, p in declared.items()
        }
        run = settled(runs[name], store) if name in runs else None
        found.append(
            FlowListing(name, library.is_built_in(path), about, defaults, run, _rejected(store, name))
        )
    return found


def _rejected(store: Store, flow: str) -> int:
    import polars as pl

    from headwater.flows.ledger import rejected_table

    table = rejected_table(store, flow)
    return int(table.scan().select(pl.len()).collect().item()) if table.stored else 0


def discard(store: Store, flow: str) -> int:
    from headwater.flows.ledger import rejected_table

    library.check_name(flow)
    with store.locked(rejected_table(store, flow).name):
        count, table = _rejected(store, flow), rejected_table(store, flow)
        if table.stored:
            store.catalogue.publish(table.commit([], table.stored))
    return count


def drop(store: Store, table: str) -> None:
    from headwater.flows.delivery import holdings_of

    tables = [name for name in store.catalogue.publications("table") if not name.startswith("_")]
    if table in ontology_names(store):
        raise UsageError(f"'{table}' is an ontology. Use `headwater ontology remove`.")
    if table not in tables:
        raise UsageError(f"There is no table '{table}' from a flow. {suggest(table, tables, ' ')}".strip())
    for name in (table, holdings_of(table)):
        with store.locked(name):
            with store.catalogue.writing():
                store.catalogue.withdraw(name)
                public.mark(store.catalogue, "table", name, public=False)
                Runs(store.catalogue).unmark(name)
            store.folder(name, "").clear()
