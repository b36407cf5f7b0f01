import csv

import shapely

from tests.publish.values import AWKWARD, FORMULAS, SHAPES


def rows(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def test_one_row_an_entity_with_every_digit(export):
    full, _, bare = rows(export("places", "csv"))
    wanted = {
        "entity": "1",
        "reference": "007",
        "name": "Café",
        "seats": "9007199254740993",
        "area": "-3.5312847",
        "step-free": "yes",
    }
    assert full.items() >= wanted.items()
    assert shapely.from_wkt(full["geometry"]).equals(SHAPES[0])
    assert (bare["seats"], bare["geometry"]) == ("", "")


def test_awkward_text_is_kept_and_only_formulas_are_defused(export):
    wanted = [f"'{text}" if text in FORMULAS else text for text in AWKWARD]
    assert [row["note"] for row in rows(export("plain", "csv"))] == wanted


def test_empty_dataset_has_its_header(export):
    header = export("places", "csv").read_text(encoding="utf-8").splitlines()[0]
    assert export("empty", "csv").read_text(encoding="utf-8").splitlines() == [header]
