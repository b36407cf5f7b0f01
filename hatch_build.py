"""Builds the web app's scripts from frontend/ whenever the package is built or installed."""

import hashlib
import shutil
import subprocess
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

BUNDLE = "src/headwater/server/static/bundle"


class Bundle(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        frontend, bundle = Path(self.root, "frontend"), Path(self.root, BUNDLE)
        settings = [path for path in frontend.glob("*") if path.suffix in (".json", ".ts")]
        sources = _digest(frontend, [*settings, *frontend.glob("src/**/*")])
        stamp = bundle / "sources.sha256"
        if _holds(stamp, sources):
            return
        # Old scripts would talk to a server that has moved on.
        shutil.rmtree(bundle, ignore_errors=True)
        problem = _build(frontend)
        if problem:
            self.app.display_warning(f"Built without the flow editor, the map and the query box: {problem}")
        else:
            stamp.write_text(sources)


def _build(frontend: Path) -> str | None:
    """Returns why it could not."""
    npm = shutil.which("npm")
    if npm is None:
        return "they need Node.js 20.19 or later, with npm."
    locked = _digest(frontend, [frontend / "package-lock.json"])
    stamp = frontend / "node_modules" / "lock.sha256"
    try:
        if not _holds(stamp, locked):
            _run(frontend, npm, "ci", "--include=dev", "--ignore-scripts")
            stamp.write_text(locked)
        _run(frontend, npm, "run", "build")
    except subprocess.CalledProcessError as error:
        return f"`npm {' '.join(error.cmd[1:])}` failed.\n{error.stdout}{error.stderr}"
    return None


def _run(folder: Path, *command: str) -> None:
    subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True, errors="replace")


def _digest(folder: Path, paths: list[Path]) -> str:
    digest = hashlib.sha256()
    for path in sorted(filter(Path.is_file, paths)):
        digest.update(path.relative_to(folder).as_posix().encode() + b"\0" + path.read_bytes())
    return digest.hexdigest()


def _holds(stamp: Path, digest: str) -> bool:
    return stamp.is_file() and stamp.read_text() == digest
