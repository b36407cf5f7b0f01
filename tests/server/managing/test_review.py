from tests.server.managing.conftest import ended, result

REVIEW = "/api/review/places"


def test_only_the_references_that_were_shown_are_numbered(places, served):
    def arrive(who, rows):
        file = places.write(f"data/{who}-{len(rows)}.csv", f"id,name,lon,lat\n{rows}")
        places.api.add(file, "places", f"local-authority:{who}", assign=False)

    arrive("B", "P,Fir,-1,51\nQ,Elm,-2,53\n")
    arrive("C", "R,Elm,-2,53\nS,Ash,-1.6,52.2\n")
    client = served.client("analyst")
    waiting = result(client, client.post(f"{REVIEW}/entities"))
    proposed = {own["thing"]["reference"]: own for own in waiting["proposed"]}
    assert (proposed["S"]["match"]["entity"], proposed["R"]["match"]["reference"]) == (2, "Q")

    arrive("B", "Z,Late,0,50\n")
    whole = client.post(f"{REVIEW}/entities/accept", json={"digest": waiting["digest"]})
    assert "has changed" in ended(client, whole)["message"]
    # A match brings in the new entity that it is a match with.
    result(
        client, client.post(f"{REVIEW}/entities/accept", json={"decisions": {proposed["R"]["key"]: "accept"}})
    )
    assert places.rows("select entity, name from places where entity > 3") == [(4, "Elm")]

    waiting = result(client, client.post(f"{REVIEW}/entities"))
    assert [own["thing"]["reference"] for own in waiting["proposed"]] == ["S", "P", "Z"]
    result(client, client.post(f"{REVIEW}/entities/accept", json={"digest": waiting["digest"]}))
    assert places.rows("select count(*) from places") == [(6,)]


def test_sure_duplicates_are_merged_together(places, served):
    copy = places.write("data/b.csv", "id,name,lon,lat\nX,Ash,-1.6,52.2\nY,Other,-1.5,52.1\n")
    places.api.add(copy, "places", "local-authority:B", assign=False)
    places.api.assign("places", match=False)
    places.api.build()
    client, pages = served.client("analyst"), served.session("analyst")
    found = result(client, client.post(f"{REVIEW}/duplicates"))
    assert [(own["entity"], own["other"], own["sure"]) for own in found["pairs"]] == [
        (2, 4, True),
        (1, 5, False),
    ]
    assert pages.post("/review/places/merge-sure", data={"count": 2}).status_code == 400
    assert "1 entity is merged" in pages.post("/review/places/merge-sure", data={"count": 1}).text
    assert result(client, client.post(f"{REVIEW}/duplicates"))["total"] == 1
    assert client.post(f"{REVIEW}/merge", json={"pairs": [[1, 10**30]]}).status_code == 400


def test_a_pair_that_is_not_duplicates_is_neither_listed_nor_merged(places, served):
    copy = places.write("data/b.csv", "id,name,lon,lat\nX,Ash,-1.6,52.2\nY,Oak,-1.5,52.1\n")
    places.api.add(copy, "places", "local-authority:B", assign=False)
    places.api.assign("places", match=False)
    places.api.build()
    client, pages = served.client("analyst"), served.session("analyst")
    assert result(client, client.post(f"{REVIEW}/duplicates"))["sure"] == 2
    assert "stay apart" in pages.post("/review/places/distinct", data={"entity": 4, "other": 2}).text
    assert client.post(f"{REVIEW}/distinct", json={"pairs": [[2, 4]]}).json() == {"added": 0}
    for wrong in ([1, 1], [1, 99], [1, 10**30]):
        assert client.post(f"{REVIEW}/distinct", json={"pairs": [wrong]}).status_code == 400
    assert result(client, client.post(f"{REVIEW}/duplicates"))["total"] == 1
    assert places.api.merge("places").pairs.select("old_entity", "entity").rows() == [(5, 1)]

    assert "judged by analyst" in pages.get("/rules/places/distinct.csv").text
    places.write("pipeline/places/distinct.csv", "entity,other\n")
    assert places.api.duplicates("places").select("entity", "other").rows() == [(2, 4)]
