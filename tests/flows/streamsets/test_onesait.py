import pytest

from headwater.flows.streamsets.onesait import DESTINATION
from tests.ontologies.samples import stations

SETTINGS = {
    "stageDConfig.protocol": "http",
    "stageDConfig.host": "127.0.0.1",
    "stageDConfig.token": "0123456789abcdef0123",
    "stageDConfig.device": "dock",
    "stageDConfig.ontology": "stations",
    "ontologyProcessInstance": "CUSTOMNAME",
    "customRootNode": "station",
    "bulk": 2,
    "thread": 2,
}


def imported(exports, **settings):
    records = [{"city": "Lyon", "id": number} for number in range(5)]
    stage = exports.stage("Target", SETTINGS | settings, gives=[]) | {"stageName": DESTINATION}
    return exports.imported(exports.raw(records), stage)


@pytest.mark.parametrize("parameters", [{}, {"broker": ""}])
def test_it_writes_to_the_broker_or_else_to_the_workspace(site, exports, served, monkeypatch, parameters):
    monkeypatch.setenv("MOVED_TOKEN", stations(site))
    assert imported(exports, **{"stageDConfig.port": served.server.settings.port}).untranslated == []
    assert SETTINGS["stageDConfig.token"] not in exports.text
    site.api.run("moved", parameters, once=True)
    assert site.rows("select count(distinct id), count(*) from stations") == [(5, 5)]
    assert bool(site.api.devices()[0].tokens[0].joined_at) == (not parameters)


def test_a_time_series_is_left(exports):
    [left] = imported(exports, timeseriesOntology=True).untranslated
    assert "time series" in left.text


def test_a_real_export(site, shared):
    site.api.import_streamsets(shared / "flows/streamsets/onesait_log_processor.json", name="logs")
    text = (site.root / "flows/logs.yaml").read_text()
    assert [text.count(line) for line in ("type: ontology", "token-env: LOGS_TOKEN\n", "url: ${broker}")] == [
        2
    ] * 3
