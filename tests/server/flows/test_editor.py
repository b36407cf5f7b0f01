import json
import re

from playwright.sync_api import expect

from headwater.server import assets
from tests.flows.streamsets.conftest import Exports
from tests.server.flows.conftest import METERS
from tests.serving import check_page


def test_dragging_connecting_and_undoing(served, open_editor, meters):
    editor = open_editor(served, "/flows/meters", width=1600)
    page, canvas = editor.page, editor.page.get_by_role("application")
    page.get_by_role("button", name="Deduplicate").drag_to(editor.lane("inbox to types"), force=True)
    expect(editor.lane("deduplicate to types")).to_be_attached()
    page.get_by_role("button", name="Flatten").drag_to(canvas, target_position={"x": 400, "y": 340})
    expect(editor.stage("flatten")).to_contain_text("No rows reach")
    editor.stage("size").locator('[data-handleid="lane leak"]').drag_to(
        editor.stage("flatten").locator(".target")
    )
    expect(editor.lane("size.leak to flatten")).to_be_attached()
    editor.stage("flatten").locator(".source").drag_to(editor.stage("types"), steps=3)
    expect(page.get_by_role("alert")).to_contain_text("circle")
    editor.press("Dismiss")

    before = editor.stage("flatten").bounding_box()
    editor.stage("flatten").drag_to(canvas, target_position={"x": 200, "y": 80}, steps=5)
    editor.press("Save")
    page.reload()
    assert editor.stage("flatten").bounding_box()["y"] < before["y"] - 100
    assert "  flatten:\n    type: flatten\n    from: size.leak\n" in meters.read_text()

    saved = meters.read_text()
    editor.press("Tidy up")
    for name in ("flatten", "deduplicate"):
        editor.select(name)
        page.keyboard.press("Delete")
        expect(editor.stage(name)).to_have_count(0)
    editor.press("Save")
    assert meters.read_text() == METERS
    for button in ("Undo", "Undo", "Undo", "Redo", "Undo", "Save"):
        editor.press(button)
    assert meters.read_text() == saved


def test_the_same_by_keyboard(served, open_editor, meters):
    editor = open_editor(served, "/flows/meters")
    keyboard = editor.page.keyboard

    def keys(*names):
        for name in names:
            keyboard.press(name)
            editor.settle()

    editor.press("Hide the panels")
    expect(editor.settings).to_be_hidden()
    editor.stage("types").focus()
    keys("Enter", "/", *"dedu", "Enter", "Escape", "Enter")
    keys("Control+a", *"once", "Enter")
    expect(editor.lane("once to size")).to_be_attached()
    keys("Escape", "ArrowDown", "ArrowDown")
    editor.lane("size.leak to bin").focus()
    keys("Enter", "Delete")
    editor.stage("bin").focus()
    keys("Enter")
    editor.settings.get_by_label("Lane to connect").focus()
    keys("o", "Tab", "Enter", "Control+s")
    text = meters.read_text()
    assert "# never a fraction\n  once:\n    type: deduplicate\n  size:" in text
    assert "type: trash\n    from: once\n" in text
    heights = {name: int(y) for name, y in re.findall(r"(\w+): \[\d+, (\d+)\]", text)}
    assert heights["once"] > heights["types"]


def test_someone_elses_edit_is_shown_before_it_can_be_replaced(served, open_editor, meters):
    editor = open_editor(served, "/flows/meters")
    editor.fill("Description", "Mine")
    meters.write_text(METERS + "# theirs\n")
    # Unsaved changes outlast the page, and still know what they were made to.
    editor.page.on("dialog", lambda dialog: dialog.accept())
    editor.page.reload()
    expect(editor.settings.get_by_label("Description")).to_have_value("Mine")
    editor.press("Save")
    expect(editor.page.get_by_role("dialog").locator("del")).to_contain_text(["# theirs"])
    check_page(editor.page, "conflict")
    assert meters.read_text().endswith("# theirs\n")
    editor.press("Merge both")
    editor.press("Save")
    assert meters.read_text() == METERS.replace("Sorts meter readings.", "Mine") + "# theirs\n"

    editor.fill("Description", "Ours")
    meters.write_text(METERS)
    editor.press("Save")
    expect(editor.page.get_by_role("button", name="Take theirs")).to_be_enabled()
    expect(editor.page.get_by_role("button", name="Merge both")).to_have_count(0)
    editor.press("Save mine over theirs")
    assert meters.read_text() == METERS.replace("Sorts meter readings.", "Ours") + "# theirs\n"

    editor.page.get_by_role("link", name="Versions").click()
    check_page(editor.page, "versions")
    editor.page.get_by_role("button", name="Restore version 1").click()
    expect(editor.page.get_by_text("Version 1 is restored.")).to_be_visible()
    assert meters.read_text() == METERS + "# theirs\n"


