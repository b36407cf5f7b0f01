"""A build redoes only what changed, and always equals a build from nothing."""

import multiprocessing
import random
import shutil
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import headwater
from tests.conftest import Site

PLACES = """
profile: england
entities: [1, 1000000]
fields: {reference: text, name: text, size: decimal, opened: date, entry-date: date, end-date: date}
"""
TABLES = (
    "places", "fact", "issue", "resource", "headwater.fact_resource", "headwater.column_field",
    "headwater.old_entity", "headwater.rule",
)  # fmt: skip
ENDPOINTS = ("e1", "e2")
A, B = "local-authority:A", "local-authority:B"


def contents(workspace):
    return {table: workspace.query(f"from {table} order by all").rows() for table in TABLES}


def from_nothing(site):
    shutil.rmtree(site.root / ".headwater")
    site.api.build("places")
    return contents(site.api)


def small_tasks(stack, batch_bytes=150, rows=6):
    """So that a few rows are split, packed and partitioned as millions would be."""
    stack.enter_context(patch("headwater.read.lines.BATCH_BYTES", batch_bytes))
    stack.enter_context(patch("headwater.datasets.ranges.TASK_ROWS", rows))
    stack.enter_context(patch("headwater.datasets.steps.MAX_PIECES", 1))
    stack.enter_context(patch("headwater.datasets.steps.FEW_LOOKUP_FILES", 0))


references = st.sampled_from("abcdef")
scopes = st.sampled_from(["", *ENDPOINTS])
files = st.lists(
    st.tuples(
        references,
        st.sampled_from(["", "Mill", "Barn", "old mill"]),
        st.sampled_from(["", "1.5", "big", '"2,5"']),
        st.sampled_from(["", "01/02/2020", "12/31/2020", "31/12/2020"]),
        st.sampled_from(["", "2023-01-01", "2025-06-03"]),
    ).map(",".join),
    max_size=10,
).map(lambda rows: "\n".join(["reference,title,size,opened,entry-date", *rows, ""]))
collect = st.tuples(
    st.just("collect"), files, st.sampled_from([A, B, f"{A};{B}"]), st.sampled_from(ENDPOINTS)
)


def rule(table, **cells):
    return st.tuples(st.just("rule"), st.just(table), st.fixed_dictionaries(cells))


changes = st.one_of(
    collect,
    rule("column", endpoint=scopes, column=st.just("title"), field=st.sampled_from(["name", "IGNORE"])),
    rule(
        "patch", endpoint=scopes, field=st.just("size"), pattern=st.just("big"), value=st.sampled_from("79")
    ),
    rule("filter", endpoint=scopes, field=st.just("reference"), pattern=st.just("[a-d]")),
    rule("default-value", endpoint=scopes, field=st.just("name"), value=st.just("Unnamed")),
    rule("combine", endpoint=scopes, field=st.just("name"), separator=st.just(";")),
    rule("old-entity", old_entity=st.integers(1, 3), status=st.sampled_from([301, 410]), entity=st.just(4)),
    rule(
        "entity-organisation",
        entity_minimum=st.integers(1, 3),
        entity_maximum=st.just(5),
        organisation=st.just(B),
    ),
    rule("lookup", organisation=st.just(B), reference=references, entity=st.integers(1, 9)),
    st.tuples(st.sampled_from(["undo", "retire", "wait", "delete the cache"])),
)


class History:
    def __init__(self, site):
        self.site, self.rules, self.hashes = site, [], []
        site.declare(PLACES)
        for entity, reference in enumerate("abcde", 1):
            self.apply("rule", "lookup", {"reference": reference, "entity": entity})
        self.floor = len(self.rules)

    def apply(self, action, *details):
        site = self.site
        if action == "collect":
            text, organisations, endpoint = details
            self.hashes.append(site.resource(text, organisations, endpoints=endpoint))
        elif action == "rule":
            self.rules.append(details)
        elif action == "undo" and len(self.rules) > self.floor:
            (site.root / f"pipeline/places/{self.rules.pop()[0]}.csv").unlink()
        elif action == "retire":
            site.table(
                "collection/places/old-resource.csv", [{"old_resource": self.hashes[0], "status": 410}]
            )
        elif action == "wait":
            site.today = "2025-06-05"
        elif action == "delete the cache":
            shutil.rmtree(site.root / ".headwater/cache")
        for table in {table for table, _ in self.rules}:
            # The newest first, so that the lines of the others move.
            site.rules(table, *(row for own, row in reversed(self.rules) if own == table))


@settings(max_examples=15)
@given(st.lists(collect, min_size=2, max_size=3), st.lists(changes, min_size=2, max_size=5), st.booleans())
def test_any_history_of_builds_equals_a_build_from_nothing(tmp_path_factory, collected, edits, split):
    history = History(site := Site(tmp_path_factory.mktemp("history")))
    with ExitStack() as stack:
        if split:
            small_tasks(stack)
        for change in collected + edits:
            history.apply(*change)
            site.api.build("places")
    assert contents(site.api) == from_nothing(site)


@pytest.fixture
def built(site):
    site.declare(PLACES)
    for endpoint in ENDPOINTS:
        site.resource(f"reference,title\n{endpoint},Mill\n", endpoints=endpoint)
    site.api.assign("places")
    site.api.build()
    return site


def redone(site):
    [summary] = site.api.build()
    return summary.redone if summary.changed else None


def test_nothing_is_done_when_nothing_changed(built):
    built.today = "2025-07-01"
    assert redone(built) is None


