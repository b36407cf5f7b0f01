"""Editing one endpoint's rows of column.csv."""

from collections.abc import Iterable
from datetime import date

from headwater.files import replacing
from headwater.model.dataset import Dataset
from headwater.model.errors import UsageError, suggest
from headwater.model.rules import IGNORE
from headwater.workspace.table import Table

_HEADER = ("dataset", "endpoint", "resource", "column", "field", "start-date", "end-date", "entry-date")
# A column and its field.
Pair = tuple[str, str]


def check_field(dataset: Dataset, field: str) -> None:
    if field not in dataset.fields and field != IGNORE:
        raise UsageError(
            f"{dataset.name} has no field '{field}'. {suggest(field, [*dataset.fields, IGNORE])}"
        )


def add_column_rules(table: Table, dataset: str, endpoint: str, pairs: Iterable[Pair], today: date) -> None:
    columns = layout.columns if (layout := table.layout()) else _HEADER
    # Older tables name the dataset in `pipeline`, and a short one may not name it at all.
    scope = {name: dataset for name in ("dataset", "pipeline") if name in columns}
    scope |= {"endpoint": endpoint, "entry-date": today.isoformat()}
    table.append(_HEADER, [scope | {"column": column, "field": field} for column, field in pairs])


def remove_column_rules(table: Table, endpoint: str, pairs: set[Pair]) -> None:
    """For rules that each take one line."""
    gone = {
        row.line for row in table if row["endpoint"] == endpoint and (row["column"], row["field"]) in pairs
    }
    if gone and (layout := table.layout()):
        with table.path.open(encoding=layout.encoding, errors="surrogateescape", newline="") as file:
            text = "".join(line for number, line in enumerate(file, 1) if number not in gone)
        with replacing(table.path) as draft:
            draft.write_text(text, layout.encoding, "surrogateescape", newline="")
