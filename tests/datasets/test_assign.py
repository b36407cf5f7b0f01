import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import date

import pytest

import headwater
from headwater import HeadwaterError
from headwater.datasets.assign import Assigner
from headwater.datasets.plan import Plan
from headwater.model.progress import silent
from headwater.read import lines
from headwater.store.folder import folder_at
from headwater.store.store import Store
from headwater.workspace.folder import WorkspaceFolder
from tests.datasets.shapes import areas, declare_areas, square
from tests.stages.planning import ENDPOINT, A, B, C, built, declare

LATER, LATEST = {"start_date": "2024-02-01"}, {"start_date": "2024-03-01"}
HERE, NEARLY, THERE = square(0), square(0.01), square(5)


@pytest.fixture(autouse=True)
def _declared(site):
    site.declare("entities: [100, 109]\nfields: {reference: text, name: text, organisation: text}")


def lookups(site, **entities):
    site.rules("lookup", *({"reference": r, "entity": n, "organisation": ""} for r, n in entities.items()))


def assigned(site):
    return site.api.assign("places").lookups.select("organisation", "reference", "entity").rows()


def test_each_publishers_references_are_numbered_once_and_are_then_its_own(site):
    site.resource("reference,name\nx,1\ny,2\nx,3\n")
    site.resource("reference,name\nx,4\n", B, start_date="2024-02-01")
    assert assigned(site) == [(A, "x", 100), (A, "y", 101), (B, "x", 102)]
    assert built(site, "SELECT entity, name, quality FROM places ORDER BY 1") == [
        (entity, name, "authoritative") for entity, name in ((100, "3"), (101, "2"), (102, "4"))
    ]
    assert assigned(site) == []


def test_a_number_that_was_ever_used_is_not_given_again(site):
    lookups(site, a=100, retired=101)
    site.rules("old-entity", {"old_entity": 101, "status": 410}, {"old_entity": 104, "status": 410})
    site.resource("reference,name\na,x\nretired,x\nnew,x\n")
    assert assigned(site) == [(A, "new", 105)]
    assert built(site, "SELECT entity FROM places ORDER BY 1") == [(100,), (105,)]


def test_references_that_differ_only_in_punctuation_stay_apart(site):
    site.resource('reference,name\nII,x\nII*,x\n"1,2",x\n12,x\n012,x\n')
    site.api.assign("places")
    assert built(site, "SELECT reference FROM places ORDER BY entity") == [
        ("II",),
        ("II*",),
        ("1,2",),
        ("12",),
        ("012",),
    ]


def test_entries_that_cannot_be_numbered_are_counted(site):
    site.resource("reference,name\n,x\nb,x\n")
    assignment = site.api.assign("places")
    assert assignment.lookups["reference"].to_list() == ["b"]
    assert (assignment.without_reference, assignment.without_organisation) == (1, 0)


def test_nothing_is_written_when_declined(site):
    site.resource("reference,name\na,x\n")
    assignment = site.api.assign("places", confirm=lambda _: False)
    assert (assignment.lookups.height, assignment.written) == (1, False)
    assert not list(site.root.glob("pipeline/**/*.csv"))


def test_nothing_is_written_when_the_range_is_too_small(site):
    site.resource("reference,name\n" + "".join(f"r{n},x\n" for n in range(11)))
    with pytest.raises(HeadwaterError, match="range"):
        site.api.assign("places")
    assert not list(site.root.glob("pipeline/**/*.csv"))


def test_datasets_with_no_range_never_share_a_number(site):
    site.declare("fields: {reference: text, name: text}")
    site.write("datasets/trees.yaml", "collection: places\nfields: {reference: text, name: text}")
    site.resource("reference,name\na,x\nb,x\n", datasets="places;trees")
    numbers = [site.api.assign(name).lookups["entity"].to_list() for name in ("places", "trees")]
    assert numbers == [[1, 2], [3, 4]]


def test_an_entry_with_an_invalid_organisation_is_counted_and_not_numbered(site):
    site.declare("fields: {reference: text, name: text, organisation: text}")
    site.resource("reference,name,organisation\n,x,\na,x,nobody\nb,x,\n")
    assignment = site.api.assign("places")
    assert assignment.lookups["reference"].to_list() == ["b"]
    assert (assignment.without_reference, assignment.without_organisation) == (1, 1)


