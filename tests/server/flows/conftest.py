from datetime import date

import pytest

from headwater.access.policy import allow_folder
from headwater.api.demo.feed import serving_feed
from headwater.api.demo.supply import Gazetteer
from headwater.server.assets import bundled

METERS = """\
# Kept by the water team.
description: Sorts meter readings.

stages:
  # A share that the loggers write to.
  inbox:
    type: files
    path: in
  types:
    type: convert
    fields: {litres: integer}  # never a fraction
  size:
    type: select
    lanes:
      leak: litres > 100
    default: usual
  readings:
    type: table
    from: usual
  bin:
    type: trash
    from: leak
"""


class Editor:
    """Drives the flow editor as a person would, by names and roles."""

    def __init__(self, page):
        self.page = page
        self.settings = page.get_by_role("region", name="Settings")
        self.dock = page.get_by_role("tabpanel")

    def stage(self, name):
        return self.page.locator(f'.react-flow__node[data-id="{name}"]')

    def lane(self, name):
        return self.page.locator(f'.react-flow__edge[data-id="{name}"]')

    def press(self, button):
        self.page.get_by_role("button", name=button, exact=True).click()
        self.settle()

    def add(self, title):
        self.page.get_by_role("region", name="Palette").get_by_role("button", name=title, exact=True).click()
        self.settle()

    def fill(self, label, text):
        self.settings.get_by_label(label, exact=True).fill(text)
        self.settle()

    def select(self, name):
        self.stage(name).click()
        self.settle()

    def settle(self):
        self.page.wait_for_selector('.editor[data-editing="false"] .dock[aria-busy="false"]')


@pytest.fixture
def open_editor(browse):
    if not bundled("editor"):
        pytest.skip("the editor is not built, for want of Node.js")

    def opened(served, path, role="analyst", **options):
        page = browse(served, role, **options)
        page.goto(path)
        return Editor(page)

    return opened


@pytest.fixture
def meters(site, served):
    site.write("flows/meters.yaml", METERS)
    site.write("in/day.csv", 'meter,litres\nA,012\n\n"B\nnorth",500\nC,lots\n')
    allow_folder(served.server.store, site.root, "in")
    return site.root / "flows/meters.yaml"


@pytest.fixture
def feed():
    with serving_feed() as url:
        yield url


@pytest.fixture
def supply(tmp_path):
    (folder := tmp_path / "supply").mkdir()
    Gazetteer().write_tiles(folder, date(2025, 1, 6))
    return folder
