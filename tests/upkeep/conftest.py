import shutil

import pytest

from tests.conftest import Site
from tests.upkeep.stock import everything, stock


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    """Not to be changed. `model.backup` is a backup of it."""
    site = stock(Site(tmp_path_factory.mktemp("model") / "workspace"))
    site.backup = site.root.with_name("backup.zip")
    assert site.api.backup(site.backup).problems == []
    site.everything = everything(site)
    return site


@pytest.fixture
def stocked(model, site):
    shutil.copytree(model.root, site.root, dirs_exist_ok=True)
    return site


@pytest.fixture
def restored(tmp_path):
    """A workspace that is not there yet."""
    site = Site(tmp_path / "restored")
    shutil.rmtree(site.root)
    return site
