"""Data maps: files that describe a series. One that is shaped like column.csv is applied."""

import csv
import shutil
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import msgspec

from headwater.access.errors import NotFoundError
from headwater.model.errors import ConfigError, UsageError
from headwater.model.limits import COLUMNS, MIB
from headwater.model.profile import Profile
from headwater.model.rules import IGNORE
from headwater.providers import files, naming
from headwater.providers.desk import Desk, DetailsError, Mistakes, as_json
from headwater.providers.formats import FORMATS
from headwater.providers.receiving import ACCEPTED, CHECKING
from headwater.providers.records import TAKEN, Content, DataMap, Series, SeriesDetails, values_of
from headwater.providers.series import checked_series, find_series, save_series
from headwater.providers.staging import Staged
from headwater.read.text import dialect_of, encoding_of, telling_sample
from headwater.store.store import EDITS
from headwater.workspace.collection import hash_of_url
from headwater.workspace.column_rules import add_column_rules, check_field, remove_column_rules
from headwater.workspace.table import Table

LARGEST_MAP = 64 * MIB


def endpoint_of(series: Series) -> str:
    return hash_of_url(series.url)


def maps_of(desk: Desk, key: str) -> list[DataMap]:
    with desk.store.catalogue.reading() as db:
        rows = db.execute("SELECT id, details FROM data_map WHERE series = ? ORDER BY id", [key]).fetchall()
    return [replace(msgspec.json.decode(text, type=DataMap), id=id_) for id_, text in rows]


def find_map(desk: Desk, key: str, name: str) -> DataMap:
    if not (found := [one for one in maps_of(desk, key) if one.name == name]):
        raise NotFoundError(f"The series {key} has no data map named {name[:80]}.")
    return found[0]


def mapped_columns(desk: Desk, key: str) -> dict[str, str]:
    """Each column's field. A later map overrules an earlier one."""
    return {column: field for one in maps_of(desk, key) for column, field in one.columns.items()}


def is_plain_csv(content: Content | None) -> bool:
    return bool(content and not content.packed and "text/csv" in FORMATS[content.format].found_as)


def with_columns_renamed(path: Path, columns: Mapping[str, str], scratch: Path) -> Path:
    """For a flow, which has no column.csv: a copy of a CSV file that differs in its header alone."""
    fold = (profile := Profile()).fold
    fields = {fold(column): field for column, field in columns.items() if field != IGNORE}
    encoding = encoding_of(telling_sample(path), profile.encodings)
    with path.open(encoding=encoding, errors="surrogateescape", newline="") as file:
        separator = dialect_of(file.read(MIB)).separator
        file.seek(0)
        header = next(csv.reader(iter(file.readline, ""), delimiter=separator), [])
        if (renamed := [fields.get(fold(name), name) for name in header]) == header:
            return path
        with (scratch / path.name).open("w", encoding=encoding, errors="surrogateescape", newline="") as copy:
            csv.writer(copy, delimiter=separator, lineterminator="\n").writerow(renamed)
            shutil.copyfileobj(file, copy)
    return scratch / path.name


def add_map(desk: Desk, key: str, staged: Staged, name: str) -> DataMap:
    """In place of any of the same name."""
    with desk.store.locked(EDITS), desk.store.catalogue.writing() as db:
        series, mistakes = find_series(desk, key), Mistakes()
        with mistakes.about("file"):
            name, columns = naming.plain_name(name), _columns_in(staged, series)
        mistakes.refuse()
        before = mapped_columns(desk, series.key)
        for old in (old for old in maps_of(desk, series.key) if old.name == name):
            db.execute("DELETE FROM data_map WHERE id = ?", [old.id])
        new = DataMap(
            series=series.key,
            name=name,
            size=staged.size,
            hash=staged.hash,
            loaded_on=desk.now(),
            columns=columns,
        )
        sql = "INSERT INTO data_map (series, details) VALUES (?, ?) RETURNING id"
        [(id_,)] = db.execute(sql, [series.key, as_json(new)]).fetchall()
        staged.keep(desk)
        _apply(desk, series, before, "file")
    return replace(new, id=id_)


