"""`files`: a file, or a folder that is read once or watched."""

import hashlib
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import polars as pl
from msgspec import Meta

from headwater.flows.destinations import File
from headwater.flows.intake import Intake, Piece, Unit
from headwater.flows.origins.listing import files_in, fits, members_of
from headwater.flows.origins.origin import AnyFormat
from headwater.flows.reading import Layout
from headwater.flows.stage import SettingError, permit_path
from headwater.model.columns import LINE
from headwater.model.errors import UnreadableError
from headwater.model.limits import MIB
from headwater.model.settings import fingerprint
from headwater.read import archive
from headwater.store.originals import version_of
from headwater.workspace.folder import WorkspaceFolder

if TYPE_CHECKING:
    from headwater.flows.targets import Outlet

# In place of a file's earlier version: all of it has been read, under another name.
_RENAMED = "renamed"


class Files(AnyFormat, frozen=True):
    """Each file is read once, and again if it changes. Of one that only grew, only the new lines are."""

    # A file or a folder on the server. One that is not absolute is from the workspace.
    path: str
    # Such as `*.csv`: for files, and for the members of zips, which need not fit it themselves.
    pattern: tuple[str, ...] = ("*",)
    # Whether the folders within it are read too.
    subfolders: bool = False
    # Whether to go on looking for new files.
    watch: bool = False
    # When watching: seconds between looks, and for which a file must have been left alone.
    every: Annotated[float, Meta(gt=0)] = 2

    def permit(self, folder: WorkspaceFolder) -> None:
        permit_path(folder, "path", self.path)

    def interval(self) -> float | None:
        return self.every if self.watch else None

    def units(self, intake: Intake) -> Iterator[Unit]:
        has_looked = "stamps" in intake.memory
        try:
            resources, settled = self._resources(intake)
        except (SettingError, FileNotFoundError, NotADirectoryError) as error:
            if intake.watching and has_looked:
                raise UnreadableError(f"{self.path}, or a file in it, is not there just now") from error
            raise
        histories = {name: _History(intake, outlet, resources) for name, outlet in intake.outlets.items()}
        replaced = frozenset(name for name, outlet in intake.outlets.items() if outlet.mode == "replace")
        # Files go together where the same destinations are owed them, from the same line on.
        groups: defaultdict[tuple[frozenset[str], frozenset[str]], dict[str, str]] = defaultdict(dict)
        for name, resource in resources.items():
            had: defaultdict[str, set[str]] = defaultdict(set)
            for owed in intake.owed(intake.slot(name), resource) - replaced:
                if (earlier := histories[owed].earlier(name)) is not None:
                    had[earlier].add(owed)
            for earlier, alike in had.items():
                # After a kill, a target may have a file that the workspace has not recorded.
                lacking = (own for own in alike if intake.outlets[own].lacks({intake.slot(name): resource}))
                groups[frozenset(alike), frozenset(lacking)][name] = earlier
        for (destinations, _), files in groups.items():
            marks = {intake.slot(name): resources[name] for name in files}
            versions = {_version(intake, name, resources[name]): _time(intake, name) for name in files}
            pieces = self._pieces(intake, files, resources)
            yield Unit(pieces, destinations, marks, further_marks=versions, forgiving=True)
        everything = {intake.slot(): fingerprint(resources)}
        if (
            resources
            and settled
            and (owed_all := replaced & intake.owed(intake.slot(), fingerprint(resources)))
        ):
            yield Unit(self._pieces(intake, dict.fromkeys(resources, ""), resources), owed_all, everything)

    def _resources(self, intake: Intake) -> tuple[dict[str, str], bool]:
        """Each file's resource, and whether none was left out for being still written."""
        root = intake.surroundings.folder.root
        listed = intake.given or files_in(root, self.path, "path", subfolders=self.subfolders)
        named, written = intake.given or (root / self.path).is_file(), _written(intake)
        if (root / self.path).resolve() in written:
            raise SettingError("path", f"the flow also writes to {self.path}", "Write to another file.")
        names = {path.name for path in written}
        listed = {n: p for n, p in listed.items() if not (p.name in names and p.resolve() in written)}
        paths = {
            name: path
            for name, path in listed.items()
            if named
            or name.lower().endswith(".zip")
            or (fits(name, self.pattern) and not archive.is_note(name))
        }
        stamps = {name: stamp for name, path in paths.items() if (stamp := version_of(path))}
        last, intake.memory["stamps"] = intake.memory.get("stamps", {}), stamps
        # An old time is no proof: a copy may be given its source's time before it has its bytes.
        ready = [
            name
            for name, stamp in stamps.items()
            if not intake.watching
            or (last.get(name) == stamp and abs(time.time() - stamp[1] / 1e9) >= self.every)
        ]
        known: dict[tuple[str, tuple[int, int]], str] = intake.memory.get("resources", {})
        new = [name for name in ready if (name, stamps[name]) not in known]
        known |= dict(zip([(n, stamps[n]) for n in new], intake.keep([paths[n] for n in new]), strict=True))
        intake.memory["resources"] = {(name, stamps[name]): known[name, stamps[name]] for name in ready}
        return {name: known[name, stamps[name]] for name in ready}, len(ready) == len(stamps)

    def _pieces(self, intake: Intake, files: dict[str, str], resources: dict[str, str]) -> list[Piece]:
        found = []
        for name, earlier in (own for own in files.items() if own[1] != _RENAMED):
            with intake.originals.opened(resources[name]) as path:
                try:
                    members = {
                        m: size
                        for m, size in members_of(path).items()
                        if not m or fits(m, self.pattern) or fits(name, self.pattern)
                    }
                except UnreadableError:
                    # Reading it will say why.
                    members = {"": 0}
                read = self._lines_read(intake, earlier, path, name) if earlier and "" in members else 0
            found += [
                (name, member, size, pl.col(LINE) > read if read else None)
                for member, size in members.items()
            ]
        arrivals = intake.record([(resources[name], name, member) for name, member, *_ in found])
        return [
            Piece(a, size, intake.part(name), lines)
            for a, (name, _, size, lines) in zip(arrivals, found, strict=True)
        ]

    def _lines_read(self, intake: Intake, earlier: str, path: Path, name: str) -> int:
        """How many lines the earlier version had, if this one starts with all of it."""
        if intake.originals.name_of(earlier) != earlier:
            return 0
        if (size := intake.surroundings.store.resources.size(earlier)) >= path.stat().st_size:
            return 0
        digest = hashlib.sha256()
        with path.open("rb") as file:
            while block := file.read(min(MIB, size - file.tell())):
                digest.update(block)
            file.seek(max(0, size - 1))
            seam = file.read(2)
        if digest.hexdigest() != earlier:
            return 0
        piece = Piece(intake.record([(earlier, name, "")])[0])
        try:
            with intake.originals.opened(earlier) as old:
                lines = (read.rows.frame[LINE] for read in self.read(old, piece, self.told(piece), Layout()))
                last = max((int(own.to_numpy().max(initial=0)) for own in lines), default=0)
        except UnreadableError:
            return 0
        # A last line that has gone on since is read again.
        return last - (not set(seam) & set(b"\r\n"))


