"""Pages of CSV, each with its own header."""

from collections.abc import Iterator, Mapping, Sequence
from typing import BinaryIO, Self

from headwater.collect.page import BOM, GENERATED_ID, Page, ServiceError, words
from headwater.collect.plugin import CollectError, Reply


class CsvPage(Page):
    countable = True

    def __init__(self, reply: Reply) -> None:
        super().__init__(reply)
        rows = self._rows()
        self._header = next(rows, b"")
        self.index((None, GENERATED_ID.sub(b"", row.rstrip())) for row in rows)
        if self._header and not self.size and not any(separator in self._header for separator in b",;\t|"):
            raise ServiceError(f"the service sent a message, not a table: {words(self._header)}")

    def _rows(self) -> Iterator[bytes]:
        row: list[bytes] = []
        quotes = 0
        with self.reply.path.open("rb") as file:
            for line in file:
                row.append(line)
                quotes += line.count(b'"')
                if quotes % 2 == 0:
                    if line.strip():
                        yield b"".join(row) + (b"" if line.endswith(b"\n") else b"\n")
                    row.clear()
        if row:
            raise CollectError("the reply is cut off inside a quoted cell", transient=True)

    def records(self) -> Iterator[Mapping[str, object]]:
        header, *rows = map(_cells, self._rows())
        names = [name.removeprefix(BOM).decode(errors="replace") for name in header]
        for cells in rows:
            # GeoServer's FID is not a column that it can sort by.
            yield {name: cell for name, cell in zip(names, cells, strict=False) if name != "FID"}

    def join(self, pages: Sequence[Self], file: BinaryIO) -> None:
        file.write(self._header)
        for page in pages:
            rows = page._rows()
            if next(rows) != self._header:
                raise CollectError("the layer's pages have different columns")
            file.writelines(rows)


def _cells(row: bytes) -> list[bytes]:
    """Good enough to tell values apart. The csv module refuses a cell as long as a large polygon."""
    parts = row.rstrip().split(b'"')
    parts[1::2] = [quoted.replace(b",", b";") for quoted in parts[1::2]]
    return b"".join(parts).split(b",")
