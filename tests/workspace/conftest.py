import pytest

import headwater


@pytest.fixture
def places(site):
    """A workspace that builds without a mistake."""
    site.declare("fields:\n  reference: text\n  name: text\n  notes: text\n")
    site.resource("reference,Title\n1,Mill\n")
    return site


@pytest.fixture
def mistake(places):
    """Writes a file that stops a build, and gives the line that is blamed and what is said."""

    def mistake(name, content):
        places.write(name, content)
        with pytest.raises(headwater.ConfigError) as caught:
            places.api.build("places")
        error = caught.value
        assert error.place.file == name
        assert error.remedy
        assert str(error).startswith(f"{name}:{error.place.line or ''}")
        return error.place.line, str(error)

    return mistake
