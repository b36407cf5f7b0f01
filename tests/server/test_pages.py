"""The frame and the account pages, in a browser."""

import json

from fastapi import APIRouter
from playwright.sync_api import expect

from headwater.server import assets
from headwater.server.charts import plot
from headwater.server.subject import Subject, allow
from headwater.server.visit import Visiting
from tests.serving import PASSWORD, check_page


def press(page, name):
    page.get_by_role("button", name=name).click()


def test_from_the_first_link_to_a_provider_who_is_signed_in(site, served, browse):
    site.declare("reference: id\nfields: {id: text}\n")
    page = browse(served, width=360)

    def go(name):
        press(page, "Menu")
        link = page.locator("#menu a", has_text=name)
        if link.is_hidden():
            page.locator("#menu details", has_text=name).locator("summary").click()
            check_page(page, "menu")
        link.click()

    page.goto(served.server.setup_url)
    page.get_by_label("User name").fill("ann")
    page.get_by_label("Password", exact=True).fill(PASSWORD)
    page.get_by_label("Type it again").fill("something else")
    press(page, "Make the admin")
    expect(page.get_by_role("alert")).to_be_focused()
    check_page(page, also=1280)
    page.get_by_label("Password", exact=True).fill(PASSWORD)
    page.get_by_label("Type it again").fill(PASSWORD)
    press(page, "Make the admin")
    check_page(page, also=1280)

    site.resource("id\n1\n")
    site.api.build()
    go("Public access")
    press(page, "Make public places")
    check_page(page, also=1280)
    press(page, "Yes, make public")
    expect(page.get_by_role("status")).to_have_text("places is now public.")

    go("Connections")
    page.get_by_role("link", name="Add a connection").click()
    check_page(page, also=1280)
    page.get_by_label("Name", exact=True).fill("archive")
    page.get_by_label("URL", exact=True).fill(f"sqlite:///{site.write('archive.sqlite3', '').name}")
    press(page, "Add the connection")
    press(page, "Test archive")
    expect(page.get_by_role("status")).to_contain_text("archive works")
    check_page(page, also=1280)

    go("Users")
    check_page(page, also=1280)
    page.get_by_role("link", name="Add a user").click()
    page.get_by_label("User name").fill("pat")
    page.get_by_role("radio", name="Provider").check()
    page.get_by_label("Organisation", exact=True).select_option(label="B Council")
    check_page(page, also=1280)
    press(page, "Add the user")
    check_page(page, "user", also=1280)

    page.goto(page.locator(".copyable pre").inner_text())
    page.get_by_label("Password", exact=True).fill(PASSWORD)
    page.get_by_label("Type it again").fill(PASSWORD)
    press(page, "Set the password")
    expect(page.get_by_role("heading", level=1)).to_have_text("B Council")
    check_page(page, "home-provider", also=1280)
    go("My account")
    page.get_by_label("What it is for").fill("Nightly upload")
    press(page, "Make a token")
    check_page(page, also=1280)
    for path in ("/reference", "/users"):
        page.goto(path)
        check_page(page, "error" if path == "/users" else None, also=1280)


def test_by_keyboard_and_without_javascript(served, browse):
    page = browse(served, java_script_enabled=False)
    assert page.goto("/users?from=link").status == 401
    for key in ("Tab", "Enter", "Tab"):
        page.keyboard.press(key)
    page.keyboard.type(f"{served.user('admin')}\t")
    page.get_by_label("Password").fill(PASSWORD)
    page.keyboard.press("Enter")
    expect(page).to_have_url("/users?from=link")
    press(page, "Sign out")
    expect(page.get_by_role("status")).to_have_text("You have signed out.")


SAMPLER = """
{% extends "base.html" %}{% block title %}Sampler{% endblock %}{% block content %}
{{ ui.header("Sampler", "Every macro.", [("Home", "/")]) }}
{{ ui.tabs([("Rows", "/sampler", 1200), ("Map", "/map")]) }}
<div class="stats">
{% for tone in ("", "good", "warn", "bad") %}{{ ui.stat("Rows", 1200, "/", tone) }}{% endfor %}
</div>
{% set days = [("Mon", 3), ("Tue", 17), ("Wed", 11)] %}
<div class="columns">
{% for kind in ("bars", "line") %}
{% call ui.card() %}{{ ui.chart(kind, days, kind) }}{% endcall %}
{% endfor %}
</div>
{{ ui.search("Search the rows") }}
{{ ui.table("Rows", ["Name", "Count"], [("<i>Oak</i>", 12345), (ui.badge("Late"), none)], ["Count"]) }}
{{ ui.pagination(2, 10, 55) }}
{{ ui.facts([("Loaded", ui.time("2020-02-01T10:00:00+00:00")), ("Absent", none)]) }}
{% for tone in ("good", "info", "warn", "bad") %}{{ ui.notice("A notice.", tone) }}{% endfor %}
{{ ui.island("absent-map") }}
{% endblock %}
"""


def test_the_macros(serve, browse):
    router = APIRouter()

    @router.get("/sampler")
    @allow("public")
    def sampler(visit: Visiting):
        return visit.page(visit.request.app.state.pages._templates.from_string(SAMPLER))

    page = browse(serve(subjects=[Subject(pages=[router])]))
    page.goto("/sampler?q=oak&page=2")
    check_page(page, also=320)
    for text in ("<i>Oak</i>", "12,345", "11 to 20 of 55", "1 Feb 2020", "The absent map is not installed"):
        expect(page.get_by_text(text)).to_be_visible()
    expect(page.get_by_role("link", name="Next")).to_have_attribute("href", "/sampler?q=oak&page=3")


def test_an_island_is_found_by_its_name_with_the_styles_that_it_imports(tmp_path, monkeypatch):
    monkeypatch.setattr(assets, "STATIC", tmp_path)
    assert assets.bundled("map") is None
    chunks = {
        "src/map.ts": {
            "name": "map",
            "isEntry": True,
            "file": "map.js",
            "css": ["map.css"],
            "imports": ["_b"],
        },
        "_b": {"name": "map", "file": "b.js", "css": ["b.css"], "imports": ["src/map.ts"]},
    }
    (tmp_path / "bundle/.vite").mkdir(parents=True)
    (tmp_path / "bundle/.vite/manifest.json").write_text(json.dumps(chunks))
    assert assets.bundled("map") == (
        "/static/bundle/map.js",
        ["/static/bundle/b.css", "/static/bundle/map.css"],
    )


def test_a_chart_has_a_round_top():
    drawn = plot([("a", 30), ("b", None)])
    assert (drawn.top, [(mark.x, mark.y) for mark in drawn.marks]) == (40, [(25, 25), (75, 100)])
    assert plot([]).top == plot([("a", 0)]).top == 1
