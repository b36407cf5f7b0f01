"""`compute`: new values from SQL expressions."""

from collections.abc import Iterable
from typing import ClassVar

from headwater.flows.rows import Rows
from headwater.flows.sql import names_in
from headwater.flows.stage import Stage
from headwater.flows.stages.fields import check_names
from headwater.flows.work import Work


class Compute(Stage, frozen=True):
    """Sets fields in turn, so that one may use another. A row on which a formula fails is rejected."""

    SQL: ClassVar = ("fields",)
    # Each is a SQL expression, such as `price * 1.2`, and may use those above it.
    fields: dict[str, str]

    def check(self) -> None:
        check_names(list(self.fields))
        for formula in self.fields.values():
            names_in(formula, "fields")

    def reads(self) -> Iterable[str]:
        return [name for formula in self.fields.values() for name in names_in(formula)]

    def apply(self, rows: Rows, work: Work) -> Rows:
        for name, formula in self.fields.items():
            rows, values = work.evaluate(rows, {name: formula}, "fields")
            if twin := next((own for own in rows.fields if own.lower() == name.lower()), None):
                rows = rows.rename({twin: name})
            rows = rows.with_fields(values.frame, values.types)
        return rows
