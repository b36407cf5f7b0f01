"""A flow's rows as an ontology's JSON documents."""

from collections.abc import Callable
from typing import NamedTuple

import msgspec
import polars as pl

from headwater.flows.json_cells import as_written
from headwater.flows.rows import Rows
from headwater.flows.stage import SettingError
from headwater.flows.work import Work
from headwater.model.limits import MIB
from headwater.model.table import GEOMETRY, JSON, ColumnType
from headwater.ontologies.checking import Checker
from headwater.ontologies.inserts import BODY_BYTES
from headwater.ontologies.schemas import record_of, resolved, types_of
from headwater.publish.text import as_json
from headwater.read import json
from headwater.stages.convert import Wanted
from headwater.store.inbox import DOCUMENT, SOURCE

_TOO_LARGE = f"As a document it is larger than {BODY_BYTES // MIB} MiB."


class Gate(NamedTuple):
    """Tells which documents an ontology takes: by its schema, or else by sending them."""

    checker: Checker | None
    # Gives the reason why any was refused.
    send: Callable[[pl.Series], list[str | None]] | None = None

    def admitted(self, rows: Rows, work: Work, root: str | None) -> Rows:
        """Each row's document, with its defaults filled in, and where it came from. The rest are rejected."""
        rows, documents = _documents_of(rows, work, self.checker, root)
        if self.checker:
            filled, _, faults = self.checker.check(f"[{documents.str.join(',').item()}]".encode())
            documents = json.as_written(msgspec.json.decode(filled, type=list[msgspec.Raw]))
            large = (documents.str.len_bytes() + 2 > BODY_BYTES).arg_true()
            refusals = list(map((dict(faults) | dict.fromkeys(large, _TOO_LARGE)).get, range(len(rows))))
        else:
            assert self.send
            refusals = self.send(documents)
        work.reject(rows, reasons := pl.Series(refusals, dtype=pl.String))
        traced = work.need(rows.select([]), SOURCE).with_fields([documents.alias(DOCUMENT)])
        return traced.filter(reasons.is_null())


def _documents_of(
    rows: Rows, work: Work, checker: Checker | None, root: str | None
) -> tuple[Rows, pl.Series]:
    """The rows that could be given the schema's types, if it is known, and a document for each."""
    types = (
        {own.name: ColumnType.parse(own.type) for own in checker.layout.members if own.name}
        if checker
        else {}
    )
    root = root if checker is None else checker.layout.root
    # Rows that were read from documents may have their root node already.
    if root and root not in types and root in rows.fields and rows.type(root) == JSON:
        return rows, _objects(rows, {}, set())
    members = {
        field: name for name in types if (field := rows.find(name)) and (field == name or field not in types)
    }
    wanted = {
        field: Wanted.to_fit(types[name])
        for field, name in members.items()
        if _needs_converting(rows, field, types[name])
    }
    rows = work.convert(rows, wanted)
    records = _objects(rows, members, _never_absent(checker) if checker else set())
    return rows, "{" + _key(root) + records + "}" if root else records


def _needs_converting(rows: Rows, field: str, held: ColumnType) -> bool:
    given = rows.type(field)
    if given is None or held == JSON or (held == GEOMETRY and (given == JSON or given.base == "geometry")):
        return False
    # A decimal is a JSON number as it stands, with all its digits.
    return rows.is_guess(field) or not (given == held or (given.base, held.base) == ("decimal", "float"))


def _never_absent(checker: Checker) -> set[str]:
    record = record_of(checker.schema)
    listed = record["properties"]
    return {
        name for name in record["required"] if "null" in types_of(resolved(listed.get(name), checker.schema))
    }


def _objects(rows: Rows, members: dict[str, str], with_nulls: set[str]) -> pl.Series:
    """A field that is null is left out, unless it is among `with_nulls`."""
    pairs = []
    for number, field in enumerate(rows.fields):
        name, values = members.get(field, field), _as_json(rows, field)
        values = values if name in with_nulls else values.set(rows.frame[field].is_null(), None)
        pairs.append((_key(name) + values).alias(str(number)))
    if not (pairs and len(rows)):
        return pl.repeat("{}", len(rows), eager=True)
    joined = pl.concat_str(pl.all(), separator=",", ignore_nulls=True)
    return pl.DataFrame(pairs).select("{" + joined + "}").to_series()


def _as_json(rows: Rows, field: str) -> pl.Series:
    column, kind = rows.frame[field], rows.type(field)
    if kind and kind.base == "timestamp":
        return as_json(column.dt.to_string("%Y-%m-%dT%H:%M:%S%.fZ"))
    if kind and kind.base == "geometry":
        import shapely

        if kind != GEOMETRY:
            problem = f"{field} is in EPSG:{kind.srid}, and a document's GeoJSON is in WGS84"
            raise SettingError("type", problem, "Put a reproject stage before it.")
        shapes = shapely.to_geojson(shapely.from_wkt(column.to_numpy()))
        return pl.Series(shapes.tolist(), dtype=pl.String).fill_null("null")
    return as_written(column, rows.types.get(field))


def _key(name: str) -> str:
    return msgspec.json.encode(name).decode() + ":"
