"""The workspace's CSV tables: read however they were saved, and appended to without touching the rest."""

import csv
import io
import os
import re
import shutil
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from difflib import get_close_matches
from itertools import islice
from pathlib import Path
from typing import NamedTuple, TextIO, TypeVar

from headwater.files import replacing
from headwater.model import limits
from headwater.model.errors import ConfigError, Place, suggest
from headwater.model.profile import Profile
from headwater.read.text import SEPARATORS, encoding_of, telling_sample
from headwater.workspace.cells import iso_dates, whole_number

T = TypeVar("T")

_TOP_LINES = 10
# The last line of a table that was copied from Markdown.
_FENCE = ["```"]
# A row that is added may go without these, if its table has no such column.
_NOTES = {"bytes", "collection", "entry-date", "source", "status"}
# A year or a month alone sorts as it should.
_ISO_DATE = re.compile(r"(\d{4}(-\d\d(-\d\d.*)?)?)?")

# Is told of each mistake in a table. If it returns, reading goes on without that row.
OnMistake = Callable[[ConfigError], None]
# The cells to set in the rows that start on these lines.
Changes = Mapping[int, Mapping[str, str]]


def stop(mistake: ConfigError) -> None:
    raise mistake


@contextmanager
def caught(on_mistake: OnMistake) -> Iterator[None]:
    try:
        yield
    except ConfigError as mistake:
        on_mistake(mistake)


class Row:
    """One line of a table. `cells` end with a spare blank, which a column that the table lacks reads."""

    __slots__ = ("cells", "columns", "file", "line")

    def __init__(self, file: str, line: int, columns: Mapping[str, int], cells: list[str]) -> None:
        self.file, self.line, self.columns, self.cells = file, line, columns, cells

    @property
    def place(self) -> Place:
        return Place(self.file, self.line)

    def __getitem__(self, column: str) -> str:
        return self.cells[self.columns.get(column, -1)].strip()

    def verbatim(self, column: str) -> str:
        """For patterns and separators, in which a space counts."""
        return self.cells[self.columns.get(column, -1)]

    def required(self, column: str) -> str:
        if value := self[column]:
            return value
        raise ConfigError(self.place, f"{column} is blank", "Fill it in, or delete the line.")

    def integer(self, column: str) -> int:
        if (number := whole_number(value := self.required(column))) is None:
            raise not_whole(self.place, column, value)
        return number

    def day(self, column: str) -> str:
        """Blank, or in ISO form. The table must have the column among its `dates`."""
        if not _ISO_DATE.fullmatch(text := self[column]):
            problem = f"{column} '{text}' is not a date, or could be either of two"
            raise ConfigError(self.place, problem, "Write it like 2024-03-31.")
        return text[:10]

    def several(self, column: str) -> tuple[str, ...]:
        return tuple(filter(None, map(str.strip, self[column].split(";"))))


class Layout(NamedTuple):
    """How a table was saved."""

    encoding: str
    separator: str
    spaced: bool
    newline: str
    header_line: int
    columns: dict[str, int]
    width: int


def not_whole(place: Place, column: str, value: str) -> ConfigError:
    return ConfigError(place, f"{column} '{value}' is not a whole number", "Write it in digits alone.")


def too_many_cells(place: Place) -> ConfigError:
    remedy = "Put double quotes around any cell that holds a comma."
    return ConfigError(place, "the line has more cells than the header", remedy)


