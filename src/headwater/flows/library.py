"""Where flows and fragments are: in the workspace, or else built in."""

from pathlib import Path

from headwater.model.errors import ConfigError, Place, UsageError, suggest
from headwater.workspace import yaml
from headwater.workspace.checks import NAME

PAGE = "docs/flows.md"
_BUILT_IN = Path(__file__).with_name("built_in")


def paths_of(root: Path, kind: str) -> dict[str, Path]:
    """`kind` is flows or fragments."""
    found: dict[str, Path] = {}
    for folder in (_BUILT_IN / kind, root / kind):
        for path in sorted(path for path in folder.glob("*.y*ml") if not path.name.startswith(".")):
            if path.stem in found and found[path.stem].parent == folder:
                problem = f"{found[path.stem].name} is there too"
                raise ConfigError(Place(f"{kind}/{path.name}"), problem, "Delete one of them.")
            found[path.stem] = path
    return dict(sorted(found.items()))


def built_in(name: str, kind: str = "flows") -> Path:
    return _BUILT_IN / kind / f"{name}.yaml"


def is_built_in(path: Path) -> bool:
    return path.is_relative_to(_BUILT_IN)


def find_flow(root: Path, given: str) -> tuple[str, Path]:
    """By its name, or by the path of its file."""
    flows = paths_of(root, "flows")
    path = flows.get(given) or next(
        (p for p in (Path(given), root / given) if p.suffix and p.is_file()), None
    )
    if path is None:
        remedy = suggest(
            given, flows, f"Write it in flows/{Path(given).stem}.yaml, or use one of: {', '.join(flows)}."
        )
        raise UsageError(f"There is no flow '{given}'. {remedy}")
    check_name(path.stem)
    return path.stem, path.resolve()


def check_name(name: str) -> None:
    if not NAME.fullmatch(name):
        raise UsageError(f"'{name}' cannot name a flow. Use letters, digits and hyphens.")


def read(root: Path, path: Path) -> yaml.Mapping:
    shown = path.relative_to(root).as_posix() if path.is_relative_to(root) else str(path)
    if is_built_in(path):
        return yaml.parse(path.read_text("utf-8"), f"the built-in {path.name}", PAGE)
    return yaml.load(path, shown, PAGE)
