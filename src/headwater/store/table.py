"""A Delta table whose Parquet files are written by tasks, and committed here."""

import json
import time
from collections.abc import Collection, Mapping
from typing import Literal, NamedTuple
from urllib.parse import unquote

from deltalake import DeltaTable, Schema
from deltalake.transaction import AddAction, RemoveAction, create_table_with_add_actions

from headwater.store.folder import Folder

Columns = Mapping[str, Literal["string", "long", "double"]]

# How long a reader may go on with a version after another has been published.
GRACE_HOURS = 1
_LOG = "_delta_log"


class Table(NamedTuple):
    folder: Folder

    def files(self, version: int) -> list[str]:
        return sorted(_files(DeltaTable(self.folder.url, version=version)))

    def replace(self, names: Collection[str], columns: Columns) -> int:
        """Makes these files the whole table, and returns that version.

        Whatever a killed run committed is thereby undone, with no need to restore first.
        """
        fields = [{"name": k, "type": v, "nullable": True, "metadata": {}} for k, v in columns.items()]
        schema = Schema.from_json(json.dumps({"type": "struct", "fields": fields}))
        now = int(time.time() * 1000)

        def added(wanted: Collection[str]) -> list[AddAction]:
            return [AddAction(name, self.folder.size(name), {}, now, True, "{}") for name in sorted(wanted)]

        table = (
            DeltaTable(self.folder.url)
            if any(n.endswith(".json") for n in (self.folder / _LOG).names())
            else None
        )
        if table is None or table.schema() != schema:
            create_table_with_add_actions(self.folder.url, schema, added(names), mode="overwrite")
            return table.version() + 1 if table else 0
        current = _files(table)
        removed = [RemoveAction(name, True, now) for name in sorted(current.difference(names))]
        actions: list[AddAction | RemoveAction] = [*added(set(names) - current), *removed]
        if actions:
            version = table.version()
            table.create_write_transaction(actions, "append", schema)
            return version + 1
        return table.version()

    def vacuum(self, recorded: int) -> None:
        """Deletes the files that no reader can still want."""
        DeltaTable(self.folder.url).vacuum(
            GRACE_HOURS, dry_run=False, enforce_retention_duration=False, full=True, keep_versions=[recorded]
        )


def _files(table: DeltaTable) -> set[str]:
    return {unquote(uri.replace("\\", "/").rpartition("/")[2]) for uri in table.file_uris()}
