from tests.values.cells import ENGLAND, both_profiles, harmonised, kept, refused, shapes


@both_profiles
def test_points_are_read_and_other_shapes_refused(site, profile):
    spellings = [
        "POINT(-1.5 52.25)",
        "point ( -1.50  52.250 )",
        '{"type":"Point","coordinates":[-1.5,52.25]}',
    ]
    table = dict.fromkeys(spellings, "POINT (-1.5 52.25)")
    table |= refused("invalid WKT", "here", "POINT (1)", "POINT (-1 52", "{}")
    table |= refused("Unexpected geom type", "LINESTRING (-1 52,-1 53)", "MULTIPOINT (-1 52,-1 53)")
    assert shapes(site, "point", table, profile) == table


def test_england_keeps_two_dimensions_and_six_places(site):
    table = {
        "POINT (-3.5312847 50.7000004)": "POINT (-3.531285 50.700000)",
        "POINT Z (-1 52 30)": "POINT (-1.000000 52.000000)",
        "POINT (0.00001 52)": "POINT (0.000010 52.000000)",
        "POINT (-0.0000001 52)": "POINT (0.000000 52.000000)",
    }
    assert harmonised(site, "point", table, ENGLAND) == table


def test_the_base_profile_keeps_any_point_on_earth(site):
    table = kept(
        "POINT (-3.5312847 50.123456789012)", "POINT (-180 -90)", "POINT (0 0)", "POINT Z (151 -33 58.5)"
    )
    assert harmonised(site, "point", table) == table


def test_two_columns_make_a_point(site):
    site.declare("fields: {reference: text, point: {type: point, x: lon, y: lat}}")
    checked = site.check("reference,lon,lat\na,-3.5312847,50.7\nb,-3.5,\nc,10,95\n")
    assert checked.entries["point"].to_list() == ["POINT (-3.5312847 50.7)", None, None]
    assert checked.issues.filter(field="lon,lat")["entry_number"].to_list() == [2, 3]
