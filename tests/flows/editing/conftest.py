import pytest

from headwater.flows.editing.drawing import Draft
from headwater.flows.editing.versions import FlowFile


@pytest.fixture
def draft(site):
    folder, store = site.api._open()

    def drafted(text, kind="flows", name="test", **others):
        return Draft(folder, FlowFile(site.root, store, kind, name), text, **others)

    return drafted
