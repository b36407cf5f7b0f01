"""What every origin is, and how it reads its files."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import Any

from msgspec.structs import replace

from headwater.flows import reading
from headwater.flows.intake import Intake, Piece, Unit
from headwater.flows.reading import Layout, Read
from headwater.flows.stage import SettingError, Stage
from headwater.model.errors import ConfigError
from headwater.model.rules import Convert
from headwater.read.lines import Reading
from headwater.workspace.checks import conversion


class Origin(Stage, frozen=True, kw_only=True):
    def interval(self) -> float | None:
        """Seconds from one look to the next, if it is to look more than once."""
        return None

    def backfills(self) -> bool:
        """Whether a destination that is added later gets what came before it."""
        return True

    def units(self, intake: Intake) -> Iterator[Unit]:
        """Has one look. Each unit is committed before the next is asked for."""
        raise NotImplementedError

    def conversion(self) -> Convert:
        return Convert()

    def told(self, piece: Piece) -> Reading:
        return Reading(self.conversion())

    def read(self, path: Path, piece: Piece, told: Reading, layout: Layout) -> Iterator[Read]:
        return reading.read(path, told, layout)

    def finding(self, read: Read) -> Any:
        """What `audit` must know of these rows, if anything."""

    def audit(self, piece: Piece, findings: Sequence[Any]) -> None:
        """Raises if a file is not sound as a whole. Several tasks may have read it."""

    def reads(self) -> Iterable[str]:
        return ()


class AnyFormat(Origin, frozen=True, kw_only=True):
    """Settings for what would otherwise be detected."""

    # Such as csv, json or jsonl, if it is not to be detected.
    format: str | None = None
    # Such as windows-1252, if it is not to be detected.
    encoding: str | None = None
    # Between a line's cells, if it is not to be detected.
    separator: str | None = None
    # Of a workbook.
    sheet: str | None = None
    # The layer, or the path to a JSON document's records. With `.`, the document is one record.
    records: str | None = None
    # Of geometry whose file does not say, such as EPSG:27700.
    crs: str | None = None
    # Whether a line names the columns. Without one, they are column1, column2 and so on.
    header: bool = True
    # Reject a last line that looks like a total.
    totals: bool = True

    def check(self) -> None:
        self.conversion()

    def conversion(self) -> Convert:
        settings = Convert(layer=self.records)
        for name in ("format", "encoding", "separator", "sheet", "crs"):
            if given := getattr(self, name):
                try:
                    settings = replace(settings, **{name: getattr(conversion({name: given}), name)})
                except ConfigError as error:
                    raise SettingError(name, error.problem, error.remedy) from None
        return settings

    def told(self, piece: Piece) -> Reading:
        name = PurePosixPath((piece.arrival.member or piece.arrival.file).lower().removesuffix(".gz"))
        # One line of JSON lines looks like a document, and a first line that is broken looks like CSV.
        is_lines = not self.format and name.suffix in (".jsonl", ".ndjson")
        return Reading(replace(self.conversion(), format="jsonl") if is_lines else self.conversion())

    def read(self, path: Path, piece: Piece, told: Reading, layout: Layout) -> Iterator[Read]:
        return reading.read(path, told, layout._replace(header=self.header, totals=self.totals))
