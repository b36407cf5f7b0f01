import random
from datetime import date, timedelta

import pytest

from headwater.workspace import log
from headwater.workspace.collection import Collection


def seen(site):
    collection = Collection(site.root, "places")
    return collection.resources, vars(collection.sightings()), site.api.status().endpoints.rows()


@pytest.mark.parametrize("odd", ["", "\n", 'e0,,"cut\noff",2024-01-05\n', "e0,late,200,31/12/2024\n"])
def test_a_sifted_log_says_what_the_whole_one_does(site, monkeypatch, odd):
    chance, lines = random.Random(1), []
    for endpoint in range(6):
        result = "first,200"
        for day in range(80):
            result = chance.choice([result] * 30 + ["a,200", f"b{endpoint},200", ",404", ",500"])
            lines.append(f"e{endpoint},{result},{date(2024, 1, 1) + timedelta(day)}T09:00:00\n")
    chance.shuffle(lines)
    site.write("collection/places/log.csv", "".join(["endpoint,resource,status,entry-date\n", odd, *lines]))
    site.table("collection/places/endpoint.csv", [{"endpoint": f"e{n}", "endpoint_url": n} for n in range(6)])
    whole, rows = seen(site), {row.line: row.cells for row in Collection(site.root, "places").fetches}

    monkeypatch.setattr(log, "_WORTH_SIFTING", 0)
    sifted = {row.line: row.cells for row in Collection(site.root, "places").fetches}
    assert seen(site) == whole
    assert sifted.items() <= rows.items()
    assert odd or len(sifted) < len(rows) / 3