class Table:
    def __init__(
        self,
        root: Path,
        name: str,
        needs: Sequence[str],
        *,
        takes: Sequence[str] = (),
        dates: Sequence[str] = (),
    ) -> None:
        """`needs` are the columns without which the table means nothing, and `takes` its others.

        Cells in the columns `dates` are given in ISO form wherever they are sure.
        """
        self.path, self.name, self.needs, self._takes, self._dates = root / name, name, needs, takes, dates
        self._known = {*needs, "dataset", "resource", "endpoint"}

    def __iter__(self) -> Iterator[Row]:
        return self._rows(stop)

    def rows(self, on_mistake: OnMistake) -> Iterator[Row]:
        with caught(on_mistake):
            yield from self._rows(on_mistake)

    def each(self, read: Callable[[Row], T], on_mistake: OnMistake = stop) -> Iterator[T]:
        """What `read` makes of each row that has no mistake."""
        for row in self.rows(on_mistake):
            # Not `caught`, whose cost would show over thousands of rows.
            try:
                yield read(row)
            except ConfigError as mistake:
                on_mistake(mistake)

    def _rows(self, on_mistake: OnMistake) -> Iterator[Row]:
        if not (layout := self.layout()):
            return
        dated = [layout.columns[name] for name in self._dates if name in layout.columns]
        spellings = None
        for row in self._as_written(layout, on_mistake):
            for at in dated:
                if (cell := row.cells[at]) and cell[4:5] != "-":
                    if spellings is None:
                        every = self._as_written(layout, lambda _: None)
                        spellings = iso_dates({own.cells[at].strip() for own in every for at in dated})
                    row.cells[at] = spellings.get(cell.strip(), cell)
            yield row

    def _as_written(self, layout: Layout, on_mistake: OnMistake) -> Iterator[Row]:
        with self.path.open(encoding=layout.encoding, errors="replace", newline="") as file:
            text = unicodedata.normalize("NFC", file.read())
        lines = islice(io.StringIO(text, newline=""), layout.header_line, None)
        records = csv.reader(lines, delimiter=layout.separator, skipinitialspace=layout.spaced, strict=True)
        line = layout.header_line + 1
        try:
            for cells in records:
                if len(cells) > layout.width and "".join(cells[layout.width :]).strip():
                    on_mistake(too_many_cells(Place(self.name, line)))
                elif any(map(str.strip, cells)) and cells != _FENCE:
                    yield Row(
                        self.name, line, layout.columns, cells + [""] * max(1, layout.width + 1 - len(cells))
                    )
                line = layout.header_line + records.line_num + 1
        except csv.Error:
            remedy = 'Close the quotes at the end of the cell, and write a quote inside it as "".'
            raise ConfigError(Place(self.name, line), "a quotation mark is out of place", remedy) from None

    def layout(self) -> Layout | None:
        """None if the table is missing or empty."""
        if not self.path.is_file():
            return None
        encoding = encoding_of(telling_sample(self.path), Profile().encodings)
        with self.path.open(encoding=encoding, errors="replace", newline="") as file:
            top = list(islice(iter(lambda: file.readline(limits.MIB), ""), _TOP_LINES))
        if not "".join(top).strip("\ufeff \t\r\n"):
            return None
        # The header alone tells the separator, since patterns are full of the others.
        choices = (
            (number, separator, _names(line, separator))
            for number, line in enumerate(top, 1)
            for separator in SEPARATORS
            if separator == "," or separator in line
        )
        number, separator, names = max(choices, key=lambda choice: len(self._known.intersection(choice[2])))
        for name in self.needs:
            if name not in names:
                close = (
                    suggest(name, names, "Add it to the header.")
                    .replace("Did you mean", "Rename")
                    .replace("?", ".")
                )
                raise ConfigError(Place(self.name, number), f"there is no column '{name}'", close)
        self._check_spelling(names, Place(self.name, number))
        newline = top[number - 1][len(top[number - 1].rstrip("\r\n")) :] or "\n"
        columns = {name: index for index, name in enumerate(names)}
        spaced = top[number - 1].count(separator + " ") == len(names) - 1 > 0
        return Layout(encoding, separator, spaced, newline, number, columns, len(names))

    def _check_spelling(self, names: Sequence[str], place: Place) -> None:
        """A rule under `endpiont` would otherwise apply to every file."""
        absent = [name for name in self._takes if name not in names]
        for name in (name for name in names if absent and name not in self._takes):
            for meant in get_close_matches(name, absent, n=1, cutoff=0.85):
                raise ConfigError(place, f"the column '{name}' would be ignored", f"Rename it '{meant}'.")

    def append(
        self, header: Sequence[str], rows: Iterable[Mapping[str, str]], changes: Changes | None = None
    ) -> None:
        """`changes` are made in the same write."""
        with self.appending(header, changes) as (file, layout):
            writer = csv.writer(file, delimiter=layout.separator, lineterminator=layout.newline)
            for row in rows:
                self.check_columns(
                    layout, [name for name, value in row.items() if value and name not in _NOTES]
                )
                cells = {layout.columns.get(name): value for name, value in row.items()}
                writer.writerow([cells.get(index, "") for index in range(layout.width)])

    def update(self, changes: Changes) -> None:
        if changes and (layout := self.layout()):
            with replacing(self.path) as draft:
                self._copy(draft, layout, changes)

    def _copy(self, draft: Path, layout: Layout, changes: Changes | None) -> None:
        if not changes:
            shutil.copyfile(self.path, draft)
            return
        with self.path.open(encoding=layout.encoding, errors="surrogateescape", newline="") as file:
            lines = file.readlines()
        for number in sorted(changes, reverse=True):
            self.check_columns(layout, changes[number])
            records = csv.reader(
                lines[number - 1 :], delimiter=layout.separator, skipinitialspace=layout.spaced
            )
            cells = next(records)
            cells += [""] * (layout.width - len(cells))
            for name, value in changes[number].items():
                cells[layout.columns[name]] = value
            line = io.StringIO()
            csv.writer(line, delimiter=layout.separator, lineterminator=layout.newline).writerow(cells)
            lines[number - 1 : number - 1 + records.line_num] = [line.getvalue()]
        draft.write_text("".join(lines), layout.encoding, "surrogateescape", newline="")

    def check_columns(self, layout: Layout, names: Iterable[str]) -> None:
        if missing := [name for name in names if name not in layout.columns]:
            place = Place(self.name, layout.header_line)
            raise ConfigError(place, f"there is no column '{missing[0]}'", "Add it to the header.")

    @contextmanager
    def appending(
        self, header: Sequence[str], changes: Changes | None = None
    ) -> Iterator[tuple[TextIO, Layout]]:
        """A copy to write lines to, which takes the table's place if all goes well."""
        with replacing(self.path) as draft:
            if layout := self.layout():
                self._copy(draft, layout, changes)
            else:
                draft.write_text(",".join(header) + "\n", encoding="utf-8")
            layout = Table(draft.parent, draft.name, self.needs).layout()
            assert layout is not None
            try:
                with draft.open("a", encoding=layout.encoding, newline="") as file:
                    file.write("" if _ends_a_line(draft) else layout.newline)
                    yield file, layout
            except UnicodeEncodeError as error:
                problem = f"its encoding cannot hold '{error.object[error.start]}'"
                raise ConfigError(Place(self.name), problem, "Save it as UTF-8.") from None


def _names(line: str, separator: str) -> list[str]:
    cells = next(csv.reader([line.lstrip("\ufeff")], delimiter=separator, skipinitialspace=True), [])
    return [re.sub(r"[\s_]+", "-", cell.strip().lower()) for cell in cells]


def _ends_a_line(path: Path) -> bool:
    with path.open("rb") as file:
        file.seek(-2, os.SEEK_END)
        return file.read().rstrip(b"\x00").endswith((b"\n", b"\r"))
