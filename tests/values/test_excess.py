import numpy as np
import pytest
import shapely

from headwater.values import excess


@pytest.mark.parametrize("options", [{}, {"byte_order": 0}, {"flavor": "iso"}, {"include_srid": True}])
@pytest.mark.parametrize("z", [False, True])
def test_wkb_is_judged_by_its_depth_and_not_its_width(options, z):
    ring = shapely.Point(4, 4).buffer(3).difference(shapely.Point(4, 4).buffer(1))
    members = [shapely.Point(1, 4), shapely.LineString([(0, 4), (4, 6)]), shapely.MultiPolygon([ring, ring])]
    members = list(shapely.force_3d(members, 7)) if z else members
    shape = shapely.GeometryCollection(members * 100)
    for depth in range(1, 60):
        if depth in (1, 50, 59):
            assert excess.is_nested(shapely.to_wkb(shapely.set_srid(shape, 4326), **options)) == (depth > 50)
        shape = shapely.GeometryCollection([*members, shape])


def test_a_long_outline_with_a_few_faults_is_not_tangled():
    vertices = shapely.get_coordinates(shapely.Point(0, 0).buffer(1, quad_segs=2000))
    vertices[10:-10:40] = vertices[13:-7:40]
    shapes = np.array([shapely.Polygon(vertices)])
    assert not shapely.is_valid(shapes).any()
    assert not excess.tangled(shapes, np.array([True])).any()
