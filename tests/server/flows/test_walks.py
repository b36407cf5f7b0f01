"""From an empty workspace, with no step outside the browser."""

import re

from playwright.sync_api import expect

from tests.serving import check_page

PATIENT = {"timeout": 60_000}


def allow(browse, served, what, value):
    page = browse(served, "admin")
    page.goto("/allowed")
    page.get_by_label(what.capitalize(), exact=True).fill(str(value))
    page.get_by_role("button", name=f"Allow {what}").click()
    page.wait_for_load_state()


def test_an_analyst_draws_the_bike_flow_and_queries_its_rows(served, browse, open_editor, feed):
    allow(browse, served, "host", feed)
    editor = open_editor(served, "/ontologies/new")
    page = editor.page
    page.get_by_label("Name", exact=True).fill("bikesStreamsets")
    for number, field in enumerate(["city", "id", "bike_stands", "available_bikes"], 1):
        page.get_by_label(f"Field {number}", exact=True).fill(field)
        page.get_by_label(f"Type of field {number}", exact=True).select_option(
            "integer" if number > 1 else "string"
        )
    page.get_by_role("button", name="Create ontology").click()
    page.goto("/devices/new")
    page.get_by_label("Name", exact=True).fill("poller")
    page.get_by_label("Write bikesStreamsets").check()
    page.get_by_role("button", name="Create device").click()

    page.get_by_role("link", name="My flows").click()
    check_page(page, "no-flows")
    page.get_by_role("link", name="Draw your first flow").click()
    page.get_by_label("Name").fill("seville")
    page.get_by_role("button", name="Create flow").click()
    editor.settle()
    check_page(page, "empty-editor")

    editor.add("HTTP poll")
    expect(editor.stage("http")).to_contain_text("url is missing")
    editor.fill("URL", feed)
    editor.fill("Every", "1")
    editor.add("Selector")
    editor.fill("Lane 1", "seville")
    editor.fill("Condition 1", "contract_name = 'seville'")
    expect(editor.dock).to_contain_text("→ seville")
    check_page(page, "selector")
    editor.add("Trash")
    editor.add("Keep fields")
    for field in ("contract_name", "number", "bike_stands", "available_bikes"):
        editor.settings.get_by_role("button", name=field, exact=True).click()
    editor.settle()
    check_page(page, "keep")
    editor.add("Rename fields")
    editor.fill("Field 1", "contract_name")
    editor.fill("New name 1", "city")
    editor.press("Add field")
    editor.fill("Field 2", "number")
    editor.fill("New name 2", "id")
    expect(editor.dock.get_by_role("columnheader", name="contract_name → city")).to_be_visible()
    check_page(page, "rename")
    editor.add("Ontology")
    editor.fill("Ontology", "bikesStreamsets")
    editor.fill("Device", "poller")
    expect(page.locator(".has-mistake")).to_have_count(0)

    editor.press("Save and run")
    expect(page.get_by_text("Live counts")).to_be_visible(**PATIENT)
    expect(editor.stage("ontology")).to_contain_text(re.compile(r"\d{3} written"), **PATIENT)
    for lane in ("select.seville to keep", "select.others to trash"):
        expect(editor.lane(lane)).to_have_attribute("aria-label", re.compile(r"\d{3} rows"))
    before = editor.stage("trash").inner_text()
    expect(editor.stage("trash")).not_to_have_text(before, use_inner_text=True, **PATIENT)
    check_page(page, "running")
    editor.press("Stop")
    expect(page.get_by_text("Stopped")).to_be_visible(**PATIENT)

    page.get_by_role("link", name="See the rejected rows").click()
    expect(page.get_by_role("region", name="Commonest reasons")).to_contain_text("available_bikes")
    check_page(page, "rejected")
    page.get_by_role("link", name="Runs").click()
    check_page(page, "runs")
    page.get_by_role("link", name="Query").click()
    page.locator(".cm-content").fill(
        "select city, count(distinct id) as stations from bikesStreamsets group by city"
    )
    page.get_by_role("button", name="Run").click()
    expect(page.get_by_role("row", name="seville 59")).to_be_visible(**PATIENT)


def test_one_change_to_the_addressbase_fragment_reaches_every_lane(served, browse, open_editor, supply):
    allow(browse, served, "folder", supply)
    editor = open_editor(served, "/flows")
    page = editor.page
    page.get_by_role("link", name="addressbase").click()
    editor.dock.get_by_label("supply").fill(str(supply))
    editor.press("Preview")
    editor.select("records")
    check_page(page, "addressbase")
    editor.dock.get_by_role("row", name="→ blpu").first.get_by_role("button", name="Follow").click()
    steps = ["supply", "records", "blpu-columns", "blpu/changes", "blpu/types", "blpu/table"]
    expect(editor.dock.get_by_role("heading")).to_have_text(steps)
    raw = editor.dock.locator("pre").inner_text()
    assert raw.startswith("21,")
    assert raw in (supply / "SP0040.csv").read_text().splitlines()
    expect(page.locator(".react-flow__node.on-way")).to_have_count(4)
    expect(editor.lane("records.blpu to blpu-columns")).to_have_class(re.compile("on-way"))
    check_page(page, "record")

    editor.select("blpu")
    editor.press("Open the fragment")
    expect(page.get_by_role("heading", name="Used by 12 stages")).to_be_visible()
    check_page(page, "fragment")
    editor.select("types")
    editor.add("Compute")
    editor.fill("Field 1", "tile")
    editor.fill("Formula 1", "left(_file, 6)")
    expect(editor.dock.get_by_role("cell", name="SP0040").first).to_be_visible()
    check_page(page, "fragment-changed")
    editor.press("Save")
    editor.press("← Back to addressbase")

    page.wait_for_url("**/flows/addressbase?*")
    editor.press("Show all")
    # The invented supply has no successors.
    lanes = ["header", "street", "street-descriptor", "blpu", "cross-reference", "lpi", "delivery-point"]
    for lane in (*lanes, "metadata", "organisation", "classification", "trailer"):
        editor.select(lane)
        editor.press(f"{lane}/table")
        rows = editor.dock.get_by_role("region", name=f"Rows of {lane}/table")
        expect(rows.get_by_role("columnheader", name="tile text")).to_be_attached()

    editor.press("Run")
    expect(page.get_by_text("Done")).to_be_visible(**PATIENT)
    expect(editor.stage("blpu")).to_contain_text("120 written")
    assert served.site.rows("select tile, count(*) from lpi group by 1 order by 1")[0] == ("SP0040", 40)
