"""A Delta table whose Parquet files are written by tasks, and committed here."""

import json
import time
from collections.abc import Collection, Mapping
from typing import NamedTuple
from urllib.parse import unquote

from deltalake import CommitProperties, DeltaTable, PostCommitHookProperties, Schema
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
# A second try would take the next version, after that of a writer who has lost the lock.
_ONE_TRY = CommitProperties(max_commit_retries=0)
# `vacuum` has no use for the log's list of removed files, which would slow every reader.
_SETTINGS: dict[str, str | None] = {"delta.deletedFileRetentionDuration": "interval 1 minutes"}


class _Known(NamedTuple):
    """The version that this process last read or wrote. Reading the log takes as long as a whole poll."""

    version: int
    stamp: object
    files: frozenset[str]
    table: DeltaTable | None = None


_KNOWN: dict[str, _Known] = {}
_MOST_KNOWN = 500


def _remember(url: str, known: _Known) -> None:
    if len(_KNOWN) >= _MOST_KNOWN:
        _KNOWN.clear()
    _KNOWN[url] = known


def _commit_file(version: int) -> str:
    return f"{version:020}.json"


class Table(NamedTuple):
    folder: Folder

    def files(self, version: int) -> list[str]:
        stamp, known = self._stamp(version), _KNOWN.get(self.folder.url)
        if not (stamp and known and (known.version, known.stamp) == (version, stamp)):
            known = _Known(version, stamp, frozenset(_files(self._opened(version))))
            _remember(self.folder.url, known)
        return sorted(known.files)

    def replace(self, names: Collection[str], columns: Columns) -> int:
        """Makes these files the whole table, and returns that version.

        Whatever a killed run committed is thereby undone, with no need to restore first.
        """
        fields = [{"name": k, "type": v, "nullable": True, "metadata": {}} for k, v in columns.items()]
        schema = Schema.from_json(json.dumps({"type": "struct", "fields": fields}))
        now = int(time.time() * 1000)

        def added(wanted: Collection[str]) -> list[AddAction]:
            return [AddAction(name, self.folder.size(name), {}, now, True, "{}") for name in sorted(wanted)]

        table = self._latest()
        current, version = (set(self.files(table.version())), table.version() + 1) if table else (set(), 0)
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
                storage_options=self.folder.options,
                commit_properties=_ONE_TRY,
                post_commithook_properties=_NO_HOOKS,
            )
            table = None
        elif actions:
            table.create_write_transaction(
                actions, "append", schema, commit_properties=_ONE_TRY, post_commithook_properties=_NO_HOOKS
            )
        else:
            return version - 1
        (self.folder / _LOG).sync(_commit_file(version))
        self.folder.touch(removed)
        # An open table remembers every commit, so it is opened afresh after each checkpoint.
        _remember(
            self.folder.url,
            _Known(
                version, self._stamp(version), frozenset(names), table if version % CHECKPOINT_EVERY else None
            ),
        )
        return version

    def _latest(self) -> DeltaTable | None:
        if (
            (known := _KNOWN.get(self.folder.url))
            and known.table
            and known.stamp == self._stamp(known.version)
        ):
            known.table.update_incremental()
            return known.table
        made = any(name.endswith(".json") for name in (self.folder / _LOG).names())
        return self._opened() if made else None

    def _opened(self, version: int | None = None) -> DeltaTable:
        return DeltaTable(self.folder.url, version, self.folder.options)

    def _stamp(self, version: int) -> object:
        """Tells a version from its namesake in a table that has been deleted and made again."""
        return (self.folder / _LOG).stamp(_commit_file(version))

    def vacuum(self, recorded: int) -> None:
        """Deletes the files, and the old part of the log, that no reader can still want."""
        log = self.folder / _LOG
        self.folder.delete(self.folder.older_than(GRACE_SECONDS) - {*self.files(recorded), _LOG})
        versions = {name: int(name[:20]) for name in log.names() if name[:20].isdecimal()}
        checkpoints = [version for name, version in versions.items() if ".checkpoint." in name]
        if recorded - max(checkpoints, default=0) >= CHECKPOINT_EVERY:
            self._opened(recorded).create_checkpoint()
        oldest = max((version for version in checkpoints if version <= recorded - _VERSIONS_KEPT), default=0)
        log.delete(name for name, version in versions.items() if version < oldest)


def _files(table: DeltaTable) -> set[str]:
    return {unquote(uri.replace("\\", "/").rpartition("/")[2]) for uri in table.file_uris()}
