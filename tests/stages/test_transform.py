from tests.stages.planning import ended, issues, specify, values


def transforms(site, *pairs):
    site.rules("transform", *({"field": old, "replacement_field": new} for old, new in pairs))


def test_one_ended_field_may_feed_several_and_is_not_published(site):
    specify(site, SiteRef=ended("string"))
    transforms(site, ("SiteRef", "reference"), ("SiteRef", "name"))
    checked = site.check("siteref,x\na,b\n")
    assert values(checked, "reference", "name") == [("a", "a")]
    assert "SiteRef" not in checked.entries


def test_the_old_field_wins_even_when_blank(site):
    specify(site, Title=ended("string"))
    transforms(site, ("Title", "name"))
    site.rules("column", {"column": "label", "field": "name"})
    site.rules("default-value", {"field": "name", "value": "default"})
    assert values(site.check("reference,Title,label\na,old,new\nb,,new\nc,,\n"), "name") == [
        "old",
        None,
        None,
    ]
    assert values(site.check("reference,label\na,new\nb,\n"), "name") == ["new", "default"]


def test_a_header_does_not_map_to_a_replacement_field(site):
    specify(site, Title=ended("string"))
    transforms(site, ("Title", "name"))
    assert values(site.check("reference,name\na,new\n"), "name") == [None]


def test_an_issue_names_the_field_as_it_was_before(site):
    specify(site, Homes=ended("integer"), homes_built="integer")
    transforms(site, ("Homes", "homes-built"))
    assert issues(site.check("reference,Homes\na,few\n"), "invalid integer") == [(1, "Homes", "few")]


def test_geox_and_geoy_give_a_point_or_are_both_dropped(site):
    specify(site, GeoX="longitude", GeoY="latitude", point="point")
    checked = site.check(
        "reference,GeoX,GeoY\na,-1.5,52.5\nb,52.5,-1.5\nc,651409.804,313177.45\nd,-1.5,\ne,x,52.5\nf,9,9\n"
    )
    assert values(checked, "GeoX", "GeoY", "point") == [
        *[("-1.5", "52.5", "POINT(-1.5 52.5)")] * 2,
        ("1.716074", "52.658008", "POINT(1.716074 52.658008)"),
        *[(None, None, None)] * 3,
    ]
    assert checked.issues.filter(field="GeoX,GeoY")["issue_type"].to_list() == [
        *("WGS84 flipped", "OSGB", "invalid WKT", "invalid WKT", "WGS84 out of bounds of England")
    ]


def test_geox_and_geoy_beat_easting_and_northing(site):
    specify(site, GeoX=ended("longitude"), GeoY=ended("latitude"), point="point")
    names = {"Easting": "GeoX", "Northing": "GeoY", "GeoX": "GeoX", "GeoY": "GeoY"}
    site.rules("column", *({"column": column, "field": field} for column, field in names.items()))
    checked = site.check("reference,GeoX,GeoY,Easting,Northing\na,-1.5,52.5,651409,313177\n")
    assert values(checked, "point") == ["POINT(-1.5 52.5)"]


def test_a_geometry_is_not_missing_when_there_is_a_point(site):
    specify(site, "conservation-area", geometry="multipolygon", point="point")
    checked = site.check("reference,name,geometry,point\na,x,,POINT (-1 52.5)\nb,,,\n", "conservation-area")
    assert [i[:2] for i in issues(checked, "missing value")] == [(2, "geometry"), (2, "name")]
