"""`validate`: rejects rows that fail a JSON Schema or a condition."""

import json
from collections.abc import Iterable
from functools import lru_cache
from typing import Any, ClassVar

import msgspec
import polars as pl

from headwater.flows.rows import Rows
from headwater.flows.sql import names_in
from headwater.flows.stage import SettingError, Stage, Surroundings, permit_path
from headwater.flows.work import Work
from headwater.values.column import each_distinct
from headwater.workspace.folder import WorkspaceFolder

_REASON_CHARACTERS = 300


class Validate(Stage, frozen=True):
    """A row is checked as a JSON object of the fields that are not null."""

    SQL: ClassVar = ("conditions",)
    # The path of a JSON Schema in the workspace, or the JSON itself.
    schema: str | None = None
    # SQL conditions, each of which must be true.
    conditions: tuple[str, ...] = ()

    def check(self) -> None:
        if not (self.schema or self.conditions):
            raise SettingError("schema", "there is nothing to check", "Give a schema, or conditions.")
        for condition in self.conditions:
            names_in(condition, "conditions")

    def permit(self, folder: WorkspaceFolder) -> None:
        if self.schema and not self.schema.lstrip().startswith("{"):
            permit_path(folder, "schema", self.schema)

    def prepare(self, surroundings: Surroundings) -> bytes | None:
        if not self.schema:
            return None
        import jsonschema_rs

        try:
            inline = self.schema.lstrip().startswith("{")
            text = self.schema.encode() if inline else (surroundings.folder.root / self.schema).read_bytes()
            _validator(text)
        except (OSError, ValueError, jsonschema_rs.ReferencingError) as error:
            problem = f"the schema cannot be used ({str(error).splitlines()[0]})"
            raise SettingError("schema", problem, "Give a JSON Schema that is whole in itself.") from None
        return text

    def version(self, prepared: bytes | None) -> str:
        return (prepared or b"").hex()

    def reads(self) -> Iterable[str] | None:
        return None if self.schema else [name for own in self.conditions for name in names_in(own)]

    def apply(self, rows: Rows, work: Work) -> Rows:
        for condition in self.conditions:
            rows, verdicts = work.evaluate(rows, {"holds": condition}, "conditions", conditions=True)
            rows = work.reject(
                rows, f"It is not true that {condition}.", ~verdicts.frame["holds"].fill_null(False)
            )
        if work.prepared is None:
            return rows
        validator = _validator(work.prepared)

        def faults(text: str) -> str | None:
            row = {name: value for name, value in msgspec.json.decode(text).items() if value is not None}
            said = (
                f"{'/'.join(map(str, e.instance_path))}: {e.message}".lstrip(": ")
                for e in validator.iter_errors(row)
            )
            return "; ".join(said)[:_REASON_CHARACTERS] or None

        return work.reject(rows, each_distinct(rows.as_json(), faults).cast(pl.String))


@lru_cache(32)
def _validator(schema: bytes) -> Any:
    import jsonschema_rs

    return jsonschema_rs.validator_for(json.loads(schema), validate_formats=True, retriever=_never)


def _never(uri: str) -> Any:
    raise ValueError("schemas are not fetched")
