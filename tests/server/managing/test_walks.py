"""The data managers' pages, in a browser."""

import re

from playwright.sync_api import expect

from tests.server.managing.conftest import tables
from tests.serving import check_page

FIRST = "Tree ID,Name,Height,Planted,Longitude,Latitude\nT1,Old oak,21.5,1990-03-01,-1.51,52.41\n"
SECOND = (
    "Tree Ref,Title,Metres,Planted,Longitude,Latitude\n"
    "N1,Market lime,14,2001-11-20,-1.52,52.40\n"
    "N2,Church yew,9.5,last spring,-1.53,52.42\n"
)


def press(page, name):
    page.get_by_role("button", name=name).or_(page.get_by_role("link", name=name)).first.click()


def arrive(page, heading):
    expect(page.get_by_role("heading", name=heading).first).to_be_visible()
    page.wait_for_load_state()


def test_an_endpoint_is_added_to_an_empty_workspace_and_a_value_is_traced_to_its_line(
    site, served, browse, web
):
    (site.root / "organisation.csv").unlink()
    admin = browse(served, "admin")
    admin.goto("/allowed")
    admin.locator("[name=host]").fill(web.url)
    admin.locator("[name=host]").press("Enter")
    expect(admin.get_by_text("Analysts may now use")).to_be_visible()

    page = browse(served, "analyst")
    page.goto("/endpoints")
    press(page, "Add an endpoint")
    check_page(page, "add-first")
    press(page, "Declare a dataset")
    check_page(page, "declare-blank")
    sample = {"name": "street trees.csv", "mimeType": "text/csv", "buffer": FIRST.encode()}
    page.get_by_label("Or a file").set_input_files(sample)
    press(page, "Propose the fields")
    expect(page.get_by_label("Type of planted")).to_have_value("date")
    expect(page.get_by_label("tree-id is the reference")).to_be_checked()
    check_page(page, "declare")
    press(page, "Declare the dataset")

    press(page, "Add an organisation")
    page.get_by_label("Name").fill("Northtown Council")
    check_page(page)
    press(page, "Add the organisation")
    page.get_by_label("Address").fill(web.at("/trees.csv", SECOND.encode()))
    check_page(page)
    before = tables(site)
    press(page, "Preview")

    expect(page.get_by_label("Tree Ref")).to_have_value("tree-id")
    expect(page.get_by_label("Title", exact=True)).to_have_value("name")
    page.get_by_label("Metres").select_option("height")
    press(page, "Accept and add")
    expect(page.get_by_text("The preview now has your mappings")).to_be_visible()
    expect(page.get_by_role("region", name="Proposed entities")).to_contain_text("N2")
    expect(page.get_by_text("last spring", exact=True)).to_be_visible()
    check_page(page, "preview")
    assert tables(site) == before
    press(page, "Accept and add")

    expect(page.get_by_text("street-trees has 2 entities")).to_be_visible()
    page.get_by_role("row", name="Church yew").get_by_role("link").first.click()
    height = page.locator("#value-height")
    expect(height).to_contain_text("9.5")
    expect(height).to_contain_text("Northtown Council")
    height.locator("summary").click()
    expect(height).to_contain_text("column=Metres")
    height.get_by_role("link", name=re.compile("^line 3 of")).first.click()
    expect(page.get_by_role("row", name="Church yew")).to_contain_text("last spring")
    assert len(web.asked) == 1


def test_a_rule_is_edited_and_its_diff_is_seen_before_it_is_published(places, served, browse):
    page = browse(served, "analyst", width=390)
    page.goto("/rules/places/patch.csv")
    press(page, "Add a row")
    page.get_by_label("field", exact=True).fill("height")
    page.get_by_label("pattern").fill("([0-9]+ m")
    page.get_by_label("value").fill(r"\1")
    press(page, "Save to the draft")
    expect(page.get_by_role("alert")).to_contain_text("is not valid")
    check_page(page)
    page.get_by_label("pattern").fill("([0-9]+) m")
    press(page, "Save to the draft")
    check_page(page)
    press(page, "Review and publish")
    expect(page.get_by_role("region", name="Changes").locator("ins")).to_have_text("12")
    check_page(page)
    assert places.rows("select height from places where id = '1'") == [(None,)]
    page.get_by_role("button", name="Publish").click()
    expect(page.get_by_text("The draft is published")).to_be_visible()
    check_page(page)
    assert places.rows("select height from places where id = '1'") == [(12,)]


def test_a_match_is_kept_apart_and_then_merged_as_a_duplicate(places, served, browse):
    copy = places.write("data/b.csv", "id,name,lon,lat\nX,Ash,-1.6,52.2\nY,Elm,-1.9,52.9\n")
    places.api.add(copy, "places", "local-authority:B", assign=False)
    page = browse(served, "analyst")
    page.goto("/review")
    check_page(page)
    press(page, "Proposed entities")
    page.get_by_label("No, give it its own").check(timeout=60_000)
    check_page(page, "matches")
    press(page, "Save these decisions")
    expect(page.get_by_role("checkbox", name="Y")).to_be_checked()
    check_page(page, "new-entities")
    assert places.rows("select entity, id from places where name = 'Ash' order by 1") == [(2, "2"), (4, "X")]

    press(page, "Duplicates")
    arrive(page, "Pair 1 of 1")
    check_page(page)
    press(page, "Merge, and keep 2")
    expect(page.get_by_text("No duplicates were found")).to_be_visible()
    assert (places.root / "pipeline/places/old-entity.csv").read_text().splitlines()[1].startswith("4,301,2,")


def test_health_and_reports_are_accessible_and_a_report_stands_alone(places, served, browse):
    page = browse(served, "analyst", width=390)
    page.goto("/endpoints")
    check_page(page)
    press(page, "A Council")
    check_page(page, "endpoint")
    page.goto("/quality")
    check_page(page)
    press(page, "A Council")
    check_page(page)
    with page.expect_download() as download:
        press(page, "Download the report")
    page.goto("about:blank")
    page.set_content(download.value.path().read_text())
    expect(page.locator(".fault", has_text="12 m")).to_contain_text("Line 2")
    check_page(page, "report-file")
