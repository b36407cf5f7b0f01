import re
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from multiprocessing import get_context
from pathlib import Path

import pytest

from headwater.model import limits
from tests.limits.trial import attempt, cap_memory, load

UNITS = {"": 1, "million": 10**6, "KiB": 2**10, "MiB": 2**20, "GiB": 2**30}
PAGE = (Path(__file__).parents[2] / "docs/limits.md").read_text()
ROWS = dict(re.findall(r"^\| (?!What |\*\*)(.+?) \| (.+?) \|", PAGE, re.MULTILINE))


@pytest.fixture(scope="session")
def capped():
    """One process for all the trials, since starting one takes longer than most of them."""
    pools = []

    def run(*arguments):
        if not pools:
            pools.append(ProcessPoolExecutor(1, get_context("spawn"), cap_memory))
        try:
            return pools[0].submit(attempt, *arguments).result()
        except BrokenProcessPool:
            pools.pop().shutdown()
            pytest.fail("the process crashed, or passed its cap")

    yield run
    for pool in pools:
        pool.shutdown()


@pytest.mark.parametrize("name", load())
def test_a_quick_and_clear_refusal(name, capped, tmp_path):
    said = capped(name, tmp_path)
    assert re.search(load()[name].refusal, said), said[:2000]


def test_the_table_agrees_with_the_code():
    def numbers(cell):
        found = re.findall(r"(\d+(?:,\d{3})*)(?: (million|.iB))?", cell)
        return [int(digits.replace(",", "")) * UNITS[unit] for digits, unit in found]

    in_code = {}
    for own in load().values():
        in_code.setdefault(own.row, []).extend(own.numbers)
    assert {row: numbers(cell) for row, cell in ROWS.items()} == in_code


def test_the_table_has_all_that_the_model_lists():
    stated = {str(source).removeprefix("model.limits:") for own in load().values() for source in own.sources}
    # What is longer than the last is shortened, and not refused.
    assert set(filter(str.isupper, vars(limits))) - stated == {"MIB", "GIB", "QUOTED_CHARACTERS"}
