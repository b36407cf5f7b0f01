import polars as pl

from headwater.read import lines


def test_entries_that_are_handed_on_are_those_that_would_be_held(site, monkeypatch):
    site.declare("fields: {reference: text, name: text, notes: text}")
    site.rules("combine", {"field": "name", "separator": ";"})
    site.rules("lookup", *({"reference": n, "entity": n + 1} for n in range(40)))
    text = "reference,name,notes\n" + "".join(f"{n % 50},Name {n},Note {n}\n" for n in range(300))
    whole, lots = site.check(text).entries, []
    monkeypatch.setattr(lines, "BATCH_BYTES", 200)
    monkeypatch.setattr("headwater.datasets.ranges.TASK_ROWS", 50)
    assert site.check(text, limit=3, each=lots.append).entries.equals(whole.head(3))
    assert len(lots) > 1
    assert pl.concat(lots).equals(whole)
