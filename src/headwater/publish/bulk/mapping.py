"""bulk/NAME.yaml: which rows become which documents."""

import re
from pathlib import Path
from typing import NamedTuple

from headwater.linked.terms import is_absolute
from headwater.model.dataset import sql_name
from headwater.model.errors import ConfigError, Place, UsageError, suggest
from headwater.model.settings import Settings
from headwater.publish.bulk.properties import PREFIXES, SPARE_PREFIXES, Properties, template
from headwater.publish.bulk.template import Kind, Node, Template
from headwater.publish.sql import quoted
from headwater.workspace import yaml

FOLDER = "bulk"
PAGE = "docs/bulk.md"
HOST = "https://geoconnex.us/"
_PATH = re.compile(r"[A-Za-z0-9_-]+(/[A-Za-z0-9_.-]*)*")
_PARTS = ("id", "landing-page", "provider", "places", "datasets", "registry")
_SOURCE = ("table", "sql")


class _Options(Settings, frozen=True):
    prefixes: dict[str, str] = {}  # noqa: RUF012
    skip_invalid: bool = False


class Section(NamedTuple):
    """The places or the datasets."""

    # What its rows are called in messages.
    name: str
    select: str
    place: Place
    node: Node


class Link(NamedTuple):
    """The columns that are equal in a dataset's row and its place's."""

    ours: str
    theirs: str
    place: Place


class BulkMapping(NamedTuple):
    name: str
    id: Template
    landing_page: Template
    context: dict[str, str]
    # One document is made of each of its rows.
    top: Section
    geometry: Template | None
    nested: Section | None
    links: tuple[Link, ...]
    skip_invalid: bool
    # The whole file, for `registry`, which only a package needs.
    settings: yaml.Mapping


def load_mapping(root: Path, name: str) -> BulkMapping:
    files = {path.stem: path for path in sorted((root / FOLDER).glob("[!.]*.y*ml"))}
    if name not in files:
        remedy = suggest(name, files) if files else f"Write {FOLDER}/{name}.yaml, as {PAGE} shows."
        raise UsageError(f"There is no bulk mapping '{name}'. {remedy}")
    settings = yaml.load(files[name], f"{FOLDER}/{files[name].name}", PAGE)
    options = settings.convert(_Options, *_PARTS)
    properties = Properties(_prefixes(options.prefixes, settings.place("prefixes")))
    identifier, landing_page = _addresses(settings)
    places = datasets = geometry = None
    if "places" in settings:
        places = _section(settings, "places", properties)
        geometry = _required(settings.child("places"), "geometry", "text")
    if "datasets" in settings:
        datasets = _section(settings, "datasets", properties)
    if not (top := places or datasets):
        raise ConfigError(settings.where, "`places` or `datasets` is missing", f"{PAGE} has an example.")
    top.node.members.setdefault("url", landing_page)
    nested = datasets if places else None
    links = _links(settings.child("datasets")) if nested else ()
    context, skip = properties.context, options.skip_invalid
    return BulkMapping(name, identifier, landing_page, context, top, geometry, nested, links, skip, settings)


def _required(settings: yaml.Mapping, key: str, kind: Kind) -> Template:
    if settings.get(key) is None:
        raise ConfigError(settings.place(key), f"`{key}` is missing", f"{PAGE} has an example.")
    return template(settings.get(key), kind, settings.place(key))


def _prefixes(prefixes: dict[str, str], place: Place) -> dict[str, str]:
    for prefix, iri in prefixes.items():
        if (PREFIXES | SPARE_PREFIXES).get(prefix, iri) != iri:
            raise ConfigError(place, f"the prefix '{prefix}' is built in", "Choose another.")
        if not (re.fullmatch(r"[A-Za-z][\w-]*", prefix) and is_absolute(iri) and iri[-1] in "/#:"):
            raise ConfigError(
                place, f"'{prefix}: {iri}' is not a prefix", "Give a word, and an IRI ending in / or #."
            )
    return prefixes


def _addresses(settings: yaml.Mapping) -> tuple[Template, Template]:
    """Such that one redirect takes every id to its page."""
    identifier, page = (_required(settings, key, "url") for key in ("id", "landing-page"))
    start, *rest = identifier.texts
    path = start.removeprefix(HOST)
    if (
        path == start
        or rest != [""]
        or "/" not in path
        or not _PATH.fullmatch(path)
        or re.search(r"/\.*/", path)
    ):
        remedy = f"Write it as {HOST}your-namespace/kind/{{column}}, with one column, at the end."
        raise ConfigError(identifier.place, "no redirect can match this id", remedy)
    whole = "x".join(page.texts)
    if (
        page.columns != identifier.columns
        or not re.match(r"https?://[^/]+/", page.texts[0])
        or not is_absolute(whole)
    ):
        remedy = f"Write a URL with {{{identifier.columns[0]}}} in it once, and no other column."
        raise ConfigError(page.place, "a redirect cannot lead to this landing page", remedy)
    if found := re.search(r"\$", whole) or re.match(r"\d", page.texts[1]):
        remedy = f"Write it as %{ord(found[0]):02X}."
        raise ConfigError(page.place, f"a redirect would misread the {found[0]} in this landing page", remedy)
    return identifier, page


def _section(whole: yaml.Mapping, name: str, properties: Properties) -> Section:
    settings = whole.child(name)
    extras = ("geometry",) if name == "places" else ("link",) if "places" in whole else ()
    node = properties.node(
        settings, "Place" if name == "places" else "Dataset", (*_SOURCE, *extras), keeps=True
    )
    if whole.get("provider") and "provider" not in node.members:
        node.members["provider"] = properties.value(
            "provider", whole.get("provider"), whole.place("provider")
        )
    for needed in ("name",) if name == "places" else ("name", "provider"):
        if needed not in node.members:
            raise ConfigError(settings.where, f"`{needed}` is missing", f"Geoconnex needs it for all {name}.")
    table, sql = map(settings.get, _SOURCE)
    if isinstance(table, str) and sql is None:
        return Section(table, f"SELECT * FROM {quoted(sql_name(table))}", settings.place("table"), node)
    if isinstance(sql, str) and table is None:
        return Section(name, sql.rstrip("; \n"), settings.place("sql"), node)
    remedy = "Name a dataset or a flow's table, or else give a SELECT."
    raise ConfigError(settings.where, f"`{name}` needs one of `table` and `sql`", remedy)


def _links(settings: yaml.Mapping) -> tuple[Link, ...]:
    link, place = settings.get("link"), settings.place("link")
    if isinstance(link, str):
        return (Link(link, link, place),)
    if not isinstance(link, yaml.Mapping) or not link.items:
        remedy = "Write `link: {its_column: the_place_column}`."
        raise ConfigError(place, "`link` must say which place a dataset belongs to", remedy)
    return tuple(Link(ours, str(theirs or ours), place) for ours, (theirs, _) in link.items.items())
