import pytest

from headwater import UsageError


def test_the_embedded_catalogue_is_refused_once_a_server_has_taken_over(site, postgresql, monkeypatch):
    site.api.add_ontology("air", {"n": "integer"})
    with monkeypatch.context() as moving:
        moving.setenv("HEADWATER_CATALOGUE", postgresql.database().url)
        site.api.insert("air", [{"n": 1}])
    with pytest.raises(UsageError, match="has moved to") as refusal:
        site.api.insert("air", [{"n": 2}])
    assert "open-sesame" not in str(refusal.value)
