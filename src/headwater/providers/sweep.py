"""Matches the files in a provider's FTP folder with its manifests' rows, in whatever order they came."""

import posixpath
import time
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from headwater.model.errors import UsageError
from headwater.model.settings import fingerprint
from headwater.providers import files, manifest
from headwater.providers.desk import Desk
from headwater.providers.drop_folder import (
    ASIDE,
    HALF_SENT,
    PATIENCE_SECONDS,
    SETTLING_SECONDS,
    DropFolder,
    Entry,
    Line,
)
from headwater.providers.receiving import receive
from headwater.providers.records import TURNED_DOWN, File, FileDetails, Series
from headwater.providers.series import all_series
from headwater.providers.staging import linked

_UNLISTED = "No manifest lists this file, so its series is not known. Send a manifest that does."
_SPENT = "This row has served for an earlier file. If it holds for this one too, send the manifest again."
_USE_ROW = """INSERT INTO manifest_row VALUES (?, ?, ?, ?)
    ON CONFLICT (provider, fingerprint) DO UPDATE SET sending = excluded.sending, file = excluded.file"""
_PROBLEMS_QUOTED = 3


class Listing(NamedTuple):
    """A file's row in the newest manifest that has one."""

    row: manifest.Row
    manifest: Entry
    # Another row of the same manifest that says something else of the file.
    rival: str = ""

    @property
    def fingerprint(self) -> str:
        return fingerprint(self.manifest.name, self.row.cells)

    def blamed(self, error: object) -> str:
        return f"{self.manifest.name}, {self.row.place}: {error}"


