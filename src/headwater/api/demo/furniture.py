"""What the web app's other pages need, so that none of them is empty in the demo."""

import json
import random
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

from headwater.api.demo.trees import DATASET, write_later_files
from headwater.api.workspace import Workspace

ADMIN = "demo"
_PARKS = {
    "Abbey Gardens": (-1.8215, 52.4561),
    "Brackenfold Common": (-1.8442, 52.4590),
    "Corvale Meadows": (-1.8050, 52.4583),
    "Dunmarsh Green": (-1.8375, 52.4462),
}
_PRINT = "import sys; print(open(sys.argv[1]).read())"


def furnish(workspace: Workspace) -> None:
    """The admin has no password. The data is added once, so that what a visitor changes stays changed."""
    if all(user.name != ADMIN for user in workspace.users()):
        workspace.add_user(ADMIN, "admin")
    if workspace.providers():
        return
    folder = workspace.path / "incoming"
    saplings, faulty, _ = write_later_files(folder)
    _invite_provider(workspace, faulty)
    workspace.add(saplings, DATASET, "council:DUN", assign=False)
    workspace.build()
    workspace.set_public(DATASET)
    _measure_air(workspace)
    _harvest_parks(workspace, folder / "parks.ndjson")


def _invite_provider(workspace: Workspace, file: Path) -> None:
    contact = {"first_name": "Edith", "last_name": "Marsh", "email": "trees@elmsworth.example"}
    provider = workspace.add_provider(
        "Elmsworth County Council", "Uploads its survey, since its web site lost the file.", [contact]
    )
    series = workspace.add_series(
        provider.id, "Tree survey", dataset=DATASET, format="csv", frequency="1 year"
    )
    workspace.upload(file, series.key, period=str(datetime.now(UTC).year))


def _measure_air(workspace: Workspace) -> None:
    fields = {"park": "string", "measured": "timestamp", "no2": "number"}
    about = "Nitrogen dioxide in the parks, in µg/m³."
    workspace.add_ontology("airQuality", fields, required=fields, description=about)
    workspace.add_device("park-sensors", write=["airQuality"], description="One in each park.")
    chance, now = random.Random(1), datetime.now(UTC).replace(minute=0, second=0, microsecond=0)
    hours = [(now - timedelta(hours=ago)).isoformat() for ago in range(24, 0, -1)]
    workspace.insert(
        "airQuality",
        [
            {"park": park, "measured": hour, "no2": round(chance.uniform(8, 34), 1)}
            for hour in hours
            for park in _PARKS
        ],
    )


def _harvest_parks(workspace: Workspace, file: Path) -> None:
    parks = (
        {
            "@context": {"@vocab": "https://schema.org/", "gsp": "http://www.opengis.net/ont/geosparql#"},
            "@id": f"https://parks.example/{number}",
            "@type": "Place",
            "name": name,
            "gsp:hasGeometry": {
                "@type": "http://www.opengis.net/ont/sf#Point",
                "gsp:asWKT": {"@type": "gsp:wktLiteral", "@value": f"POINT ({x} {y})"},
            },
        }
        for number, (name, (x, y)) in enumerate(_PARKS.items(), 1)
    )
    file.write_text("\n".join(map(json.dumps, parks)))
    workspace.harvest("parks", command=[sys.executable, "-c", _PRINT, file])