def settled(site):
    """Assigns, checks that a second run finds nothing, and returns each row's entity and reason."""
    rows = site.api.assign("places").lookups.select("organisation", "reference", "entity", "reason").rows()
    assert assigned(site) == []
    return rows


def test_a_number_that_only_the_published_build_still_has_is_not_given_again(site):
    lookups(site, a=100, lost=103)
    site.resource("reference,name\na,x\nlost,x\n")
    site.api.build()
    lookups(site, a=100)
    assert assigned(site) == [(A, "lost", 104)]


def test_runs_at_once_number_each_reference_once(site):
    site.declare("fields: {reference: text, name: text}")
    site.write("datasets/trees.yaml", "collection: places\nfields: {reference: text, name: text}")
    site.resource("reference,name\n" + "".join(f"r{n},x\n" for n in range(500)), datasets="places;trees")
    with ThreadPoolExecutor(3) as threads:
        runs = list(
            threads.map(lambda name: site.run("assign", name, "--yes"), ["places", "trees", "places"])
        )
    assert [run.returncode for run in runs] == [0, 0, 0]
    rows = [line.split(",") for line in (site.root / "pipeline/places/lookup.csv").read_text().splitlines()]
    assert sorted(int(row[6]) for row in rows[1:]) == list(range(1, 1001))
    assert len({(row[0], row[5]) for row in rows[1:]}) == 1000


@pytest.mark.parametrize(("known", "new"), [("II", "II*"), ("II*", "II"), ("12", "012"), ("a1", "A1")])
def test_a_lookalike_in_the_same_file_gets_its_own_entity(site, known, new):
    declare(site)
    site.resource(f"reference,name\n{known},x\n")
    assert assigned(site) == [(A, known, 1)]
    site.resource(f"reference,name\n{new},y\n{known},x\n", **LATER)
    assert settled(site) == [(A, new, 2, None)]
    assert built(site, "SELECT entity, name FROM places ORDER BY 1") == [(1, "x"), (2, "y")]


def test_lookalikes_are_told_apart_across_the_parts_of_a_large_file(site, monkeypatch):
    monkeypatch.setattr(lines, "BATCH_BYTES", 200)
    monkeypatch.setattr("headwater.datasets.ranges.TASK_ROWS", 10)
    declare(site)
    lookups(site, II=1, filler=2)
    site.resource("reference,name\nII,x\n" + "filler,x\n" * 100 + "II*,y\n")
    assert settled(site) == [(A, "II*", 3, None)]


def test_a_new_lookalike_does_not_capture_another_spelling(site):
    declare(site)
    site.resource("reference,name\nII,x\n")
    site.api.assign("places")
    site.resource("reference,name\nii,x\nII*,y\n", **LATER)
    assert [row[1:3] for row in settled(site)] == [("II*", 2), ("ii", 1)]
    assert built(site, "SELECT entity, name FROM places ORDER BY 1") == [(1, "x"), (2, "y")]


def test_a_reference_respelt_between_two_new_files_is_one_entity(site):
    declare(site)
    site.resource("reference,name\nca 1,x\n007,y\n")
    site.resource("reference,name\nCA1,x\n7,y\n", **LATER)
    assert [row[1:3] for row in settled(site)] == [("ca 1", 1), ("007", 2), ("CA1", 1), ("7", 2)]


def test_new_references_that_only_fold_alike_stay_apart_in_different_files(site):
    declare(site)
    site.resource("reference,name\n1.1,x\nII,y\n")
    site.resource("reference,name\n11,x\nII*,y\n", **LATER)
    assert [row[2] for row in settled(site)] == [1, 2, 3, 4]


@pytest.mark.parametrize("between", [True, False], ids=["assigned between", "assigned together"])
@pytest.mark.parametrize(
    ("first", "second"),
    [(A, A), ("", ""), (f"{A};{B}", f"{B};{A}"), (B, f"{A};{B}"), (f"{A};{B}", B), (A, B), (A, ""), ("", A)],
)
def test_a_changed_file_with_no_organisation_values_keeps_its_entities(site, first, second, between):
    """digital-land/digital-land#512"""
    site.resource("reference,name,organisation\ne1,x,\ne2,x,\n", first, endpoints=ENDPOINT)
    if between:
        site.api.assign("places")
    site.resource("reference,name,organisation\ne3,y,\ne2,y,\ne1,y,\n", second, endpoints=ENDPOINT, **LATER)
    settled(site)
    assert built(site, "SELECT reference FROM places ORDER BY 1") == [("e1",), ("e2",), ("e3",)]


