"""Manifests: CSV, XML or a workbook, with a row of details for each file of an FTP upload."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import NamedTuple
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException, ElementTree

from headwater.model.errors import UnreadableError, UsageError, suggest
from headwater.model.limits import MIB
from headwater.model.profile import Flags
from headwater.providers import naming
from headwater.providers.receiving import checked_details
from headwater.providers.records import FileDetails, Series
from headwater.read.detect import open_file
from headwater.read.lines import Reading
from headwater.read.markup import Markup
from headwater.workspace.cells import iso_dates, whole_number

LARGEST_MANIFEST = 16 * MIB
MOST_ROWS = 100_000
# With what each means, and its other names.
COLUMNS = {
    "provider": ("Your provider id. It may be left blank.", "providerid"),
    "series": ("The series' key. If blank, the naming convention picks the series.", "serieskey key"),
    "file": ("The file's name, from the manifest's folder. Required.", "filename name"),
    "format": ("A MIME type or an extension. Required if the series has no format.", "mimetype fileformat"),
    "data-start": ("The first day of the data, like 2024-03-01, or a time.", "start startdate"),
    "data-end": ("The last day of the data.", "end enddate"),
    "period": ("In place of dates: 2024, 2024-Q1 or 2024-03. Or with a start: 2 weeks.", "dataperiod"),
    "comment": ("Anything that readers should know.", "comments notes remarks"),
    "size": ("In bytes. If given, a file of another size is not taken.", "bytes filesize"),
    "sha256": ("If given, a file with another SHA-256 hash is not taken.", "hash checksum"),
    "accept-errors": ("yes, to publish what can be read of a file that has errors.", ""),
}
_NAMED = re.compile(r"(.*[-_. ])?manifest([-_. 0-9(].*)?\.(csv|xml|xlsx|xls|ods)", re.IGNORECASE)
_DATES = ("data-start", "data-end")
_HEAD_BYTES, _SEARCHED_LINES = 2048, 30


def _folded(name: str) -> str:
    return re.sub(r"[\W_]", "", name.rpartition("}")[2].lower())


_SPELLINGS = {
    _folded(name): column for column, (_, others) in COLUMNS.items() for name in (column, *others.split())
}


class Row(NamedTuple):
    # Such as "row 3".
    place: str
    # Those that are not blank.
    cells: dict[str, str]

    @property
    def file(self) -> str:
        return PurePosixPath(self.cells.get("file", "").replace("\\", "/")).as_posix()

    def interpreted(self, provider: str, own: Sequence[Series]) -> tuple[Series, FileDetails]:
        """`own` are the provider's series. Raises UsageError if the row lacks anything."""
        cell = dict.fromkeys(COLUMNS, "") | self.cells
        if cell["provider"].upper() not in ("", provider):
            raise UsageError(
                f"It names the provider {cell['provider'][:40]}, and this is the folder of {provider}."
            )
        series = _series(cell["series"], naming.plain_name(self.file), own)
        details = FileDetails(
            name=self.file,
            format=cell["format"],
            comment=cell["comment"],
            data_start=cell["data-start"],
            data_end=cell["data-end"],
            period=cell["period"],
            accept_errors=cell["accept-errors"].lower() in Flags().yes,
        )
        return series, checked_details(series, details)

    def check_bytes(self, size: int, sha256: str) -> None:
        said = self.cells.get("size", str(size))
        if whole_number(said) != size and re.sub(r"[,.\s]", "", said) != str(size):
            raise UsageError(f"It says {said[:40]} bytes, and {size:,} came. Send the file again.")
        if self.cells.get("sha256", sha256).lower() != sha256:
            raise UsageError("The file's SHA-256 hash is not the one given. Send the file again.")


def is_named_as_one(name: str) -> bool:
    return bool(_NAMED.fullmatch(PurePosixPath(name).name))


def looks_like_one(path: Path) -> bool:
    """By its root element, or by a header of nothing but a manifest's columns."""
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES).replace(b"\0", b"").decode(errors="ignore").lstrip("\ufeff")
    if (markup := Markup(head)).root:
        return markup.name == "manifest"
    columns = {_SPELLINGS.get(_folded(name)) for name in re.split("[,;\t|]", head.partition("\n")[0])}
    return None not in columns and {"file", "series"} <= columns and "file" in head.partition("\n")[0].lower()


