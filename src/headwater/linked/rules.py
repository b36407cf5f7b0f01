"""What documents are checked against: shapes, copies of contexts, and perhaps the Geoconnex rules."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path

import msgspec
import pyoxigraph

from headwater.linked.shacl import Validator
from headwater.linked.shapefile import ShapeFile
from headwater.linked.terms import SCHEMA
from headwater.model.errors import ConfigError, Place, UsageError
from headwater.model.settings import fingerprint

SHAPES_FOLDER = "shapes"
CONTEXTS_TABLE = f"{SHAPES_FOLDER}/contexts.csv"
MAIN_TYPES = (f"<{SCHEMA}Place>", f"<{SCHEMA}Dataset>")
_HERE = Path(__file__).parent


class Rules(msgspec.Struct, frozen=True):
    shapes: tuple[ShapeFile, ...]
    # Each is a URL, and the JSON that it stands for.
    contexts: tuple[tuple[str, str], ...] = ()
    geoconnex: bool = True

    @property
    def fingerprint(self) -> str:
        """Changes whenever a line's verdict or triples could."""
        code = [path.read_bytes() for path in sorted(_HERE.glob("*.py"))]
        return fingerprint(self, code, pyoxigraph.__version__)


def load_rules(
    root: Path | None = None,
    shapes: Path | Sequence[Path] | None = None,
    geoconnex: bool | None = None,
    contexts: Mapping[str, Path] | None = None,
) -> Rules:
    """The shapes in `shapes`, or else in the folder `root`'s shapes/*.ttl, or else Geoconnex's.

    By default the Geoconnex rules apply if the shapes are for both Places and Datasets.
    `contexts` are added to those of shapes/contexts.csv.
    """
    given = [shapes] if isinstance(shapes, Path) else shapes or []
    files = [_shape_file(path, str(path)) for each in given for path in _turtle_files(each)]
    if root and not given:
        own = sorted((root / SHAPES_FOLDER).glob("[!.]*.ttl"))
        files = [_shape_file(path, f"{SHAPES_FOLDER}/{path.name}") for path in own]
    found = tuple(files) or geoconnex_shapes()
    targets = {target for _, kind, target in compiled(found).targets if kind == "targetClass"}
    if geoconnex is None:
        geoconnex = targets.issuperset(MAIN_TYPES)
    copies = _listed_contexts(root) if root else {}
    copies |= {url: _context(path, Place(str(path))) for url, path in (contexts or {}).items()}
    return Rules(found, tuple(sorted(copies.items())), geoconnex)


def geoconnex_shapes() -> tuple[ShapeFile, ...]:
    return (ShapeFile("geoconnex.ttl", (_HERE / "geoconnex.ttl").read_text("utf-8"), "urn:headwater:"),)


@lru_cache(maxsize=8)
def compiled(shapes: tuple[ShapeFile, ...]) -> Validator:
    try:
        return Validator(shapes)
    except RecursionError:
        problem = "the shapes are nested too deeply"
        raise ConfigError(Place(shapes[0].name), problem, "Nest them less than 100 deep.") from None


def _turtle_files(path: Path) -> list[Path]:
    found = sorted(path.glob("[!.]*.ttl")) if path.is_dir() else [path] if path.exists() else []
    if not found:
        raise UsageError(f"There are no shapes at {path}. Name a Turtle file, or a folder of .ttl files.")
    return found


def _shape_file(path: Path, name: str) -> ShapeFile:
    try:
        return ShapeFile(name, path.read_text("utf-8-sig"), path.absolute().as_uri())
    except UnicodeDecodeError:
        raise ConfigError(Place(name), "the file is not UTF-8", "Save it as UTF-8.") from None


def _listed_contexts(root: Path) -> dict[str, str]:
    if not (root / CONTEXTS_TABLE).exists():
        return {}
    from headwater.workspace.table import Table

    return {
        row.required("url"): _context(root / SHAPES_FOLDER / row.required("file"), row.place)
        for row in Table(root, CONTEXTS_TABLE, ("url", "file"))
    }


def _context(path: Path, place: Place) -> str:
    try:
        text = path.read_text("utf-8-sig")
        if "@context" in msgspec.json.decode(text, type=dict):
            return text
        cause = "it has no @context"
    except OSError as error:
        cause = str(error.strerror)
    except (ValueError, RecursionError) as error:
        cause = str(error)
    remedy = 'Give a copy of the remote file, which is like {"@context": {...}}.'
    raise ConfigError(place, f"{path.name} cannot be used as a context ({cause})", remedy)
