"""A Delta table whose Parquet files are written by tasks, and committed here.

Each commit carries a checksum of the table's files and columns, since a log that is cut short at the end of a
line can still be read. That is part of the store's format.
"""

import json
import time
import zlib
from collections.abc import Collection, Mapping
from typing import NamedTuple
from urllib.parse import unquote

from deltalake import CommitProperties, DeltaTable, PostCommitHookProperties, Schema
from deltalake.exceptions import DeltaError
from deltalake.transaction import AddAction, RemoveAction, create_table_with_add_actions

from headwater.model.errors import HeadwaterError
from headwater.store.folder import Folder

# Each column's type, as Delta spells it.
Columns = Mapping[str, str]

# How long a reader may go on with a version after another has been published.
GRACE_SECONDS = 3600
_SWEEP_SECONDS = 60
_CHECKPOINT_EVERY = 20
_VERSIONS_KEPT = 200
_LOG = "_delta_log"
# Left to itself, Delta would clear the log of a version that the catalogue may still name.
_NO_HOOKS = PostCommitHookProperties(create_checkpoint=False, cleanup_expired_logs=False)
_CHECKSUM = "headwater.crc32"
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
_NEXT_SWEEP: dict[str, float] = {}


def _remember(url: str, known: _Known) -> None:
    if len(_KNOWN) >= _MOST_KNOWN:
        _KNOWN.clear()
    _KNOWN[url] = known


def _commit_file(version: int) -> str:
    return f"{version:020}.json"


class Table(NamedTuple):
    folder: Folder

    def files(self, version: int) -> list[str]:
        if (files := self._remembered(version)) is None:
            stamp, files = self._stamp(version), self.listed(version)
            if files is None:
                raise HeadwaterError(f"The log of {self.folder} is damaged or gone. Run `headwater verify`.")
            _remember(self.folder.url, _Known(version, stamp, files))
        return sorted(files)

    def listed(self, version: int) -> frozenset[str] | None:
        """As the log has them now, whatever this process remembers. None if it is damaged."""
        commit = (self.folder / _LOG).read(_commit_file(version)) or b""
        try:
            stated = json.loads(commit.partition(b"\n")[0])["commitInfo"][_CHECKSUM]
            files = _files(table := self._opened(version))
            is_whole = table.version() == version and stated == _checksum(files, table.schema())
        except (ValueError, KeyError, DeltaError):
            return None
        return files if is_whole else None

    def _remembered(self, version: int) -> frozenset[str] | None:
        known = _KNOWN.get(self.folder.url)
        is_fresh = known and known.version == version and known.stamp and known.stamp == self._stamp(version)
        return known.files if known and is_fresh else None

    def replace(self, names: Collection[str], columns: Columns) -> int:
        """Makes these files the whole table, and returns that version.

        Whatever a killed run committed is thereby undone, with no need to restore first.
        """
        fields = [{"name": k, "type": v, "nullable": True, "metadata": {}} for k, v in columns.items()]
        schema = Schema.from_json(json.dumps({"type": "struct", "fields": fields}))
        now = int(time.time() * 1000)

        def added(wanted: Collection[str]) -> list[AddAction]:
            return [AddAction(name, self.folder.size(name), {}, now, True, "{}") for name in sorted(wanted)]

        # A second try would take the next version, after that of a writer who has lost the lock.
        once = CommitProperties({_CHECKSUM: _checksum(names, schema)}, max_commit_retries=0)
        version = table.version() + 1 if (table := self._latest()) else 0
        current = (self._remembered(version - 1) or _files(table)) if table else frozenset()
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
                commit_properties=once,
                post_commithook_properties=_NO_HOOKS,
            )
            table = None
        elif actions:
            table.create_write_transaction(
                actions, "append", schema, commit_properties=once, post_commithook_properties=_NO_HOOKS
            )
        else:
            return version - 1
        (self.folder / _LOG).sync(_commit_file(version))
        self.folder.touch(removed)
        # An open table remembers every commit, so it is opened afresh after each checkpoint.
        _remember(
            self.folder.url,
            _Known(
                version,
                self._stamp(version),
                frozenset(names),
                table if version % _CHECKPOINT_EVERY else None,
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

    def vacuum(self, recorded: int, *, seldom: bool = False) -> None:
        """Deletes the files, and the old part of the log, that no reader can still want.

        Each costs a listing, so a table that is written every few seconds asks for them `seldom`.
        """
        if not seldom or time.monotonic() >= _NEXT_SWEEP.get(self.folder.url, 0):
            _NEXT_SWEEP[self.folder.url] = time.monotonic() + _SWEEP_SECONDS
            self.folder.delete(self.folder.older_than(GRACE_SECONDS) - {*self.files(recorded), _LOG})
        if not (seldom and recorded % _CHECKPOINT_EVERY):
            self._shorten_log(recorded)

    def _shorten_log(self, recorded: int) -> None:
        log = self.folder / _LOG
        versions = {name: int(name[:20]) for name in log.names() if name[:20].isdecimal()}
        checkpoints = [version for name, version in versions.items() if ".checkpoint." in name]
        if recorded - max(checkpoints, default=0) >= _CHECKPOINT_EVERY:
            self._opened(recorded).create_checkpoint()
        oldest = max((version for version in checkpoints if version <= recorded - _VERSIONS_KEPT), default=0)
        log.delete(name for name, version in versions.items() if version < oldest)


def _files(table: DeltaTable) -> frozenset[str]:
    return frozenset(unquote(uri.replace("\\", "/").rpartition("/")[2]) for uri in table.file_uris())


def _checksum(files: Collection[str], schema: Schema) -> str:
    columns = [f"{own['name']} {own['type']}" for own in json.loads(schema.to_json())["fields"]]
    return str(zlib.crc32("\n".join([*sorted(set(files)), *columns]).encode()))
