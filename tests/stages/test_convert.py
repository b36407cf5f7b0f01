"""The cast that `convert` tries first must never disagree with the datatype behind it."""

from unittest.mock import patch

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from headwater.model.columns import ARRIVAL
from headwater.model.profile import Profile
from headwater.stages import convert as converting

NUMBERS = st.from_regex(r"\A[ +-]?[0-9]{0,5}([.,][0-9]{0,3})?([eE]-?[0-9])?\Z")
DAY = r"[0-9]{2,4}-[01]?[0-9]-[0-3]?[0-9]"
CLOCK = r"[0-2]?[0-9]:[0-5][0-9](:[0-5][0-9](\.[0-9]{1,6})?)?Z?"
CELLS = {
    "integer": NUMBERS,
    "float": NUMBERS,
    "decimal(6,2)": NUMBERS,
    "date": st.from_regex(rf"\A{DAY}\Z"),
    "time": st.from_regex(rf"\A{CLOCK}\Z"),
    "timestamp": st.from_regex(rf"\A{DAY}[T ]{CLOCK}\Z"),
}


@pytest.mark.parametrize("kind", CELLS)
@given(data=st.data())
def test_the_cast_agrees_with_the_datatype(kind, data):
    cells = data.draw(st.lists(CELLS[kind], min_size=1, max_size=8))
    frame, wanted = pl.DataFrame({"v": cells, ARRIVAL: 1}), {"v": converting.Wanted.named(kind)}
    quick, _ = converting.convert(frame, wanted, Profile())
    cast = converting._cast
    with patch.object(
        converting, "_cast", lambda text, own, clean=False: pl.when(clean).then(cast(text, own, clean=clean))
    ):
        slow, _ = converting.convert(frame, wanted, Profile())
    assert quick["v"].to_list() == slow["v"].to_list()
