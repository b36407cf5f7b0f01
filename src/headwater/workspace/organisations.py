"""Adding a publisher to organisation.csv."""

import re

from headwater.workspace.folder import WorkspaceFolder

CURIE = re.compile(r"[\w.:/-]+")


def list_organisation(folder: WorkspaceFolder, curie: str, name: str = "") -> bool:
    """Whether it was new."""
    if is_new := all(organisation.curie != curie for organisation in folder.organisations):
        layout = folder.organisation_table.layout()
        entity = max((o.entity or 0 for o in folder.organisations), default=0) + 1
        row = {"organisation": curie, "name": name, "entity": str(entity)}
        cells = {column: cell for column, cell in row.items() if layout is None or column in layout.columns}
        folder.organisation_table.append(list(row), [cells])
    return is_new
