"""Where an export goes: to a file, or to a connection."""

from pathlib import Path

from headwater.api.base import PathName
from headwater.model.errors import UsageError, suggest
from headwater.publish import export as exports
from headwater.store.store import Store
from headwater.workspace import connections
from headwater.workspace.folder import WorkspaceFolder


def export(
    folder: WorkspaceFolder,
    store: Store,
    name: str,
    to: PathName | None,
    form: str | None,
    connection: str | None,
    table: str | None,
) -> Path | exports.ExportedTable:
    if isinstance(to, str) and not connection and _names_a_database(folder, to, form, table):
        to, connection = None, to
    if connection and not to and not form:
        return exports.export_table(store, name, connections.connection(folder, connection), table)
    if not to or connection or table:
        raise UsageError(
            "Give either --to FILE, perhaps with --format, or --to CONNECTION, perhaps with --table."
        )
    if not form and not Path(to).suffix and not Path(to).is_dir():
        remedy = suggest(str(to), folder.settings.connections, "Give --format, or name it in headwater.toml.")
        raise UsageError(f"{to} is neither a connection nor a file with an extension. {remedy}")
    exports.export(store, name, Path(to), form)
    return Path(to)


def _names_a_database(folder: WorkspaceFolder, to: str, form: str | None, table: str | None) -> bool:
    """A URL does, so that it is refused and not taken for a path, password and all."""
    return "://" in to or (
        not form and (connections.is_connection(folder, to) or bool(table and "." not in to))
    )