class Sweep:
    def __init__(self, desk: Desk, provider: str) -> None:
        self._desk, self._provider = desk, provider
        self._folder, self._begun_at = DropFolder(desk.drop(provider)), time.time()
        # Why each file that is still here was not taken, by its name.
        self._lines: dict[str, Line] = {}
        self._listings: dict[str, Listing] = {}

    def take(self) -> None:
        entries = self._folder.entries()
        quiet = time.time() - max((entry.sent_at for entry in entries.values()), default=0)
        young = {
            name for name, entry in entries.items() if abs(time.time() - entry.sent_at) < SETTLING_SECONDS
        }
        self._read_manifests(entries, young)
        own, used, ready = all_series(self._desk, self._provider), self._used(), []
        for name, entry in entries.items():
            listing = self._listings.get(name)
            last = used.get(listing.fingerprint) if listing else None
            # A row serves for one file. Otherwise next month's file would be taken with this month's dates.
            spent = (
                listing and last and last[0] == listing.manifest.stamp and last[1].outcome not in TURNED_DOWN
            )
            if name in young:
                self._lines[name] = Line(name, "waiting", "It has only just come.")
            elif listing and not spent:
                ready += self._interpreted(entry, listing, own)
            elif entry.is_aside and not listing:
                self._set_aside(entry, self._folder.reason_for(entry) or _UNLISTED)
            elif quiet < PATIENCE_SECONDS and not entry.is_aside:
                self._lines[name] = Line(name, "waiting", "It waits for a manifest that lists it.")
            else:
                self._give_up_on(entry, listing, own)
        for entry, listing, series, details in sorted(
            ready, key=lambda one: (one[3].data_start, one[0].name)
        ):
            self._take(entry, listing, series, details)

    def write_receipts(self) -> None:
        """After `take`, and again whenever the files' outcomes have changed."""
        with self._desk.store.catalogue.reading():
            lines = {line.file: line for line in (*self._listed(), *self._unfinished())} | self._lines
        self._folder.write_receipts(lines.values(), self._begun_at)

    def _read_manifests(self, entries: dict[str, Entry], young: set[str]) -> None:
        """Takes them out of `entries`."""
        sure, named = [], []
        for entry in (entry for entry in entries.values() if entry.name not in young and not entry.is_aside):
            with suppress(FileNotFoundError):
                if manifest.looks_like_one(entry.path):
                    sure.append(entry)
                elif manifest.is_named_as_one(entry.name):
                    named.append(entry)
        # A ship's manifest is data, if a real one lists it.
        for entry in (*sure, *sorted(named, key=lambda entry: len(entry.name))):
            if entry.name not in self._listings or (entry in sure and manifest.is_named_as_one(entry.name)):
                try:
                    self._list(entry, manifest.read_manifest(entry.path))
                    del entries[entry.name]
                except UsageError as error:
                    self._set_aside(entries.pop(entry.name), f"This manifest cannot be used. {error}")
                except FileNotFoundError:
                    del entries[entry.name]

    def _list(self, entry: Entry, rows: list[manifest.Row]) -> None:
        self._folder.supersede(entry)
        for row in rows:
            name = unicodedata.normalize("NFC", posixpath.join(posixpath.dirname(entry.name), row.file))
            other = self._listings.get(name)
            if "file" not in row.cells:
                place = f"{entry.name}, {row.place}"
                self._lines[place] = Line(place, "not usable", "The row names no file.")
            elif other and other.manifest is entry and other.row.cells != row.cells:
                self._listings[name] = other._replace(rival=row.place)
            elif other is None or other.manifest.sent_at < entry.sent_at:
                self._listings[name] = Listing(row, entry)

    def _interpreted(
        self, entry: Entry, listing: Listing, own: list[Series]
    ) -> list[tuple[Entry, Listing, Series, FileDetails]]:
        try:
            if listing.rival:
                raise UsageError(
                    f"The file is also in {listing.rival}, with other details. Delete one of them."
                )
            return [(entry, listing, *listing.row.interpreted(self._provider, own))]
        except UsageError as error:
            self._set_aside(entry, listing.blamed(error))
            return []

    def _take(self, entry: Entry, listing: Listing, series: Series, details: FileDetails) -> None:
        try:
            with linked(self._desk, entry.path) as staged:
                if not entry.is_there():
                    return
                listing.row.check_bytes(staged.size, staged.hash)
                staged.keep(self._desk)
                with self._desk.store.catalogue.writing() as db:
                    file = receive(self._desk, series, staged, details, "ftp", self._provider)
                    values = [self._provider, listing.fingerprint, listing.manifest.stamp, file.id]
                    db.execute(_USE_ROW, values)
        except FileNotFoundError:
            return
        except UsageError as error:
            self._set_aside(entry, listing.blamed(error))
            return
        self._folder.supersede(entry)
        entry.remove()

    def _give_up_on(self, entry: Entry, listing: Listing | None, own: list[Series]) -> None:
        name = posixpath.basename(entry.name)
        known = [
            file
            for series in own
            if name.isprintable() and (file := files.last_file(self._desk, series.key, name))
        ]
        if known and not entry.is_aside:
            with suppress(FileNotFoundError), linked(self._desk, entry.path) as staged:
                for file in (file for file in known if file.hash == staged.hash):
                    self._lines[entry.name] = self._line_of(entry.name, file)
                    return entry.remove()
        return self._set_aside(entry, listing.blamed(_SPENT) if listing else _UNLISTED)

    def _set_aside(self, entry: Entry, reason: str) -> None:
        try:
            self._folder.set_aside(entry, reason)
            place = f"It is in {ASIDE}/."
        except OSError:
            place = f"It could not be moved to {ASIDE}/."
        self._lines[entry.name] = Line(entry.name, "set aside", f"{reason} {place}")

    def _used(self) -> dict[str, tuple[str, File]]:
        """For each row that has taken a file: which sending of its manifest that was, and the file."""
        with self._desk.store.catalogue.reading() as db:
            sql = "SELECT fingerprint, sending, file FROM manifest_row WHERE provider = ?"
            wanted = {listing.fingerprint for listing in self._listings.values()}
            rows = [row for row in db.execute(sql, [self._provider]).fetchall() if row[0] in wanted]
            return {
                row: (sending, files.selected(self._desk, "id = ?", id_)[0]) for row, sending, id_ in rows
            }

    def _listed(self) -> Iterator[Line]:
        used = self._used()
        for name, listing in self._listings.items():
            if taken := used.get(listing.fingerprint):
                yield self._line_of(name, taken[1])
            else:
                yield Line(name, "not received", listing.blamed("The file has not come yet."))

    def _unfinished(self) -> Iterator[Line]:
        for name in self._folder.unfinished():
            if name.endswith(HALF_SENT):
                detail = "The transfer broke off, so the file was not taken. Send it again, or resume it."
                yield Line(name.removesuffix(HALF_SENT), "half sent", detail)
            else:
                yield Line(name, "passed over", "Its name is that of a hidden or unfinished file. Rename it.")

    def _line_of(self, name: str, file: File) -> Line:
        problems = files.find_file(self._desk, file.id).problems[:_PROBLEMS_QUOTED] if file.errors else ()
        quoted = [f"{problem.place}: {problem.message}" for problem in problems]
        detail = " ".join([file.message, *quoted, *file.flags])
        rows = file.content.rows if file.content else None
        return Line(name, file.outcome, detail, file.series, file.id, file.size, rows, file.hash)