def remove_map(desk: Desk, key: str, name: str) -> None:
    with desk.store.locked(EDITS), desk.store.catalogue.writing() as db:
        series = find_series(desk, key)
        before = mapped_columns(desk, series.key)
        db.execute("DELETE FROM data_map WHERE id = ?", [find_map(desk, series.key, name).id])
        _apply(desk, series, before, "file")


def change_series(desk: Desk, key: str, details: SeriesDetails) -> Series:
    """A series that starts to feed something brings its data maps, and the files that it has kept."""
    with desk.store.locked(EDITS), desk.store.catalogue.writing():
        old = find_series(desk, key)
        new = replace(old, **values_of(checked_series(desk, details, old.provider, old), SeriesDetails))
        save_series(desk, new)
        if (new.dataset, new.flow) != (old.dataset, old.flow):
            _apply(desk, new, {}, "dataset")
            outcomes = ["accepted", "kept"] if new.dataset or new.flow else ["accepted"]
            files.conclude(
                desk, files.list_files(desk, series=new.key, outcomes=outcomes), "checking", CHECKING
            )
        elif (new.licence, new.attribution) != (old.licence, old.attribution):
            _process_again(desk, new)
        return find_series(desk, key)


def _columns_in(staged: Staged, series: Series) -> dict[str, str]:
    """Empty if it is not shaped like column.csv. Its rows are for this series, whatever scope they name."""
    table = Table(staged.path.parent, staged.path.name, ("column", "field"))
    try:
        table.layout()
    except (ConfigError, ValueError, csv.Error):
        return {}
    try:
        rows = [row for row in table if not series.dataset or row["dataset"] in ("", series.dataset)]
        columns = {" ".join(row.required("column").split()): row.required("field") for row in rows}
    except ConfigError as error:
        raise UsageError(
            f"In line {error.place.line} of the data map, {error.problem}. {error.remedy}"
        ) from None
    if len(columns) > COLUMNS or not all(text.isprintable() for pair in columns.items() for text in pair):
        raise UsageError(f"A data map may name up to {COLUMNS:,} columns, with no control characters.")
    return {column: IGNORE if field.upper() == IGNORE else field for column, field in columns.items()}


def _apply(desk: Desk, series: Series, before: dict[str, str], blamed: str) -> None:
    """Brings the endpoint's rows of column.csv into line with the maps. The caller holds `EDITS`."""
    if not series.dataset or (wanted := mapped_columns(desk, series.key)) == before:
        return
    dataset, book = desk.afresh().folder.with_rules(series.dataset)
    table, endpoint = book.table("column", "column", "field"), endpoint_of(series)
    try:
        for field in wanted.values():
            check_field(dataset, field)
    except UsageError as error:
        raise DetailsError({blamed: f"The data map does not suit the dataset: {error}"}) from None
    # Files that are published are not checked again, and could be made to speak for another organisation.
    owners = {"organisation", *book.old_names("organisation")}
    if any(file.dataset for file in files.list_files(desk, series=series.key, outcomes=TAKEN)) and any(
        field in owners and before.get(column) != field for column, field in wanted.items()
    ):
        raise DetailsError(
            {blamed: "Once a series has files, a data map cannot name the organisation's column."}
        )
    # A row that names no endpoint would apply to every provider's files.
    if (layout := table.layout()) and "endpoint" not in layout.columns:
        raise DetailsError(
            {blamed: f"The data map cannot be applied until {table.name} has an endpoint column."}
        )
    remove_column_rules(table, endpoint, {*before.items(), *wanted.items()})
    add_column_rules(table, dataset.name, endpoint, wanted.items(), desk.folder.today)
    _process_again(desk, series)


def _process_again(desk: Desk, series: Series) -> None:
    done = files.list_files(desk, series=series.key, outcomes=["processed"])
    files.conclude(desk, [f for f in done if f.dataset and f.dataset == series.dataset], "accepted", ACCEPTED)