def test_a_shared_file_reuses_the_reference_of_any_of_its_organisations(site):
    """digital-land/digital-land#512"""
    site.resource("reference,name\ne1,x\n", f"{A};{B}")
    site.resource("reference,name\ne1,y\n", B)
    site.resource("reference,name\ne1,z\n", f"{C};{B}")
    assert settled(site) == [(B, "e1", 100, None)]


@pytest.mark.parametrize(("first", "entity"), [([], 100), ([A], 101)])
def test_an_organisation_that_lists_a_shared_reference_alone_keeps_its_entity(site, first, entity):
    """Unless it is the other organisation's own."""
    for n, organisations in enumerate([*first, f"{A};{B}"]):
        site.resource(f"reference,name\ne1,{n}\n", organisations)
    site.api.assign("places")
    site.resource("reference,name\ne1,y\n", B, **LATER)
    assert [row[:3] for row in settled(site)] == [(B, "e1", entity)]


def test_a_shared_file_takes_an_exact_spelling_before_another_organisations_lookalike(site):
    declare(site)
    site.resource("reference,name\nii,own\n", B)
    site.resource("reference,name\nII,x\nII*,y\n", f"{A};{B}", **LATER)
    settled(site)
    assert built(site, "SELECT name FROM places ORDER BY 1") == [("own",), ("x",), ("y",)]


def test_a_changed_reference_keeps_its_entity(site):
    declare_areas(site)
    site.resource(areas(("old", "St Mary's", HERE)))
    site.api.assign("places")
    site.resource(areas(("new", "ST. MARYS", NEARLY), ("other", "Quay", THERE)), **LATER)
    assert settled(site) == [(A, "other", 101, None), (A, "new", 100, "changed reference, was old")]
    assert built(site, "SELECT entity, reference FROM places ORDER BY 1") == [(100, "new"), (101, "other")]


def test_copies_that_are_all_new_are_one_entity_of_the_first_publisher(site):
    declare_areas(site)
    site.resource(areas(("b", "Quay", HERE)), B)
    site.resource(areas(("a", "Quay", NEARLY)), A, **LATER)
    site.resource(areas(("c", "Quay", HERE)), C, **LATEST)
    copy = f"copy of {B} b"
    assert settled(site) == [(B, "b", 100, None), (A, "a", 100, copy), (C, "c", 100, copy)]
    assert built(site, "SELECT entity, organisation, reference FROM places") == [(100, B, "b")]


@pytest.mark.parametrize(
    ("known", "new"),
    [
        pytest.param([("a", "Quay", HERE)], [("b", "Mill", HERE)], id="another name"),
        pytest.param([("a", "", HERE)], [("b", "", HERE)], id="no name"),
        pytest.param([("a", "Quay", "")], [("b", "Quay", "")], id="no shape"),
        pytest.param([("a", "Quay", HERE)], [("b", "Quay", square(0.1))], id="too little overlap"),
        pytest.param([("a", "Quay", HERE)], [("b", "Quay", square(0, 0.5))], id="a part"),
        pytest.param([("a", "Quay", HERE)], [("b", "Quay", HERE), ("a", "Mill", THERE)], id="still listed"),
        pytest.param([("a", "Quay", HERE)], [("b", "Quay", HERE), ("c", "Quay", HERE)], id="two equal new"),
        pytest.param([("a", "Quay", HERE)], [("b", "Quay", HERE), ("c", "Quay", NEARLY)], id="two new"),
        pytest.param([("a", "Quay", HERE), ("z", "Quay", HERE)], [("b", "Quay", HERE)], id="two equal known"),
        pytest.param([("a", "Quay", HERE), ("z", "Quay", NEARLY)], [("b", "Quay", HERE)], id="two known"),
        pytest.param([("a", "Quay", HERE)], [("b", "Quay", HERE), ("b", "Quay", THERE)], id="in parts"),
    ],
)
def test_a_doubtful_match_is_not_made(site, known, new):
    declare_areas(site)
    site.resource(areas(*known))
    site.api.assign("places")
    site.resource(areas(*new), **LATER)
    assert {reason for *_, reason in settled(site)} == {None}


