"""A Delta table whose Parquet files are written by tasks, and committed here."""

import json
import time
from collections.abc import Collection, Mapping
from typing import NamedTuple
from urllib.parse import unquote

from deltalake import DeltaTable, PostCommitHookProperties, Schema
from deltalake.transaction import AddAction, RemoveAction, create_table_with_add_actions

from headwater.store.folder import Folder

# Each column's type, as Delta spells it.
Columns = Mapping[str, str]

# How long a reader may go on with a version after another has been published.
GRACE_SECONDS = 3600
CHECKPOINT_EVERY = 20
_VERSIONS_KEPT = 200
_LOG = "_delta_log"
# Left to itself, Delta would clear the log of a version that the catalogue may still name.
_NO_HOOKS = PostCommitHookProperties(create_checkpoint=False, cleanup_expired_logs=False)
# `vacuum` has no use for the log's list of removed files, which would slow every reader.
_SETTINGS: dict[str, str | None] = {"delta.deletedFileRetentionDuration": "interval 1 minutes"}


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

        log = self.folder / _LOG
        table = DeltaTable(self.folder.url) if any(n.endswith(".json") for n in log.names()) else None
        current, version = (_files(table), table.version() + 1) if table else (set(), 0)
        removed = sorted(current.difference(names))
        actions: list[AddAction | RemoveAction] = [*added(set(names) - current)]
        actions += [RemoveAction(name, True, now) for name in removed]
        if table is None or table.schema() != schema:
            create_table_with_add_actions(
                self.folder.url,
                schema,
                added(names),
                mode="overwrite",
                configuration=_SETTINGS,
                post_commithook_properties=_NO_HOOKS,
            )
        elif actions:
            table.create_write_transaction(actions, "append", schema, post_commithook_properties=_NO_HOOKS)
        else:
            return version - 1
        log.sync(f"{version:020}.json")
        self.folder.touch(removed)
        return version

    def vacuum(self, recorded: int) -> None:
        """Deletes the files, and the old part of the log, that no reader can still want."""
        table, log = DeltaTable(self.folder.url, version=recorded), self.folder / _LOG
        self.folder.delete(self.folder.older_than(GRACE_SECONDS) - _files(table) - {_LOG})
        versions = {name: int(name[:20]) for name in log.names() if name[:20].isdecimal()}
        checkpoints = [version for name, version in versions.items() if ".checkpoint." in name]
        if recorded - max(checkpoints, default=0) >= CHECKPOINT_EVERY:
            table.create_checkpoint()
        oldest = max((version for version in checkpoints if version <= recorded - _VERSIONS_KEPT), default=0)
        log.delete(name for name, version in versions.items() if version < oldest)


def _files(table: DeltaTable) -> set[str]:
    return {unquote(uri.replace("\\", "/").rpartition("/")[2]) for uri in table.file_uris()}
