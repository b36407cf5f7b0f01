from hypothesis import Phase, example, given, settings
from hypothesis import strategies as st

from tests.values.cells import as_csv, both_profiles

DATATYPES = [
    *("text", "integer", "decimal", "latitude", "longitude", "flag", "url", "date", "time", "timestamp"),
    *("point", "multipolygon", "geometry", "curie", "hash", "json", "pattern"),
]
FRAGMENTS = [*"0123456789-+.,:/ eETZ()]{}£٣²", "99999", "2024", "Mar", "POINT (", "POLYGON ((", "inf", "nan"]
CELLS = st.text(st.characters(exclude_categories=["Cs", "Cc"])) | st.lists(st.sampled_from(FRAGMENTS)).map(
    "".join
)
AWKWARD = [
    *("1e999", "1e-999", "9" * 60, "0." + "1" * 60, "٣", "²", "9999-12-31T23:59:59-12:00", "9999999999999"),
    *(
        "POINT EMPTY",
        "POINT (nan nan)",
        "POINT (inf 1)",
        "POINT (1e308 1e308)",
        "POLYGON ((0 52,0 52,0 52,0 52))",
    ),
    *("POLYGON ((0 52,1 52,nan 53,0 52))", "GEOMETRYCOLLECTION (POINT EMPTY)", "POLYGON ((0 52,1 52))"),
    *(
        "CIRCULARSTRING (0 52,1 53,2 52)",
        "POINT M (0 52 3)",
        '{"type":"Point"}',
        "a{99999999999}",
        "(" * 2000,
    ),
]


@both_profiles
@settings(max_examples=4, phases=[Phase.explicit, Phase.generate])
@example(cells=AWKWARD)
@given(cells=st.lists(CELLS, min_size=60, max_size=100))
def test_any_text_gives_a_value_or_an_issue(site, profile, cells):
    fields = {f"as-{datatype}": datatype for datatype in DATATYPES}
    site.declare(f"{profile}\nfields: {fields | {'reference': 'text'}}")
    rows = [[f"r{n}", *[cell] * len(fields)] for n, cell in enumerate(cells)]
    checked = site.check(as_csv([["reference", *fields], *rows]))
    reported = set(checked.issues.select("entry_number", "field").rows())
    assert checked.entries.height == len(cells)
    assert not [
        (field, cell)
        for field in fields
        for entry, (cell, value) in enumerate(zip(cells, checked.entries[field], strict=True), 1)
        if value is None and (entry, field) not in reported and any(map(str.isdigit, cell))
    ]