def test_a_match_never_joins_two_references_of_a_shared_file(site):
    declare_areas(site)
    site.resource(areas(("a", "Quay", HERE), ("b", "Mill", THERE)), f"{A};{B}")
    site.resource(areas(("a", "Quay", HERE), ("b", "Mill", THERE), ("c", "Park", "")), A)
    site.api.assign("places")
    site.resource(areas(("b", "Quay", HERE)), B, **LATER)
    assert settled(site) == [(B, "b", 103, None)]


def test_a_match_with_two_publishers_entities_is_not_made(site):
    declare_areas(site)
    lookups(site, a=100, b=101)
    for reference, organisation in (("a", A), ("b", B), ("c", C)):
        site.resource(areas((reference, "Quay", HERE)), organisation)
    assert settled(site) == [(C, "c", 102, None)]


@pytest.mark.parametrize(("row", "entity"), [({"status": 410}, 106), ({"status": 301, "entity": 105}, 105)])
def test_a_match_heeds_old_entities(site, row, entity):
    declare_areas(site)
    site.resource(areas(("a", "Quay", HERE)))
    site.api.assign("places")
    site.rules("old-entity", {"old_entity": 100} | row, {"old_entity": 104, "status": 301, "entity": 105})
    site.resource(areas(("b", "Quay", HERE)), B, **LATER)
    assert assigned(site) == [(B, "b", entity)]


@pytest.mark.parametrize(("published", "match", "entity"), [(1, 1, 100), (1, 0, 101), (0, 1, 101)])
def test_a_plan_of_one_resource_is_matched_with_what_is_published(site, tmp_path, published, match, entity):
    declare_areas(site)
    site.resource(areas(("a", "Quay", HERE)))
    site.api.assign("places")
    if published:
        site.api.build()
    site.resource(areas(("b", "Quay", NEARLY)), B, **LATER)
    folder = WorkspaceFolder(site.root, date(2025, 6, 1))
    plan = Plan.of(folder, "places")
    plan, cache = replace(plan, resources=plan.resources[-1:]), folder_at(tmp_path / "scratch")
    with ThreadPoolExecutor() as executor:
        proposed = Assigner(plan, Store(folder), cache, executor, silent, match).propose()
    assert proposed.lookups.select("reference", "entity").rows() == [("b", entity)]


def test_the_preview_gives_the_reason_for_a_match(site):
    declare_areas(site)
    site.resource(areas(("a", "Quay", HERE)))
    site.resource(areas(("b", "Quay", HERE)), B, **LATER)
    assert f"copy of {A} a" in site.run("assign", "places").stderr
    assert not list(site.root.glob("pipeline/**/*.csv"))


def test_no_match_gives_every_reference_a_new_number(site):
    declare_areas(site)
    site.resource(areas(("a", "Quay", HERE)))
    site.resource(areas(("b", "Quay", HERE)), B, **LATER)
    assert site.run("assign", "places", "--no-match", "--yes").returncode == 0
    assert built(site, "SELECT entity FROM places ORDER BY 1") == [(100,), (101,)]


def test_developer_contributions_are_numbered_from_nothing(shared, tmp_path):
    root, others = tmp_path / "real", shutil.ignore_patterns("brownfield-land", "conservation-area")
    shutil.copytree(shared / "planning/workspace", root, ignore=others, copy_function=shutil.copyfile)
    for folder in root.glob("**/"):
        folder.chmod(0o755)
    workspace = headwater.Workspace(root)
    names = [f"developer-agreement{end}" for end in ("", "-contribution", "-transaction")]
    given = {name: workspace.assign(name).lookups["entity"] for name in names}
    written = (root / "pipeline/developer-contributions/lookup.csv").read_bytes()
    for summary in workspace.build(*names):
        assert summary.entities == given[summary.dataset].n_unique() > 1000
        assert not {"unknown entity", "entity number out of range"} & set(summary.issues)
        assert not workspace.assign(summary.dataset).written
    assert (root / "pipeline/developer-contributions/lookup.csv").read_bytes() == written
