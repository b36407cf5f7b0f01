import pytest

from headwater.model.errors import ConfigError, Place
from headwater.workspace.pattern_cost import check_cost
from headwater.workspace.table import Table

SLOW = [
    r"(a+)+$", r"(a*)*b", r"(a|a)*b", r"(a|aa)+$", r"(\w+\s?)+$", r"(.*,)*x", r".*.*.*.*x",
    r"(a?){40}a{40}", r"(?=(a+)+$)", r"(?:[一-丁]+)+x", r"(a|A?a)+$", r"(?>(a+)+b)", "(|)" * 40 + "x",
    r"(x+x+)+y", r"([^a]+A)+$", r"(?a:\W+é)+$", r"(a+)(\1|a)+$",
]  # fmt: skip
QUICK = [
    "plain", r"([0-9.]+) ?m$", r"(\d+)/(\d+)/(\d+) (\d+):(\d+)", r"(\d+,)*\d+", r".*park.*gate.*",
    r"(yes|no)+", r"^\s*(not )?owned.*", r"(",
]  # fmt: skip


@pytest.mark.parametrize("pattern", SLOW + QUICK)
def test_only_a_pattern_that_can_take_very_long_is_refused(pattern):
    try:
        check_cost(pattern, Place("patch.csv", 2))
        refused = False
    except ConfigError:
        refused = True
    assert refused == (pattern in SLOW)


def test_real_patterns_are_allowed(shared):
    paths = list(shared.glob("planning/workspace/pipeline/*/[psf][aki]*.csv"))
    assert paths
    for row in (row for path in paths for row in Table(path.parent, path.name, ["pattern"])):
        check_cost(row.verbatim("pattern"), row.place)
