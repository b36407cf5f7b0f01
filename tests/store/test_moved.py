import pytest

import headwater
from headwater import UsageError


def test_the_embedded_catalogue_is_refused_once_a_server_has_taken_over(site, postgresql, monkeypatch):
    site.api.add_ontology("air", {"n": "integer"})
    with monkeypatch.context() as moving:
        moving.setenv("HEADWATER_CATALOGUE", postgresql.database().url)
        site.api.insert("air", [{"n": 1}])
    with pytest.raises(UsageError, match="has moved to") as refusal:
        site.api.insert("air", [{"n": 2}])
    assert "open-sesame" not in str(refusal.value)


def test_a_catalogue_is_refused_to_another_workspace_and_follows_its_own(
    site, postgresql, monkeypatch, tmp_path_factory
):
    monkeypatch.setenv("HEADWATER_CATALOGUE", postgresql.database().url)
    site.api.add_ontology("air", {"n": "integer"})
    site.api.insert("air", [{"n": 1}])
    other = headwater.init(tmp_path_factory.mktemp("other"))
    with pytest.raises(UsageError, match="describes the tables in"):
        other.insert("air", [{"n": 2}])

    moved = headwater.Workspace(site.root.rename(tmp_path_factory.mktemp("moved") / "here"))
    moved.insert("air", [{"n": 3}])
    assert moved.query("select n from air order by n")["n"].to_list() == [1, 3]
    with pytest.raises(UsageError, match="moved"):
        other.query("from air")
