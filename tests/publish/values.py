"""What the built workspace holds."""

from datetime import date, datetime, time
from decimal import Decimal

import shapely

OUTLINE = "MULTIPOLYGON (((0 0,4 0,4 4,0 4,0 0)))"
SHAPES = [shapely.from_wkt(OUTLINE), shapely.Point(5, 6), None]
TERMS = {"licence": "CC-BY-4.0", "attribution": "© A's Council"}
FORMULAS = ["=1+2", "@SUM(A1:A2)", "+SUM(A1:A2)"]
AWKWARD = [
    'the "Mill", it\'s',
    "one\ntwo",
    "back\\slash",
    "<b>&amp;</b>",
    "Łódź 🌳",
    "-5",
    "+44 20",
    *FORMULAS,
]
TYPED = {
    "entity": 1,
    "reference": "007",
    "name": "Café",
    "seats": 9007199254740993,
    "area": Decimal("-3.5312847"),
    "step-free": True,
    "opened": date(2020, 2, 1),
    "opens": time(9, 30),
    "seen": datetime.fromisoformat("2020-02-01T13:45:10"),
}


def same_shapes(found, wanted=SHAPES):
    return shapely.normalize(found).tolist() == shapely.normalize(wanted).tolist()
