"""The docs keep up with the product."""

import re
from pathlib import Path
from typing import get_args

import msgspec
import pytest

from headwater.cli.app import app
from headwater.flows.kinds import KINDS, kind
from headwater.model.dataset import Datatype
from headwater.model.profile import Profile
from headwater.model.rules import Format
from headwater.workspace.declaration import Declaration, FieldDeclaration
from headwater.workspace.folder import WorkspaceSettings

ROOT = Path(__file__).parents[1]


def page(name):
    return (ROOT / "docs" / name).read_text(encoding="utf-8")


def example(name, language):
    return re.search(rf"```{language}\n(.*?)```", page(name), re.DOTALL)[1]


def settings_of(*models):
    return [field.encode_name for model in models for field in msgspec.structs.fields(model)]


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("commands.md", [f"headwater {command}" for command in app.commands]),
        ("datasets.md", [*get_args(Datatype), *settings_of(Declaration, FieldDeclaration)]),
        ("stages.md", [*KINDS, *settings_of(*map(kind, KINDS.keys() - {"ontology"}))]),
        ("formats.md", get_args(Format)),
        ("workspace.md", settings_of(WorkspaceSettings, Profile)),
    ],
)
def test_everything_is_documented(name, words):
    assert [word for word in words if not re.search(rf"`\[*{word}\b", page(name))] == []


def test_links_lead_somewhere():
    for path in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for link in re.findall(r"\]\((?!http)([^)#]+)", path.read_text(encoding="utf-8")):
            assert (path.parent / link).exists(), f"{path.name}: {link}"


def test_the_python_example_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec(example("python.md", "python"), {})
    assert "won Oak Quercus robur" in capsys.readouterr().out


def test_the_example_dataset_reads_a_german_file(site):
    site.declare(example("datasets.md", "yaml"))
    text = "ID;Baumart;Height;Planted;Rechtswert;Hochwert\n1;eiche;12,5;01.02.1990;500000;5700000\n"
    [entry] = site.check(text).entries.to_dicts()
    assert (entry["species"], entry["height"], entry["planted"]) == ("Eiche", "12.5", "1990-02-01")
    longitude, latitude = map(float, re.findall(r"[\d.]+", entry["point"]))
    assert (longitude, latitude) == pytest.approx((9, 51.4512), abs=1e-4)


def test_help_lists_every_command(site):
    assert sorted(re.findall(r"^  ([a-z]+)  ", site.run("--help").stdout, re.MULTILINE)) == sorted(
        app.commands
    )


def test_the_flow_examples_run(site, tmp_path, monkeypatch, capsys):
    site.write("flows/meters.yaml", example("flows.md", "yaml"))
    site.write("incoming/a.csv", "Meter;Day;Litres\nA;01/02/2025;12,5\nB;01/02/2025;2000\n")
    site.api.run("meters")
    assert site.rows("select meter, month(day), litres from readings") == [("A", 2, 12.5), ("B", 2, 2000)]
    assert (site.root / "out/leaks.csv").read_text() == "meter,day,litres\nB,2025-02-01,2000\n"
    monkeypatch.chdir(tmp_path)
    exec(example("flows.md", "python"), {})
    assert capsys.readouterr().out == "1 1 [('A', 120)]\n"
