import pytest
from playwright.sync_api import expect

from headwater.server.assets import bundled
from tests.serving import check_page

islands = pytest.mark.skipif(
    not bundled("map"), reason="the islands have not been built, which needs Node.js"
)


def drawn(page):
    page.wait_for_selector(".map[data-ready]", timeout=60_000)
    return page.locator(".map canvas")


def test_pages_are_accessible(server, browse):
    page = browse(server, "analyst")
    for path in (
        "/datasets",
        "/datasets/places?seats__gte=1&sort=name",
        "/datasets/places/map",
        "/datasets/places/about",
        "/query?sql=from places",
        "/entity/1",
    ):
        assert page.goto(path).ok
        if bundled("map") and page.locator('[data-island="map"]').count():
            drawn(page)
        elif bundled("query") and path.startswith("/query"):
            expect(page.get_by_label("Find a name")).to_be_visible(timeout=30_000)
        page.locator(".values summary").evaluate_all("all => all.forEach((own) => own.click())")
        check_page(page, also=390)
    page.locator("#value-name a").first.click()
    check_page(page, "original", also=390)


def test_empty_workspace_says_what_will_be_here(served):
    for role, said in (("public", "Nothing is public yet"), ("analyst", "Nothing has been published yet")):
        session = served.session(role)
        assert said in session.get("/datasets").text
        assert "no tables" in session.get("/query").text


def test_value_is_traced_to_its_line_without_javascript(server, browse):
    page = browse(server, "analyst", java_script_enabled=False)
    page.goto("/datasets/places")
    expect(page.get_by_role("cell", name="<b>Café</b>")).to_be_visible()
    page.get_by_label("Field", exact=True).select_option("seats")
    page.get_by_label("Value").fill("4")
    page.get_by_role("button", name="Search").click()
    assert page.url.endswith("/datasets/places?seats=4")
    page.get_by_role("link", name="1", exact=True).click()
    (name := page.locator("#value-name")).get_by_text("Why").click()
    expect(name.get_by_role("listitem").last).to_contain_text("Old Mill (older entry-date)")
    name.get_by_role("link").last.click()
    expect(page.locator("#line")).to_contain_text("Old Mill")
    expect(page.locator("mark")).to_have_text("Old Mill")


def test_query_is_a_plain_form(server, browse):
    page = browse(server, java_script_enabled=False)
    page.goto("/query")
    for sql, said in (("select nme from places", '"name"'), ("select name from places", "Barn")):
        page.get_by_label("SQL query").fill(sql)
        page.get_by_role("button", name="Run").click()
        expect(page.locator("#result")).to_contain_text(said)


@islands
def test_map_of_one_file_leads_to_the_entity(server, browse, mixed):
    page = browse(server, "provider", "local-authority:B")
    page.goto(f"/datasets/secret-sites/map?resource={mixed.own[0]}#12/51/1")
    expect(page.get_by_text("2 entities on the map")).to_be_visible()
    drawn(page).click()
    page.get_by_role("link", name="secret too").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("secret too")
    drawn(page)


@islands
def test_inline_features_are_reached_by_keyboard(server, browse):
    page = browse(server)
    page.goto("/query?sql=select entity, name, point, 2 as series from places where entity = 3")
    page.get_by_role("button", name="Map").click()
    drawn(page).press("Enter")
    expect(page.get_by_role("link", name="<b>Café</b>")).to_have_attribute("href", "/entity/3")
    check_page(page, "picked")


@islands
@pytest.mark.parametrize("base_map", ["/missing/style.json", "/missing/{z}/{x}/{y}.png"])
def test_data_is_drawn_when_the_base_map_fails(server, browse, base_map):
    page = browse(server)
    meta = f'<head><meta name="base-map" content="{server.url}{base_map}" data-attribution="© Maps">'
    shown = server.client().get("/datasets/depots/map").text.replace("<head>", meta)
    page.route("**/based", lambda route: route.fulfill(body=shown, content_type="text/html"))
    page.goto("/based#9/55/-2")
    drawn(page).click()
    expect(page.locator(".picked")).to_contain_text("North")


@islands
def test_query_tool_completes_runs_maps_and_charts(server, browse):
    page = browse(server)
    page.goto("/query")
    page.get_by_role("complementary").get_by_text("depots").click()
    page.get_by_role("button", name="Select its rows").click()
    page.keyboard.press("Control+Enter")
    expect(page.get_by_role("cell", name="North")).to_be_visible()
    page.get_by_role("button", name="Map").click()
    drawn(page)
    page.get_by_role("button", name="Chart").click()
    expect(page.locator(".bars dt")).to_have_text(["North", "South"])
    check_page(page, "chart")

    page.get_by_role("textbox", name="SQL query").fill("from places select ")
    page.keyboard.type("sea")
    page.get_by_role("option", name="seats").click()
    page.get_by_role("button", name="Run").click()
    expect(page.locator(".bars dd")).to_have_text(["4"])
    page.go_back()
    expect(page.get_by_role("textbox", name="SQL query")).to_contain_text("depots")


@islands
def test_sparql_is_completed_and_mapped(server, browse):
    page = browse(server, "analyst")
    page.goto("/query?sparql=")
    page.get_by_role("link", name="Places with their shapes").click()
    page.get_by_role("button", name="Map").click()
    drawn(page)
    expect(page.get_by_text("Properties")).to_be_visible(timeout=30_000)
    page.get_by_role("textbox", name="SPARQL query").fill("")
    page.keyboard.type("gsp:as")
    expect(page.get_by_role("option", name="gsp:asWKT")).to_be_visible()