def test_a_rule_redoes_only_the_resources_that_it_applies_to(built):
    first = {"endpoint": "e1", "column": "title", "field": "name"}
    built.rules("column", first)
    assert redone(built) == 1
    built.rules("column", first | {"endpoint": "e2"}, first)
    assert redone(built) == 1
    assert built.api.why(1, "name")[0].candidates[0].rules[0].startswith("pipeline/places/column.csv:3 ")
    built.rules("patch", {"field": "name", "pattern": "Mill", "value": "Barn"})
    assert redone(built) == 2


def test_new_lookups_read_no_file_again(built):
    built.rules("lookup", {"reference": "e1", "entity": 7})
    assert redone(built) == 0
    assert built.rows("select entity, reference from places") == [(7, "e1")]


def test_changed_bytes_and_changed_code_are_redone(built):
    name = built.rows("select resource from resource where endpoints = 'e1'")[0][0]
    built.write(f"collection/places/resource/{name}", "reference,name\ne1,Mended\n")
    assert redone(built) == 1
    assert built.rows("select name from places where reference = 'e1'") == [("Mended",)]
    with patch("headwater.datasets.plan.code_version", lambda: "next"):
        assert redone(built) == 2


def test_a_future_date_counts_once_its_day_has_come(built):
    built.resource("reference,entry-date\ne1,2025-06-03\n")
    assert redone(built) == 1
    built.today = "2025-06-02"
    assert redone(built) is None
    built.today = "2025-06-03"
    assert redone(built) == 1
    assert built.rows("select entry_date::text from places where reference = 'e1'") == [("2025-06-03",)]


def test_one_part_of_a_split_file_settles_the_date_order_of_all(site):
    site.declare(PLACES)
    rows = [f"r{n},01/02/2020" for n in range(40)]
    site.resource("\n".join(["A title", "reference,opened", *rows, "last,12/31/2020"]))
    with ExitStack() as stack:
        small_tasks(stack)
        site.api.assign("places")
        site.api.build()
    assert site.rows("select opened::text, count(*) from places group by 1 order by 1") == [
        ("2020-01-02", 40),
        ("2020-12-31", 1),
    ]
    numbers = "max(line_number), max(entry_number), count(distinct entry_number)"
    assert site.rows(f"select {numbers} from headwater.fact_resource") == [(43, 41, 41)]


def test_tasks_run_as_well_in_other_processes(built):
    expected = contents(built.api)
    shutil.rmtree(built.root / ".headwater")
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as processes:
        headwater.Workspace(built.root, executor=processes).build()
    assert contents(built.api) == expected


def untidy_file(last=""):
    """About a megabyte, with a title, line breaks in cells, blank lines and a stray quotation mark."""
    notes = ["Café", '"two\r\nlines; ""quoted"""', 'a 6" nail', ""]
    rows = [
        f"r{n};{notes[n % 7 % 4]} ;{n},5;01/02/2020;{'x' * 60}" + "\r\n" * (n % 900 == 0)
        for n in range(12_000)
    ]
    rows[-1] = rows[-1].replace("01/02", "12/31")
    return "\r\n".join(["Register of places", "reference;name;size;opened;more", *rows, last]).encode(
        "cp1252"
    )


@pytest.mark.parametrize(
    "last",
    ["", "Total;12000", 'open;"never closed;1\r\nafter;x;2', ";" * 30_000],
    ids=["plain", "total", "open", "wide"],
)
def test_a_file_that_is_cut_into_spans_gives_what_it_would_whole(site, last):
    site.declare(PLACES)
    site.resource(untidy_file(last))
    site.rules("lookup", *({"reference": f"r{n}", "entity": n + 1} for n in range(0, 12_000, 7)))
    site.api.build()
    whole = contents(site.api)
    with (
        patch("headwater.read.lines.BATCH_BYTES", 250_000),
        patch("headwater.datasets.intake.Intake._spill") as spill,
    ):
        assert from_nothing(site) == whole
    assert not spill.called


def test_entities_that_are_numbered_in_no_order_are_sorted_in_passes(site):
    site.declare(PLACES)
    numbers = random.Random(1).sample(range(1, 1000), 60)
    site.rules("lookup", *({"reference": f"r{n}", "entity": entity} for n, entity in enumerate(numbers)))
    site.resource("reference,name\n" + "".join(f"r{n % 60},Mill {n}\n" for n in range(150)))
    site.api.build()
    whole, steps = contents(site.api), []
    shutil.rmtree(site.root / ".headwater")
    with ExitStack() as stack:
        small_tasks(stack, batch_bytes=60, rows=5)
        stack.enter_context(patch("headwater.datasets.ranges.WAYS", 2))
        headwater.Workspace(site.root, progress=lambda *step: steps.append(step[:2])).build()
    assert steps.count(("places: sorting entries", 0)) > 1
    assert contents(site.api) == whole


def test_a_new_entity_resolves_only_its_own_range(site):
    site.declare(PLACES)
    site.resource("reference,name\n" + "".join(f"r{n},Mill {n}\n" for n in range(60)))
    with ExitStack() as stack:
        small_tasks(stack)
        site.api.assign("places")
        site.api.build()
        before = set((entities := site.root / ".headwater/tables/places/entity").glob("*.parquet"))
        site.resource("reference,name\nnew,Barn\n")
        site.api.assign("places")
        site.api.build()
    assert (len(before) > 8, len(set(entities.glob("*.parquet")) - before) <= 2) == (True, True)
    assert contents(site.api) == from_nothing(site)
