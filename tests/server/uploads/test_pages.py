"""The pages for providers, series and files, in a browser."""

from math import cos, radians

import pytest
from playwright.sync_api import expect

from headwater.server.assets import bundled
from tests.providers.supplying import DECLARATION, FAULTY, GOOD, Supplier
from tests.serving import check_page


def choose(page, name, text):
    page.locator("input[type=file]").set_input_files(
        {"name": name, "mimeType": "text/csv", "buffer": text.encode()}
    )


def press(page, name):
    page.locator("main").get_by_role("link", name=name).or_(
        page.get_by_role("button", name=name, exact=True)
    ).first.click()


def test_provider_uploads_a_faulty_file_mends_it_and_finds_its_rows(site, served, browse):
    site.declare(DECLARATION)
    admin = browse(served, "admin")
    admin.goto("/providers")
    check_page(admin, "providers-empty")
    press(admin, "Add a provider")
    for label, text in {
        "Name": "A Council",
        "Description": "Parks.",
        "First name": "Odile",
        "Last name": "Quay",
    }.items():
        admin.get_by_label(label, exact=True).first.fill(text)
    press(admin, "Add the provider")
    expect(admin.get_by_role("alert")).to_contain_text("e-mail address or phone number")
    check_page(admin, "provider-mistakes")
    admin.get_by_label("Phone number").first.fill("020 7946 0000")
    press(admin, "Add the provider")
    press(admin, "Add a series")
    admin.get_by_label("Name", exact=True).fill("Parks and ponds")
    admin.get_by_label("Feeds").select_option("dataset:places")
    admin.get_by_label("A file comes every").fill("1")
    press(admin, "Add the series")
    expect(admin.get_by_role("status")).to_contain_text("with the key PAR")

    page = browse(served, "provider")
    page.goto("/upload")
    choose(page, "parks_2025-01.csv", FAULTY)
    page.get_by_label("Format").select_option("text/csv")
    page.get_by_label("Period").fill("2025-01")
    press(page, "Upload")
    expect(page.get_by_role("alert").first).to_contain_text("3 errors")
    expect(page.get_by_role("row", name="prak")).to_contain_text(
        "2 kind prak Error This is not one of the values allowed"
    )
    check_page(page, "file-held")

    press(page, "Upload the mended file")
    expect(page.get_by_label("Data end")).to_have_value("2025-01-31")
    choose(page, "parks_2025-01.csv", GOOD)
    press(page, "Upload")
    link = page.get_by_role("link", name="See its rows on the map")
    expect(link).to_have_attribute(
        "href", f"/datasets/places/map?resource={site.api.uploads()[0].hash}", timeout=90_000
    )
    check_page(page, "file-processed")
    assert site.rows("SELECT name FROM places ORDER BY 1") == [("Green",), ("Mere",)]
    link.click()
    expect(page.get_by_text("2 entities on the map")).to_be_visible()
    if bundled("map"):
        # The map fits the two with 40 px to spare, and a click finds only what is drawn.
        page.wait_for_selector(".map[data-ready]", timeout=60_000)
        box = (canvas := page.locator(".map canvas")).bounding_box()
        up = box["height"] / 2 - 40
        for name, side in (("Green", -1), ("Mere", 1)):
            x, y = box["width"] / 2 + side * up * cos(radians(52.625)), box["height"] / 2 - side * up
            canvas.click(position={"x": x, "y": y})
            expect(page.locator(".picked").get_by_role("link")).to_have_text(name)
    page.goto("/upload")
    expect(page.get_by_label("Data start")).to_have_value("2025-02-01")
    expect(page.get_by_label("Format")).to_have_value("text/csv")


@pytest.mark.parametrize(("role", "width"), [("provider", 390), ("admin", 1280)])
def test_every_page_is_accessible(site, supplier, served, browse, role, width):
    site.api.change_series(
        supplier.key, naming_convention="places", frequency="1 month", date_column="opened"
    )
    site.api.add_data_map(supplier.key, site.write("columns.csv", "column,field\nTitle,name\n"))
    supplier.add_series("Weekly counts", frequency="1 week", first_data_from="2025-01-01")
    supplier.upload(GOOD, period="2025-04")
    supplier.upload(FAULTY, "<b>may.csv")
    page, own = browse(served, role, width=width), f"/providers/{supplier.id}"
    series = f"/series/{supplier.key}"
    for name, path in {
        "providers": "/providers" if role == "admin" else "/contacts",
        "provider": own,
        "provider-edit": f"{own}/edit",
        "series-list": "/series",
        "series": series,
        "series-edit": f"{series}/edit",
        "choose": "/upload",
        "upload": f"/upload/{supplier.key}",
        "files": "/files",
        "file": "/files/2",
        "ftp": "/ftp",
    }.items():
        assert page.goto(path).status == 200
        check_page(page, name)


def test_forms_without_a_browser(site, supplier, served):
    other, session = Supplier(site, "B"), served.session("provider")
    contact = {
        "contacts.1.first_name": "New",
        "contacts.1.last_name": "Person",
        "contacts.1.email": "n@example.org",
    }
    assert "n@example.org" in session.post(f"/providers/{supplier.id}/edit", data=contact).text
    assert (
        session.post(f"/series/{supplier.key}/edit", data={"name": "Sites", "feeds": ""}).status_code == 403
    )
    assert (
        session.post(f"/series/{supplier.key}/edit", data={"name": "Sites", "frequency": "x"}).status_code
        == 400
    )
    session.post(f"/series/{supplier.key}/edit", data={"name": "Sites"})
    assert (supplier.series().name, supplier.series().dataset) == ("Sites", "places")

    maps = f"/series/{supplier.key}/maps"
    assert "is applied" in session.post(maps, files={"file": ("m.csv", "column,field\nTitle,name\n")}).text
    assert session.post(maps, files={"file": ("m.csv", "column,field\nTitle,nmae\n")}).status_code == 400
    assert "is removed" in session.post(f"{maps}/remove", data={"name": "m.csv"}).text

    upload = f"/upload/{supplier.key}"
    wrong = session.post(upload, files={"file": ("a.csv", GOOD)}, data={"period": "soon", "comment": "Kept"})
    assert (wrong.status_code, "Kept</textarea>" in wrong.text) == (400, True)
    session.post(upload, files={"file": ("a.csv", FAULTY.replace("prak", "=1+1"))})
    assert "2,kind,'=1+1,error" in session.get("/files/1/problems.csv").text
    assert "Needs fixing" not in session.post("/files/1/accept").text
    for path in (
        f"/providers/{other.id}",
        f"/series/{other.key}",
        f"/upload/{other.key}",
        f"/ftp?provider={other.id}",
    ):
        assert session.get(path).status_code == 404
    stranger, analyst = served.session("provider", "local-authority:C"), served.session("analyst")
    for path in ("/upload", "/series", "/series/new", "/files", "/ftp", "/contacts"):
        assert "one step left" in stranger.get(path).text
    for path in ("/", "/providers", f"/series/{supplier.key}", "/files?show=problems", "/files/1"):
        assert analyst.get(path).status_code == 200