def read_manifest(path: Path) -> list[Row]:
    """Raises UsageError, with what to mend."""
    if path.stat().st_size > LARGEST_MANIFEST:
        raise UsageError(f"A manifest may be up to {LARGEST_MANIFEST // MIB} MiB. Split it into several.")
    data = path.read_bytes()
    is_xml = data[:_HEAD_BYTES].replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n").startswith(b"<")
    rows: list[Row] = []
    for row in _xml_rows(data) if is_xml else _table_rows(path):
        # The template's rows come with the provider filled in.
        if row.cells.keys() - {"provider"}:
            rows.append(row)
        if len(rows) > MOST_ROWS:
            raise UsageError(f"A manifest may list up to {MOST_ROWS:,} files. Split it into several.")
    if not rows:
        raise UsageError("It lists no files. The template shows how to.")
    spellings = iso_dates({row.cells.get(column, "") for row in rows for column in _DATES})
    for row in rows:
        row.cells.update({c: spellings[row.cells[c]] for c in _DATES if row.cells.get(c) in spellings})
    return rows


def _series(key: str, name: str, own: Sequence[Series]) -> Series:
    if key:
        if named := [series for series in own if series.key == key.upper()]:
            return named[0]
        keys = [series.key for series in own]
        remedy = suggest(key, keys) if keys else "Add one on the web pages."
        raise UsageError(f"You have no series with the key {key[:40]}. {remedy}")
    fitting = [series for series in own if series.naming_convention and naming.follows(name, series)]
    if len(fitting) != 1:
        which = f"those of {' and '.join(series.key for series in fitting)}" if fitting else "none"
        raise UsageError(
            f"It names no series, and of the naming conventions the file fits {which}. Give a key."
        )
    return fitting[0]


def _column(name: str) -> str:
    """A misspelt column is refused, since its values would be lost."""
    if _folded(name) not in _SPELLINGS:
        name = name.rpartition("}")[2][:60]
        raise UsageError(f"'{name}' is not one of a manifest's columns. {suggest(name, COLUMNS)}")
    return _SPELLINGS[_folded(name)]


def _cells(pairs: Iterable[tuple[str, str | None]]) -> dict[str, str]:
    cells: dict[str, str] = {}
    for column, text in ((_column(name), text.strip()) for name, text in pairs if text and text.strip()):
        if cells.setdefault(column, text) != text:
            if column != "comment":
                said = f"'{cells[column][:40]}' and '{text[:40]}'"
                raise UsageError(f"Two columns both give the {column}, as {said}. Take one of them out.")
            cells[column] += f"\n{text}"
    return cells


def _table_rows(path: Path) -> Iterator[Row]:
    try:
        with closing(open_file(path, Reading())) as batches:
            lines = enumerate((line for batch in batches for line in batch.to_list()), 1)
            # A title may stand above the header.
            tops = ([name or "" for name in line] for _, line in islice(lines, _SEARCHED_LINES))
            header = next((top for top in tops if "file" in map(_SPELLINGS.get, map(_folded, top))), None)
            if header is None:
                raise UsageError("It has no column named file. The template shows the columns.")
            for number, line in lines:
                if any(line[len(header) :]):
                    raise UsageError(f"Row {number} has more cells than the header. Quote any with a comma.")
                yield Row(f"row {number}", _cells(zip(header, line, strict=False)))
    except UnreadableError as error:
        raise UsageError(f"It cannot be read: {error}.") from None


def _xml_rows(data: bytes) -> Iterator[Row]:
    try:
        root = ElementTree.fromstring(data, forbid_dtd=True)
    except DefusedXmlException:
        raise UsageError("It has a DOCTYPE, which could name other files. Take that out.") from None
    except (ParseError, ValueError, LookupError) as error:
        raise UsageError(f"It is not well-formed XML: {error}.") from None
    try:
        for number, cells in enumerate(_files_in(root, {}), 1):
            yield Row(f"file {number}", cells)
    except RecursionError:
        raise UsageError("Its elements are nested too deeply.") from None


def _files_in(element: Element, inherited: dict[str, str]) -> Iterator[dict[str, str]]:
    """Details are attributes or child elements, and those of an enclosing element hold for all its files."""
    tag = _folded(element.tag)
    pairs, inner = [(name, text) for name, text in element.attrib.items() if not name.startswith("{")], []
    for child in element:
        if tag != "file" and (len(child) or _folded(child.tag) == "file"):
            inner.append(child)
        else:
            pairs.append((child.tag, child.text or child.get("id") or child.get("key") or ""))
    if tag in ("provider", "series"):
        pairs = [(tag if _folded(name) in ("id", "key") else name, text) for name, text in pairs]
    if tag == "file":
        yield inherited | _cells([("file", element.text), *pairs])
        return
    cells = inherited | _cells(
        (name, text) for name, text in pairs if _folded(name) not in ("name", "version")
    )
    for child in inner:
        yield from _files_in(child, cells)
