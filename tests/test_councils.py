"""Real council files, held against digital-land's own answers."""

import shutil
import subprocess
import sys

import pytest

import headwater


@pytest.fixture
def workspace(shared, tmp_path):
    shutil.copytree(shared / "planning/workspace", tmp_path / "workspace", copy_function=shutil.copyfile)
    for folder in (tmp_path / "workspace").glob("**/"):
        folder.chmod(0o755)
    return headwater.Workspace(tmp_path / "workspace")


@pytest.mark.parametrize(("dataset", "unreadable"), [("brownfield-land", 4), ("conservation-area", 2)])
def test_the_export_agrees_with_digital_land(shared, workspace, tmp_path, dataset, unreadable):
    [summary] = workspace.build(dataset)
    assert len(summary.unreadable) == unreadable
    exported = workspace.export(dataset, tmp_path / f"{dataset}.sqlite3")
    command = [sys.executable, shared / "tools/compare.py", shared / "planning/expected" / dataset, exported]
    compared = subprocess.run(command, capture_output=True, text=True)
    assert compared.returncode == 0, compared.stdout + compared.stderr


def test_a_collection_with_no_lookups_can_be_numbered(workspace):
    dataset = "developer-agreement"
    assert workspace.build(dataset)[0].entities == 0
    lookups = workspace.assign(dataset).lookups
    [summary] = workspace.build(dataset)
    assert summary.entities == lookups.height > 1000
    assert "unknown entity" not in summary.issues
    assert workspace.assign(dataset).lookups.is_empty()
