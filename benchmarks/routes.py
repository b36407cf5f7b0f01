"""Times every GET route, as an admin and as a provider, on an invented workspace. It prints the slowest.

python benchmarks/routes.py [SIZE [FOLDER]]

Size 1 has 100,000 entities, 4 small datasets, 10 tables, 10,000 documents, 300 providers, 600 series and
3,000 files. A FOLDER is kept, and used again. The times are the server's processor time, with its children's.
"""

import re
import sys
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import psutil
from fastapi import FastAPI
from reading import build, served

from headwater import Workspace
from headwater.providers import files
from headwater.providers.desk import as_json
from headwater.server.app import SUBJECTS

QUERIES = [
    "/api/sql?sql=select use, count(*) from plot group by all",
    "/api/sql?sql=select count(*) from issue",
    "/api/sql?sql=select 1",
    "/api/entities?q=plot 77",
    "/api/entities?bbox=-2,52,-1.99,52.01",
    "/api/datasets/air/rows?site=s7",
    "/api/datasets/table1/rows",
    "/entity/plot:P7.html",
    "/entity/999999999",
    "/metrics",
    "/openapi.json",
]
_REPEATS, _SHOWN = 3, 30


def furnish(root: Path, size: int) -> None:
    build(root, 100_000 * size)
    workspace, small = Workspace(root), root / "small.csv"
    for number in range(4 * size):
        (root / f"datasets/small{number}.yaml").write_text("fields: {reference: text, point: point}")
        small.write_text("reference,point\n" + "".join(f"{number}-{n},POINT (0 51)\n" for n in range(100)))
        workspace.add(small, f"small{number}", "council:A")
    workspace.build()
    tables = "".join(f"  table{number}: {{type: table, from: read}}\n" for number in range(10 * size))
    (root / "flows").mkdir()
    (root / "flows/load.yaml").write_text(f"stages:\n  read: {{type: files, path: small.csv}}\n{tables}")
    workspace.run("load", once=True)
    workspace.add_ontology("air", {"site": "string", "level": "number"})
    workspace.insert("air", [{"site": f"s{n % 100}", "level": n} for n in range(10_000 * size)])
    workspace.add_device("air")
    supply(workspace, size)


def supply(workspace: Workspace, size: int) -> None:
    """One provider uploads a file, and the rest are copies of those records. It has a tenth of them."""
    contact = {"first_name": "A", "last_name": "Person", "email": "a@example.org"}
    provider = workspace.add_provider("First", "Invented.", [contact])
    series = workspace.add_series(provider.id, "One", format="csv", dataset="small0", frequency="1 month")
    (own := workspace.path / "own.csv").write_text("reference\nown\n")
    first = files.selected(desk := workspace._desk(), "id = ?", workspace.upload(own, series.key).id)[0]
    others = [replace(series, key=f"SER{n}", provider=f"PRO{n // 2}", name=str(n)) for n in range(600 * size)]
    with desk.store.catalogue.writing() as db:
        for name in dict.fromkeys(one.provider for one in others):
            copy = replace(provider, id=name, name=name, organisation=f"provider:{name}")
            db.execute(
                "INSERT INTO provider VALUES (?, ?, ?, ?)", [name, name, copy.organisation, as_json(copy)]
            )
        for one in others:
            db.execute(
                "INSERT INTO series VALUES (?, ?, ?, ?)", [one.key, one.provider, one.name, as_json(one)]
            )
        for number in range(3000 * size):
            one = others[number % len(others)] if number % 10 else series
            file = replace(first, name=f"{number}.csv", hash=f"{number:064x}")
            files.insert(desk, replace(file, series=one.key, provider=one.provider))
    workspace.add_user("admin", "admin")
    workspace.add_user("provider", "provider", organisation=f"provider:{first.provider}")


def paths(workspace: Workspace) -> list[str]:
    file, app = workspace.uploads()[-1], FastAPI(openapi_url=None)
    for router in (router for subject in SUBJECTS for router in (*subject.api, *subject.pages)):
        app.include_router(router)
    collection = workspace._open()[0].collection("plot")
    names = {
        "extension": "csv", "z": 8, "x": 126, "y": 84, "provider": file.provider, "key": file.series,
        "collection": "plot", "dataset": "plot", "organisation": "council:A", "number": 7, "wanted": 7,
        "endpoint": next(iter(collection.urls)), "resource": collection.resources[0].hash,
    }  # fmt: skip
    kinds = {"flows": "load", "ontologies": "air", "devices": "air", "users": "admin"}
    found = []
    for path in (path for path, methods in app.openapi()["paths"].items() if "get" in methods):
        own = names | {
            "name": next((name for kind, name in kinds.items() if kind in path), "plot"),
            "file": "lookup.csv" if "rules" in path else file.id,
        }
        # The review pages start a task, which would count against what follows.
        if set(re.findall(r"{(\w+)}", path)) <= own.keys() and "review/" not in path:
            found.append(path.format_map(own))
    return found + QUERIES


def spent(client: httpx.Client, path: str, times: int) -> tuple[float, httpx.Response]:
    """Milliseconds for each."""

    def so_far() -> float:
        return sum(sum(one.cpu_times()[:4]) for one in psutil.Process().children(recursive=True))

    before = so_far()
    responses = [client.get(path) for _ in range(times)]
    return 1000 * (so_far() - before) / times, responses[0]


def measure(root: Path) -> None:
    workspace = Workspace(root)
    with served(root) as client:
        for user in ("admin", "provider"):
            client.headers["Authorization"] = f"Bearer {workspace.add_token(user).token}"
            rows = []
            for path in paths(workspace):
                first, response = spent(client, path, 1)
                assert response.status_code < 500, path
                rows.append((spent(client, path, _REPEATS)[0], first, response, path))
            print(f"\n{len(rows)} routes as the {user}: ms, ms the first time, status, kB")
            for again, first, response, path in sorted(rows, key=lambda row: -row[0] - row[1] / 5)[:_SHOWN]:
                size = len(response.content) / 1000
                print(f"{again:7.0f}{first:7.0f}{response.status_code:5}{size:8.0f}  {path[:80]}", flush=True)


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        root = Path(sys.argv[2] if sys.argv[2:] else f"{scratch}/workspace")
        if not root.exists():
            furnish(root, int(sys.argv[1]) if sys.argv[1:] else 1)
        measure(root)
