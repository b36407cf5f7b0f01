"""The JDBC origin, lookup and producer."""

import re

from headwater.flows.streamsets import java
from headwater.flows.streamsets.context import SECRET, slug, unused
from headwater.flows.streamsets.draft import Draft
from headwater.flows.streamsets.el import Node
from headwater.flows.streamsets.export import UntranslatableError

_SCHEMES = {"postgresql": "postgresql", "mysql": "mysql", "mariadb": "mysql", "sqlite": "sqlite"}
_ADDRESS = re.compile(r"jdbc:\w+://([\w.:\[\]-]+)/([\w$-]*)(?:[?;].*)?", re.DOTALL)
_HOLE = "\ud802"
_NAME = r"""(?:\w+|"[^"]+"|`[^`]+`)"""
_COLUMN = rf"(?:{_NAME}\.)*{_NAME}"
_SELECTED = rf"(?:\*|{_COLUMN}(?:\s+(?:as\s+)?{_NAME})?)"
_LOOKUP = re.compile(
    rf"\s*select\s+({_SELECTED}(?:\s*,\s*{_SELECTED})*)\s+from\s+({_COLUMN}(?:\s+\w+)?)\s+where\s+(.*?)[\s;]*",
    re.IGNORECASE | re.DOTALL,
)
_MATCH = re.compile(rf"({_COLUMN})\s*=\s*('?){_HOLE}\2")


def _connection(draft: Draft, schema: str = "") -> str:
    """Only the address is carried over, and only into the advice on what to set."""
    config, context = draft.config.below("hikariConfigBean."), draft.context
    if config.text("initialQuery"):
        raise UntranslatableError("initialQuery has no equivalent")
    address = context.resolved(config.text("connectionString") or config.text("connection.connectionString"))
    driver = re.match(r"jdbc:(\w+):", address)
    if driver and driver[1] not in _SCHEMES:
        raise UntranslatableError(f"the database is {driver[1]}, not PostgreSQL, MySQL, MariaDB or SQLite")
    scheme, found = _SCHEMES[driver[1]] if driver else "postgresql", _ADDRESS.fullmatch(address)
    host, database = (found[1], found[2]) if found and SECRET not in found[1] else ("HOST", "")
    database, schema = (schema or database, "") if scheme == "mysql" else (database, schema)
    url = f"{scheme}://USER:PASSWORD@{host}/{database or 'DATABASE'}" + (schema and f"?schema={schema}")
    url = "sqlite:///FILE" if scheme == "sqlite" else url
    held = context.wants.connections
    name = held.setdefault(f"{url} {address}", unused(slug(database, "database"), list(held.values())))
    variable = "HEADWATER_CONNECTION_" + name.replace("-", "_").upper()
    context.wants.environment[variable] = f"{url}, unless headwater.toml has [connections.{name}]"
    return context.parameter("connection", name)


def query_consumer(draft: Draft) -> None:
    config = draft.config
    config.expect("jdbcRecordType", "LIST_MAP")
    config.expect("txnIdColumnName", "")
    incremental = config.flag("isIncrementalMode", default=True)
    start = draft.context.fixed(config.text("initialOffset", "0"))

    def offset(node: Node) -> str | None:
        return _HOLE if node.kind == "name" and node.text.upper() == "OFFSET" else None

    query = re.sub(f"('?){_HOLE}\\1", ":after", draft.context.fixed(config.text("query"), offset))
    draft.add(
        "sql",
        connection=_connection(draft),
        query=query.strip().removesuffix(";"),
        cursor=config.text("offsetColumn") if incremental else None,
        start=start if incremental else None,
        values={"after": start} if ":after" in query and not incremental else None,
        every=None if draft.finishes else draft.context.number(config.text("queryInterval", "10")),
    )
    draft.shape.source = "table"


def lookup(draft: Draft) -> None:
    config, fields = draft.config, []

    def hole(node: Node) -> str | None:
        if node[:2] == ("call", "record:value") and [part.kind for part in node.parts] == ["text"]:
            fields.append(java.field_name(node.parts[0].text))
            return _HOLE
        return None

    query = _LOOKUP.fullmatch(draft.context.fixed(config.text("query"), hole))
    tests = [_MATCH.fullmatch(own) for own in re.split(r"(?i)\s+and\s+", query[3])] if query else []
    if not query or not all(tests) or len(set(fields)) != len(tests):
        raise UntranslatableError("the query is more than SELECT columns FROM table WHERE column = field")
    keys = {f"lookup_key{n}": test[1] for n, test in enumerate(filter(None, tests), 1)}
    columns = ", ".join(f"{own} AS {key}" for key, own in keys.items())
    config.expect("multipleValuesBehavior", "FIRST_ONLY")
    draft.add(
        "lookup",
        connection=_connection(draft),
        query=f"SELECT {query[1]}, {columns} FROM {query[2]}",
        match=dict(zip(fields, keys, strict=True)),
        missing=config.choice("missingValuesBehavior", {"PASS_RECORD_ON": None, "SEND_TO_ERROR": "reject"}),
    )
    names = {}
    for mapping in config.each("columnMappings"):
        mapping.expect("defaultValue", "")
        mapping.expect("dataType", "USE_COLUMN_TYPE")
        if mapping.text("columnName"):
            names[mapping.text("columnName")] = java.field_name(mapping.text("field"))
    if names := {old: new for old, new in names.items() if old != new}:
        draft.add("rename", fields=names)
    draft.shape.forget()
    draft.note("The table is read whole every 300 s. Keys match as exact text, and must each have one row.")


def producer(draft: Draft) -> None:
    config = draft.config
    config.expect("changeLogFormat", "NONE")
    if (operation := config.text("defaultOperation", "INSERT")) != "INSERT":
        raise UntranslatableError(f"it does {operation} by a primary key that the export does not name")
    template = config.text("tableNameTemplate") or config.text("tableName")
    if "record:" in template + config.text("schema"):
        raise UntranslatableError(
            "the table's name depends on the row; use a select with a table for each lane"
        )
    schema, _, table = draft.context.fixed(template).rpartition(".")
    if not table:
        raise UntranslatableError("it names no table")
    names: dict[str, str] = {}
    for mapping in (own for own in config.each("columnNames") if own.text("columnName")):
        mapping.expect("paramValue", "?")
        path, column = java.field_path(mapping.text("field")), mapping.text("columnName")
        if path[1:] or path[0] in names:
            draft.assign((column,), draft.field(path))
        else:
            names[str(path[0])] = column
    if names := {old: new for old, new in names.items() if old != new}:
        draft.add("rename", fields=names, missing="skip")
    draft.add(
        "table",
        connection=_connection(draft, draft.context.fixed(config.text("schema")) or schema),
        table=table,
        new_columns="ignore",
    )
    draft.note("The table is made from the first rows if it is not there.")