def test_the_yaml_and_the_forms_are_one_text(served, open_editor, meters):
    editor = open_editor(served, "/flows/meters")
    editor.select("inbox")
    editor.press("YAML")
    text = editor.page.get_by_role("textbox", name="YAML")
    editor.settings.get_by_label("Watch", exact=True).check()
    expect(text).to_contain_text("watch: true")
    text.press("Control+End")
    editor.page.keyboard.type("oops: [")
    editor.page.get_by_role("tab", name="Mistakes").click()
    expect(editor.dock).to_contain_text("not valid YAML")
    check_page(editor.page, "yaml-view")
    editor.press("Undo")
    expect(text).not_to_contain_text("oops")
    editor.press("Save")
    assert meters.read_text() == METERS.replace("path: in\n", "path: in\n    watch: true\n")


def test_rejected_rows_are_replayed_once_the_flow_is_mended(site, served, open_editor, meters):
    editor = open_editor(served, "/flows/meters")
    editor.select("types")
    expect(editor.dock.get_by_role("cell", name="012 → 12")).to_be_visible()
    expect(editor.dock.get_by_role("row", name="Rejected")).to_contain_text('litres is "lots"')
    check_page(editor.page, "convert")
    editor.press("Run")
    expect(editor.page.get_by_text("Done")).to_be_visible(timeout=60_000)
    editor.settings.get_by_text("More settings", exact=True).click()
    editor.fill("Null words", "lots")
    editor.press("Replay them")
    expect(editor.page.get_by_role("link", name="See the rejected rows")).to_have_count(0, timeout=60_000)
    expect(editor.page.get_by_text("Done")).to_be_visible(timeout=60_000)
    assert site.rows("from readings order by meter") == [("A", 12), ("C", None)]


def test_a_parameters_default_is_changed_and_its_description_stays(served, open_editor, meters):
    meters.write_text(METERS + "parameters:\n  most: {default: 1, description: Litres}\n")
    editor = open_editor(served, "/flows/meters")
    editor.fill("Default 1", "2")
    editor.press("Save")
    assert meters.read_text().endswith("most: {default: 2, description: Litres}\n")


def test_an_imported_stage_is_replaced(site, served, open_editor):
    exports = Exports(site)
    script = exports.stage("GroovyDProcessor", name="script")
    script["uiInfo"]["xPos"] = 300
    pipeline = exports.pipeline(exports.raw([{"n": 1}]), script, exports.sink())
    pipeline["stages"][2]["uiInfo"]["xPos"] = 540
    editor = open_editor(served, "/new/import", "admin")
    editor.page.get_by_label("Export").set_input_files(
        site.write("old.json", json.dumps({"pipelineConfig": pipeline}))
    )
    editor.page.get_by_role("button", name="Import").click()
    check_page(editor.page, "imported")
    editor.page.get_by_role("link", name="Open in the editor").click()
    editor.select("script")
    check_page(editor.page, "untranslated")
    editor.settings.get_by_label("Type").select_option("compute")
    editor.fill("Field 1", "twice")
    editor.fill("Formula 1", "n * 2")
    expect(editor.dock.get_by_role("cell", name="2", exact=True)).to_be_visible()
    expect(editor.page.locator(".has-mistake")).to_have_count(0)


def test_a_flows_own_fragment_opens_in_place(site, served, open_editor, meters):
    inner = "fragments:\n  tidy:\n    stages:\n      few: {type: keep, fields: [litres]}\n"
    meters.write_text(METERS.replace("  size:", "  slim: {type: fragment, use: tidy}\n  size:") + inner)
    editor = open_editor(served, "/flows/meters")
    editor.stage("slim").dblclick()
    expect(editor.page.get_by_role("heading", name="Used by 1 stage")).to_be_visible()
    editor.select("few")
    editor.press("meter")
    expect(editor.dock.get_by_role("columnheader", name="meter text")).to_be_visible()
    editor.press("← Back to meters")
    editor.press("Save")
    assert meters.read_text().endswith("fields: [litres, meter]}\n")


def test_every_page_is_accessible(site, served, open_editor, meters):
    site.api.run("meters")
    editor = open_editor(served, "/flows/meters?stage=types")
    expect(editor.dock).to_contain_text("Follow line 2")
    check_page(editor.page, also=390)
    pages = ["/flows", "/fragments", "/new/flow", "/new/import"]
    for path in (*pages, *(f"/flows/meters/{own}" for own in ("runs", "rejected", "versions", "yaml"))):
        editor.page.goto(path)
        check_page(editor.page, also=390)


def test_without_node_the_page_says_so_and_the_text_can_be_edited(served, meters, monkeypatch, tmp_path):
    for path in assets.STATIC.glob("*.*"):
        (tmp_path / path.name).symlink_to(path)
    monkeypatch.setattr(assets, "STATIC", tmp_path)
    session = served.session("analyst")
    page = session.get("/flows/meters").text
    assert "Node.js" in page
    assert "# never a fraction" in session.get(re.search(r'href="(\S+/yaml)"', page)[1]).text
