"""What has been marked public. Nothing is, until an admin says so."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

from headwater.access.errors import NotFoundError
from headwater.model.dataset import sql_name
from headwater.model.errors import suggest
from headwater.store.catalogue import Catalogue, Kind

# There is one graph, and this is its mark's name.
GRAPH = "graph"


class Public(NamedTuple):
    datasets: frozenset[str]
    # Those of flows, harvests and ontologies.
    tables: frozenset[str]
    graph: bool

    def has(self, kind: Kind, name: str) -> bool:
        """Takes a publication's kind and name."""
        return (
            self.graph if kind == "graph" else name in (self.datasets if kind == "dataset" else self.tables)
        )


@dataclass(frozen=True)
class Shareable:
    kind: Kind
    name: str
    public: bool
    # None while it has no data.
    published_at: str | None = None


def marked(catalogue: Catalogue) -> Public:
    with catalogue.reading() as db:
        marks = list(db.execute("SELECT kind, name FROM public_mark"))
    datasets, tables, graph = (
        frozenset(name for kind, name in marks if kind == wanted) for wanted in ("dataset", "table", "graph")
    )
    return Public(datasets, tables, bool(graph))


def mark(catalogue: Catalogue, kind: Kind, name: str = GRAPH, public: bool = True) -> None:
    with catalogue.writing() as db:
        db.execute("DELETE FROM public_mark WHERE kind = ? AND name = ?", [kind, name])
        if public:
            db.execute("INSERT INTO public_mark VALUES (?, ?)", [kind, name])


def shareable(catalogue: Catalogue) -> list[Shareable]:
    """What is published or marked, by name, and last the graph."""
    public, published = marked(catalogue), catalogue.publications(None).values()
    found = {("dataset", name): Shareable("dataset", name, True) for name in public.datasets}
    found |= {("table", name): Shareable("table", name, True) for name in public.tables}
    # Names with an underscore in front are Headwater's own.
    for name, kind, _, published_at, *_ in (p for p in published if p.kind != "graph" and p.name[0] != "_"):
        found[kind, name] = Shareable(kind, name, public.has(kind, name), published_at)
    harvested_at = max((p.published_at for p in published if p.kind == "graph"), default=None)
    graph = Shareable("graph", GRAPH, public.graph, harvested_at)
    return [*sorted(found.values(), key=lambda thing: thing.name.lower()), graph]


def set_public(
    catalogue: Catalogue, kind: Kind | None, name: str, public: bool, declared: Iterable[str] = ()
) -> Shareable:
    """A `declared` dataset can be marked before it is built."""
    things = [*shareable(catalogue), *(Shareable("dataset", dataset, False) for dataset in declared)]
    things = [thing for thing in things if kind in (None, thing.kind)]
    named = (thing for thing in things if name in (thing.name, sql_name(thing.name)))
    if not (
        found := min(named, key=lambda thing: (thing.kind == "graph", not thing.published_at), default=None)
    ):
        remedy = suggest(
            name, (thing.name for thing in things), "`headwater public list` shows what there is."
        )
        raise NotFoundError(f"There is no {kind or 'dataset or table'} '{name}'. {remedy}")
    mark(catalogue, found.kind, found.name, public)
    return replace(found, public=public)
