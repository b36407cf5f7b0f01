import pytest

from headwater import read_file
from tests.read.samples import PLACES, encoded


@pytest.fixture
def read(tmp_path):
    """Reads content from a file whose name says nothing of its format."""

    def read(content, **convert):
        (path := tmp_path / "download").write_bytes(encoded(content))
        return read_file(path, **convert)

    return read


@pytest.fixture
def lines(read):
    """As `read`, giving the header and then each row as a list."""

    def lines(content, **convert):
        frame = read(content, **convert)
        return [frame.columns, *map(list, frame.rows())]

    return lines


@pytest.fixture
def places(site):
    site.declare(PLACES)
    return site
