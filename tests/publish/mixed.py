"""A workspace of which some is to be public. All that is not has "secret" in it."""

import hashlib

from tests.conftest import Site

FIELDS = """
fields: {reference: text, name: text, seats: integer, opened: date, geometry: multipolygon, point: point}
"""
MILL = "MULTIPOLYGON (((-1 52,-1 52.01,-0.99 52.01,-0.99 52,-1 52)))"
FLOW = """
stages:
  sites: {type: files, path: incoming, pattern: "depots.csv"}
  typed: {type: convert, fields: {id: integer, name: text, geometry: geometry}}
  depots: {type: table, key: [id]}
  people: {type: files, path: incoming, pattern: "staff-*.csv"}
  secret_staff: {type: table}
views:
  depot_names: {sql: "select depot as name from secret_staff"}
"""


def make(root):
    """`own` are the resources of organisation B that are in hidden tables."""
    site = Site(root)
    for name, first in (("places", 1), ("secret-sites", 101)):
        site.write(
            f"datasets/{name}.yaml", f"{FIELDS}\ncollection: places\nentities: [{first}, {first + 99}]"
        )
    site.resource(
        f'reference,name,seats,opened,geometry\nm1,Old Mill,4,2020-02-01,"{MILL}"\nm2,Barn,many,,\n',
    )
    site.resource(
        "reference,name,point,entry-date,remarks\nm1,Mill,,2025-01-01,secret remark\n"
        "a/b c,<b>Café</b>,POINT (2 48),,\nsecret-unnumbered,secret,,,\n",
        start_date="2025-01-01",
    )
    hidden = {"datasets": "secret-sites"}
    own = site.resource(
        "reference,name,point\ns1,secret of B,POINT (0 51)\ns3,secret too,POINT (1 51)\n",
        "local-authority:B",
        **hidden,
    )
    site.resource(
        "reference,name,seats\ns1,secret of A,7\ns2,secret of A,x\n", start_date="2025-01-01", **hidden
    )
    numbers = {"places": {"m1": 1, "m2": 2, "a/b c": 3}, "secret-sites": {"s1": 101, "s2": 102, "s3": 103}}
    site.rules(
        "lookup",
        *({"prefix": p, "reference": r, "entity": e} for p, own in numbers.items() for r, e in own.items()),
    )
    site.rules(
        "old-entity",
        {"old_entity": 8, "status": 301, "entity": 1},
        {"old_entity": 9, "status": 410},
        {"old_entity": 108, "status": 301, "entity": 101},
    )
    site.api.build("places", "secret-sites")

    site.write("flows/secret.yaml", FLOW)
    site.write(
        "incoming/depots.csv", "id,name,geometry\n1,North,POINT (-2 55)\n2,South,POINT (-1 51)\nsecret,,\n"
    )
    site.write("incoming/staff-a.csv", "name,depot\nsecret of A,North\n")
    staff = site.write("incoming/staff-b.csv", "name,depot\nsecret Bea,South\n")
    site.api.run("secret", once=True)
    site.own = [own, hashlib.sha256(staff.read_bytes()).hexdigest()]
    return site