class _History:
    """What one destination has had of the files that are there now."""

    def __init__(self, intake: Intake, outlet: "Outlet", resources: Mapping[str, str]) -> None:
        self._intake, self._outlet, self._resources = intake, outlet, resources

    def earlier(self, name: str) -> str | None:
        """The version of a file that it had last, if that matters. None if it is not to have this one."""
        intake, outlet, resource = self._intake, self._outlet, self._resources[name]
        if outlet.mode == "mirror":
            return ""
        version = _version(intake, name, resource)
        if outlet.mode == "append" and (had := outlet.mark(version)) and not outlet.is_owed({version: had}):
            return None
        if not intake.given and (resource, _time(intake, name)) in self._moved:
            return _RENAMED
        return outlet.before(intake.slot(name), resource)

    @cached_property
    def _moved(self) -> set[tuple[str, str]]:
        """The content and time of the files that are no longer under the names that they were read by."""
        here = {_version(self._intake, *own) for own in self._resources.items()}
        return {
            (mark.rpartition(" ")[2], modified)
            for mark, modified in self._outlet.settled().items()
            if mark not in here and mark.startswith(self._intake.slot())
        }


def _version(intake: Intake, name: str, resource: str) -> str:
    """A mark that stays when the file changes, so that its rows are not appended again if it changes back."""
    return f"{intake.slot(name)} {resource}"


def _time(intake: Intake, name: str) -> str:
    """Renaming a file keeps it, where a new file that happens to have the same bytes has its own."""
    return str(intake.memory["stamps"][name][1])


def _written(intake: Intake) -> set[Path]:
    """The files that this origin's rows go to, which it must not read back."""
    below = (intake.graph.nodes[name].stage for name in intake.graph.below[intake.origin])
    return {(intake.surroundings.folder.root / own.path).resolve() for own in below if isinstance(own, File)}
