"""Datasets from digital-land's `specification/` tables."""

from datetime import date
from functools import cached_property
from pathlib import Path
from typing import cast, get_args

from msgspec.structs import replace

from headwater.model.dataset import ALWAYS, DATATYPE_ALIASES, Dataset, Datatype, Field
from headwater.model.errors import ConfigError, Place, suggest
from headwater.model.profile import Profile
from headwater.workspace.table import Row, Table

_REFERRING = {"category", "document", "geography", "organisation", "policy", "legal-instrument"}


def datatype_named(name: str, profile: Profile, place: Place) -> Datatype:
    spelt = name.strip().lower()
    datatype = profile.datatypes.get(spelt) or DATATYPE_ALIASES.get(spelt, spelt)
    if datatype not in get_args(Datatype):
        raise ConfigError(place, f"there is no datatype '{name}'", suggest(name, get_args(Datatype)))
    return cast(Datatype, datatype)


class Specification:
    def __init__(self, root: Path, today: date) -> None:
        self._root, self._today = root, today.isoformat()

    def _table(self, name: str, *needs: str) -> Table:
        return Table(self._root, f"specification/{name}.csv", needs, dates=["end-date"] * (name == "field"))

    @cached_property
    def datasets(self) -> dict[str, Row]:
        return {row["dataset"]: row for row in self._table("dataset", "dataset") if row["dataset"]}

    @cached_property
    def fields(self) -> dict[str, Row]:
        return {row["field"]: row for row in self._table("field", "field", "datatype")}

    @cached_property
    def _dataset_fields(self) -> dict[str, list[Row]]:
        rows: dict[str, list[Row]] = {}
        for row in self._table("dataset-field", "dataset", "field"):
            rows.setdefault(row["dataset"].lower(), []).append(row)
        return rows

    def wording(self, table: str) -> dict[str, str]:
        """The text of each licence or attribution."""
        return {row[table]: row["text"] for row in self._table(table, table)}

    def field(self, name: str, profile: Profile) -> Field:
        row = self.fields[name]
        return Field(
            name,
            datatype_named(row["datatype"] or "text", profile, row.place),
            published=not "" < row.day("end-date") <= self._today,
            refers=row["typology"] in _REFERRING,
        )

    def dataset(self, name: str, profile: Profile) -> Dataset:
        row = self.datasets[name]
        fields = {field: Field(field, matched=False) for field in ALWAYS}
        for listed in self._dataset_fields.get(name.lower(), []):
            if (field := listed["field"]) not in self.fields:
                remedy = suggest(field, self.fields, "Add it there.")
                raise ConfigError(listed.place, f"field.csv has no field '{field}'", remedy)
            is_category = self.fields[field]["typology"] == "category"
            fields[field] = replace(
                self.field(field, profile),
                required=field in profile.mandatory.get(name, ()),
                category_dataset=(listed["field-dataset"] or field) if is_category else None,
            )
        # The lookups give the entity, never a publisher's column.
        fields.pop("entity", None)
        has_range = row["entity-minimum"] and row["entity-maximum"]
        return Dataset(
            name,
            collection=row["collection"] or name,
            prefix=row["prefix"] or name,
            fields=fields,
            profile=profile,
            key_field=name,
            pairs=profile.pairs,
            typology=row["typology"],
            entities=(row.integer("entity-minimum"), row.integer("entity-maximum")) if has_range else None,
            licence=row["licence"],
            attribution=row["attribution"],
        )
