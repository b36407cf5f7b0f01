"""A workspace to fuzz, and what a generated request may say.

Only the fields that are named here are sent. So a new one that takes an address, a path or a command
cannot be reached by mistake, and a harmless one needs adding to `FREE`.
"""

import json
import re

from tests.harvest.streams import Harvesting, place
from tests.providers.supplying import DECLARATION, FAULTY, GOOD, Supplier

# In all that belongs to the other provider, or to the staff. It is in two parts since Hypothesis tries the
# strings that it finds in the source.
HIDDEN = "".join(["zq", "hidden"])
FLOW = "stages:\n  read: {type: files, path: supplies}\n  logged: {type: table}\n"
SCHEMA = {"type": "object", "properties": {"at": {"type": "string", "format": "date-time"}}}
SQL = ["from places", "from logged", "from air", "from fact", "from issue", "from resource", "select", ""]
SPARQL = ["select * { ?s ?p ?o }", "construct where { ?s ?p ?o }", "ask {}", "select", ""]

FREE = re.compile(
    r"name|description|comment|label|days|password|again|current|token|token_id|role|organisation|public|next"
    r"|kind|format|extension|limit|offset|page|q|bbox|intersects|resource|sort|dataset|number|wanted|[xyz]"
    r"|first|line|column|columns|provider|key|overdue|series|outcome|show|mends|contacts(\.\d\.\w+)?|email"
    r"|(first|last)_name|phone|first_data_from|frequency|quantity|unit|other_data_division|date_column"
    r"|naming_(convention|kind)|licence|attribution|accept_errors|data_(start|end)|period|start_date|fields"
    r"|field|type|required|root_node|read|write|more|source|clientPlatform(Id)?|queryType|revision|version"
    r"|every|once|anyway|mine|run|old|new|kept|entity|other|pairs?|count|digest|decisions|state|collection"
    r"|endpoint|task|result|download|cells|cell-[\w-]+|value|pattern|stage|asking"
)
# These always take one of the values given.
PINNED = {
    "sql": SQL,
    "sparql": SPARQL,
    "query": SQL + SPARQL,
    "schema": [None, SCHEMA, {}, {"type": 5}],
    "text": [FLOW, "stages: {", "", "field,pattern,value\nname,a,b\n", json.dumps(SCHEMA)],
    "base": [FLOW, ""],
    "yaml": [DECLARATION, "fields: [", ""],
    "flow": ["", "log"],
    "like": ["", "log"],
    "feeds": ["", "dataset:places", "flow:log"],
    "work": ["", "build:places", "build:none"],
    "host": ["example.invalid", "not a host"],
    "folder": ["supplies", "absent"],
}
_CONTACT = {"first_name": "A", "last_name": "B", "email": "a@example.org", "phone": "01632 960000"}
_SERIES = {
    "format": "csv", "first_data_from": "2024-01-01", "comment": "", "date_column": "day",
    "naming_convention": "a", "naming_kind": "regular expression",
}  # fmt: skip
# A generated body seldom makes anything, so these right ones are sent too, each with a new name and one flaw.
RIGHT = {
    "/api/providers": {"description": "Some", "contacts": [_CONTACT]},
    "/providers/new": {
        "description": "Some",
        **{f"contacts.0.{name}": own for name, own in _CONTACT.items()},
    },
    "/api/series": _SERIES | {"frequency": {"quantity": 1, "unit": "month"}},
    "/series/new": _SERIES | {"frequency": "1", "unit": "month"},
    "/api/ontologies": {"description": "", "root_node": "a", "fields": [{"name": "a", "description": ""}]},
    "/api/devices": {"description": "", "read": ["air"]},
    "/devices/new": {"description": "", "read": ["air"]},
    "/api/users": {"role": "provider", "organisation": "local-authority:C"},
    "/users": {"role": "provider", "organisation": "local-authority:C"},
    "/flows": {"description": ""},
    "/fragments": {"description": ""},
    "/api/organisations": {"organisation": ""},
}
FILES = [GOOD, FAULTY, "", "column,field\nTitle,name\n", "{}"]


