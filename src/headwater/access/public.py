"""What has been marked public. Nothing is, until an admin says so."""

from typing import NamedTuple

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
