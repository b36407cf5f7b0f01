from datetime import UTC, date, datetime, time
from decimal import Decimal

import pyarrow as pa
import pyproj
import pytest

from tests.read.samples import HEADER, as_parquet, columns, near


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (2**63 - 1, "9223372036854775807"),
        (-3.5312847123, "-3.5312847123"),
        (12.0, "12"),
        (float("nan"), ""),
        (Decimal("12345678901234567890.123"), "12345678901234567890.123"),
        (Decimal("100.00"), "100"),
        (True, "true"),
        (date(2020, 2, 1), "2020-02-01"),
        (datetime(2020, 2, 1, 13, 45, tzinfo=UTC), "2020-02-01T13:45:00+00:00"),
        (time(9, 30), "09:30:00"),
        ([1, 2], "[1,2]"),
        ({"k": "v"}, '{"k":"v"}'),
        (None, ""),
    ],
)
def test_typed_value_as_text(lines, value, text):
    assert lines(as_parquet(pa.table({"a": [value, None]}))) == [["a"], [text], [""]]


def test_dictionary_column(lines):
    assert lines(as_parquet(pa.table({"a": pa.array(["x", "y"]).dictionary_encode()}))) == [
        ["a"],
        ["x"],
        ["y"],
    ]


def test_no_rows_still_has_its_names(lines):
    assert lines(as_parquet(columns().slice(0, 0))) == [["WKT", *HEADER]]


def test_geoparquet_declared_crs_is_used(places):
    file = as_parquet(
        columns([{"reference": "1"}], ["POINT (500000 0)"]), crs=pyproj.CRS(25832).to_json_dict()
    )
    assert near(places.check(file).entries["geometry"][0], "POINT (9 0)")