def furnish(site):
    """Returns the names that exist, by parameter. The provider who calls is B."""
    site.write("flows/log.yaml", FLOW)
    site.write("supplies/.keep", "")
    site.write("datasets/parks.yaml", "fields: {reference: text, name: text, point: point}")
    site.api.add(
        site.write("parks.csv", "reference,name,point\np,Lea,POINT (0 51)\n"),
        dataset="parks",
        organisation="local-authority:C",
    )
    site.api.build("parks")
    suppliers, keys = [Supplier(site, "A", comment=HIDDEN), Supplier(site, "B")], []
    for supplier, word in zip(suppliers, (HIDDEN, "Green"), strict=True):
        contact = {"first_name": word, "last_name": word, "phone": "01632 960000"}
        site.api.change_provider(supplier.id, contacts=[contact])
        site.api.add_data_map(supplier.key, site.write("notes.txt", word))
        keys += [supplier.key, supplier.add_series("Log", flow="log", format="csv")]
        supplier.upload(GOOD.replace("Green", word), comment=word)
        supplier.upload(FAULTY.replace("tall", word), "faulty.csv")
        supplier.upload(f"who\n{word}\n", "log.csv", keys[-1])
    for ontology, word in (("air", "Hill"), ("water", HIDDEN)):
        site.api.add_ontology(ontology, {"site": "string", "at": "timestamp", "where": "geometry"})
        site.api.insert(ontology, [{"site": word, "where": {"type": "Point", "coordinates": [0, 51]}}])
    Harvesting(site).harvest(place(1, HIDDEN))
    site.api.set_public("parks")
    site.api.set_public("air")
    site.api.add_user("spare", "analyst")
    site.api.add_device("spare")
    files, entities = site.api.uploads(), [1, 2, 3, 4, 1000000]
    known = {
        "name": ["places", "parks", "logged", "air", "water", "headwater.place"],
        "dataset": ["places", "parks"],
        "collection": ["places"],
        "endpoint": list(site.api._open()[0].collection("places").urls),
        "organisation": ["local-authority:A", "local-authority:B"],
        "provider": [supplier.id for supplier in suppliers],
        "resource": [file.hash for file in files],
        "wanted": [*entities, "places:1", "1.geojson", "3.jsonld", "1.html", "3.html"],
        "extension": ["csv", "geojson", "jsonl", "parquet", "sqlite3", "xlsx"],
        "format": ["json", "geojson", "csv"],
        "bbox": ["-2,50,1,53"],
        "period": ["2024-03", ""],
        "q": ["zq", "e"],
        "queryType": ["SQL"],
    }
    known |= dict.fromkeys(["key", "series"], keys) | dict.fromkeys(["x", "y", "z", "offset"], (0,))
    known |= dict.fromkeys(["number", "old", "kept", "entity", "other", "line"], entities)
    known |= dict.fromkeys(["file", "mends"], tuple(file.id for file in files))
    # With values that are right, a request gets further.
    known |= {"email": ["a@example.org"], "phone": [""], "frequency": [None], "kind": ["dataset", "table"]}
    known |= {
        "role": ["analyst"],
        "type": ["string", "date"],
        "read": [["air"]],
        "write": [[]],
        "every": ["1d"],
    }
    blank = ["intersects", "sort", "data_start", "data_end", "first_data_from", "licence"]
    return known | dict.fromkeys(blank, ("",))


# Generated values seldom hit on these.
_AWKWARD = {
    str: [
        "a\0",
        "\ud800",
        "²",
        "a" * 300,
        "9" * 5000,
        "*",
        "^a$",
        "'",
        '"',
        "a\nb",
        "İ",
        " ",
        "{0}",
        "%",
        "fine",
    ],
    int: [-1, 2**31, 2**63, 10**30],
}
# What `name` and `file` stand for under each path, where they are not a table and an upload.
_BY_PATH = [
    ("users|devices", {"name": ["spare"]}),
    ("maps", {"name": ["notes.txt"]}),
    ("ontolog", {"name": ["air", "water"]}),
    ("flows|fragments", {"name": ["log"]}),
]
_PINNED_BY_PATH = [
    # A built-in flow would ask its publisher.
    ("(start|replay|preview)$", {"name": ["log", "none"]}),
    ("rules|drafts", {"file": ["patch.csv", "column.csv", "none"]}),
    ("iot-broker", {"query": ["select * from air", "select at from air", "from water", "select"]}),
    ("jobs", {"name": ["places", "none"], "kind": ["build", "none"]}),
]


class Tamer:
    """Leaves a generated value only what is harmless, and mostly puts in names that exist."""

    def __init__(self, known, path, random):
        self._random, self._known, self._pinned = random, dict(known), dict(PINNED)
        for chosen, listed in ((self._known, _BY_PATH), (self._pinned, _PINNED_BY_PATH)):
            for pattern, values in listed:
                chosen.update(values if re.search(pattern, path) else {})

    def __call__(self, value):
        if isinstance(value, list):
            return list(map(self, value))
        if not isinstance(value, dict):
            return value
        sent = (name for name in value if name in self._pinned or name == "file" or FREE.fullmatch(str(name)))
        return {name: self._member(name, value[name]) for name in sent}

    def flawed(self, value):
        if isinstance(value, dict):
            name = self._random.choice(list(value))
            return value | {name: self.flawed(value[name])}
        return (
            [self.flawed(value[0])] if isinstance(value, list) else self._random.choice(_AWKWARD[type(value)])
        )

    def usual(self, name):
        return str((self._known | self._pinned).get(name, ["x"])[0])

    def _member(self, name, value):
        if name in self._pinned:
            return self._random.choice(self._pinned[name])
        if name in self._known and self._random.random() < 0.85:
            return self._random.choice(self._known[name])
        if type(value) in _AWKWARD and self._random.random() < 0.25:
            return self._random.choice(_AWKWARD[type(value)])
        return self(value)
