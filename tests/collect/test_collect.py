"""A run: what it fetches, and what it writes down."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
from hashlib import sha256

import pytest

from headwater.model.errors import ConfigError
from tests.collect.publishers import CSV

OTHER = CSV + b"2,Elm\n"


def dates(places):
    return [(row["start-date"], row["end-date"]) for row in places.table("resource")]


def test_the_tables_keep_digital_lands_formats(places, web):
    endpoint = places.endpoint(web.at("/a", (200, CSV, {"Content-Type": "text/csv"})))
    name = sha256(CSV).hexdigest()
    assert [result.outcome for result in places.run() + places.run("2025-06-02")] == ["new", "unchanged"]
    header, first, _ = (places.folder / "log.csv").read_text().splitlines()
    assert header == "bytes,content-type,elapsed,endpoint,resource,status,entry-date,start-date,end-date"
    assert first.startswith("21,text/csv,")
    assert first.endswith(f",{endpoint},{name},200,2025-06-01T00:00:00,,")
    assert (places.folder / "resource.csv").read_text() == (
        "resource,bytes,organisations,datasets,endpoints,start-date,end-date\n"
        f"{name},21,local-authority:A,places,{endpoint},2025-06-01,\n"
    )


def test_a_resource_ends_on_the_day_it_was_last_seen_and_may_come_back(places, web):
    places.endpoint(web.at("/a", CSV, CSV, OTHER, CSV))
    for day in ("01", "02", "05"):
        places.run(f"2025-06-{day}")
    assert dates(places) == [("2025-06-01", "2025-06-02"), ("2025-06-05", "")]
    places.run("2025-06-06")
    assert dates(places) == [("2025-06-01", ""), ("2025-06-05", "2025-06-05")]


def test_one_resource_from_two_endpoints_belongs_to_both_datasets(places, web):
    """digital-land/digital-land-python#568"""
    places.endpoint(web.at("/a", CSV, OTHER), sources=[{"pipelines": "direction"}])
    places.endpoint(web.at("/b", CSV, CSV, (404, b""), OTHER), sources=[{"pipelines": "direction-area"}])
    places.run()
    assert [row["datasets"] for row in places.table("resource")] == ["direction;direction-area"]
    for day in ("02", "03"):
        places.run(f"2025-06-{day}")
        assert dates(places)[0] == ("2025-06-01", "")
    places.run("2025-06-04")
    assert dates(places)[0] == ("2025-06-01", "2025-06-02")


def test_dates_of_endpoints_and_sources(places, web):
    places.endpoint(web.at("/early", CSV), start_date="2025-06-02")
    places.endpoint(web.at("/ending", OTHER), start_date="2025-06-01", end_date="2025-06-02")
    places.endpoint(web.at("/ended-source", CSV), sources=[{"end_date": "2025-01-01"}])
    places.endpoint(web.at("/early-source", CSV), sources=[{"start_date": "2026-01-01"}])
    handed_over = [{"end_date": "2025-01-01"}, {"organisation": "local-authority:B"}]
    places.endpoint(web.at("/handed-over", b"a\n1\n"), sources=handed_over)
    places.endpoint("")
    assert [result.url.removeprefix(web.url) for result in places.run()] == ["/ending", "/handed-over"]
    assert places.table("resource")[1]["organisations"] == "local-authority:B"
    assert [result.url.removeprefix(web.url) for result in places.run("2025-06-02")] == [
        "/early",
        "/handed-over",
    ]
    assert dates(places)[0] == ("2025-06-01", "2025-06-01")


@pytest.mark.parametrize(
    ("answer", "status"),
    [
        ((404, b"gone"), "404"),
        ((500, b"oops"), "500"),
        ((304, b""), "304"),
        ((204, b""), "the reply is empty"),
        (b" \r\n", "the reply is empty"),
        ((206, OTHER), "only a part"),
        (b"<!DOCTYPE html><html><title>Sign in</title></html>", "HTML page titled 'Sign in'"),
        (
            b'<?xml version="1.0"?><ows:ExceptionReport><a>No layer</a></ows:ExceptionReport>',
            "report: No layer",
        ),
        (b'{"error": {"code": 499, "message": "Token Required", "details": []}}', "authentication"),
        (b'{"error": {"code": 400, "message": "Bad"}}', "the reply is an error"),
        (b'{"status": "Failed"}', "the reply is an error"),
    ],
)
def test_a_failure_is_logged_and_the_last_good_data_stays(places, web, answer, status):
    places.one(web.at("/a", CSV, answer))
    before = (places.folder / "resource.csv").read_bytes()
    assert places.run("2025-06-02")[0].outcome == "failed"
    logged = places.table("log")[-1]
    assert status in logged["status"]
    assert not logged["resource"]
    assert (places.folder / "resource.csv").read_bytes() == before
    assert places.files() == [CSV]


@pytest.mark.parametrize(
    "body",
    [
        b'{"type": "FeatureCollection", "features": []}',
        b'{"error": null, "rows": []}',
        b'{"status": "pending", "error": "x", "rows": [{"a": 1}]}',
        b"<title>,<body>\n1,2\n",
        "a,b\n1,2\n".encode("utf-16"),
    ],
)
def test_data_that_looks_like_a_failure_is_kept(places, web, body):
    assert places.stored(places.one(web.at("/a", (200, body, {"Content-Type": "text/html"})))) == body


def test_the_first_page_of_a_layer_is_not_kept(places, web):
    url = web.at("/proxy/query", b'{"features": [{"attributes": {}}], "exceededTransferLimit": true}')
    assert "first page" in places.one(url).status


def test_dead_endpoints_stop_nothing(places, web):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for url in (f"http://127.0.0.1:{closed.getsockname()[1]}/", "http://[", "nonsense", "file:gone.csv"):
            places.endpoint(url)
        places.endpoint(web.at("/odd", CSV), plugin="arcgs")
        places.endpoint(web.at("/a", CSV))
        done = places.site.run("collect")
    assert (done.returncode, done.stdout) == (0, "")
    for said in (
        "no connection",
        "the file is missing",
        "Did you mean 'arcgis'?",
        "1 new, 0 unchanged, 5 failed",
    ):
        assert said in done.stderr


def test_files_are_found_from_the_workspace(places):
    path = places.site.write("incoming/a b.csv", CSV)
    for url in ("file:incoming/a%20b.csv", path.as_uri()):
        places.endpoint(url)
    assert [places.stored(result) for result in places.run()] == [CSV] * 2


def test_a_file_name_that_two_publishers_used_is_left_alone(places):
    places.site.declare("fields:\n  reference: text\n  name: text\n")
    for content, code in [(CSV, "A"), (OTHER, "B")]:
        places.site.api.add(places.site.write("new.csv", content), "places", f"local-authority:{code}")
    assert places.run() == []
    assert [row["organisations"] for row in places.table("resource")] == [
        "local-authority:A",
        "local-authority:B",
    ]


def tagged(request):
    return (304, b"") if request.headers["if-none-match"] == '"1"' else (200, CSV, {"ETag": '"1"'})


def test_304_logs_the_previous_resource(places, web):
    first = places.one(web.at("/a", tagged))
    places.run()
    places.run()
    assert [(row["status"], row["resource"]) for row in places.table("log")[1:]] == [
        ("304", first.resource)
    ] * 2


@pytest.mark.parametrize("lost", ["collection/places/resource", ".headwater/cache"])
def test_validators_are_sent_only_while_the_resource_is_held(places, web, lost):
    places.one(web.at("/a", tagged))
    shutil.rmtree(places.site.root / lost)
    assert [(result.status, result.outcome) for result in places.run()] == [("200", "unchanged")]
    assert places.files() == [CSV]


def test_a_date_is_sent_only_to_the_address_that_gave_it(places, web):
    def dated(body):
        modified = {"Last-Modified": "Mon, 01 Jan 2024 00:00:00 GMT"}
        return lambda request: (304, b"") if request.headers["if-modified-since"] else (200, body, modified)

    old, new = (
        (302, b"", {"Location": web.at(path, dated(body))}) for path, body in [("/1", CSV), ("/2", OTHER)]
    )
    places.one(web.at("/latest", old, old, new))
    assert places.run()[0].status == "304"
    assert places.stored(places.run()[0]) == OTHER


def test_mistakes_in_configuration(places, web):
    places.endpoint(web.at("/a", CSV))
    done = places.site.run("collect", "plaices")
    assert (done.returncode, "Did you mean 'places'?" in done.stderr) == (2, True)
    places.site.write("collection/places/endpoint.csv", "endpoint,endpoint-url,parameters\na,file:a,{oops\n")
    with pytest.raises(ConfigError, match=r"endpoint\.csv:2: parameters is not a JSON object"):
        places.run()


def test_ctrl_c_keeps_what_was_collected(places, web):
    hanging, over = threading.Barrier(3, timeout=20), threading.Event()

    def hang(_):
        hanging.wait()
        over.wait(20)

    for path, answer in [("/a", CSV), ("/b", hang), ("/c", hang)]:
        places.endpoint(web.at(path, answer))
    command = [sys.executable, "-m", "headwater", "-C", places.site.root, "collect"]
    heed = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731 - a background job ignores it
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, preexec_fn=heed) as process:
        hanging.wait()
        over.wait(0.2)
        process.send_signal(signal.SIGINT)
        said = process.communicate(timeout=5)[1]
    over.set()
    assert (process.returncode, "Traceback" in said) == (1, False)
    assert [row["resource"] for row in places.table("log")] == [sha256(CSV).hexdigest()]
    assert len(places.table("resource")) == 1


PLUGIN = """
class Pages:
    def recognises(self, url):
        return url.endswith("/pages")

    def collect(self, endpoint, session, target):
        pages = range(endpoint.parameters["pages"])
        target.write_bytes(b"".join(session.request(f"{endpoint.url}?{n}").path.read_bytes() for n in pages))
        return "text/csv"

plugin = Pages()
"""


def test_a_third_party_plugin(places, web, tmp_path, monkeypatch):
    (tmp_path / "pages.py").write_text(PLUGIN)
    (info := tmp_path / "pages-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: pages\nVersion: 1\n")
    (info / "entry_points.txt").write_text(
        "[headwater.plugins]\nbroken = absent:plugin\npages = pages:plugin\n"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    places.endpoint(web.at("/pages", tagged), {"pages": 2})
    places.endpoint(web.at("/unset/pages", CSV))
    places.endpoint(web.at("/plain/pages", CSV), plugin="http")
    places.endpoint(web.at("/a", CSV), plugin="broken")
    places.site.run("collect")
    paged, unset, plain, broken = map(
        json.loads, places.site.run("collect", "--format", "json").stdout.splitlines()
    )
    assert (paged["plugin"], paged["resource"]) == ("pages", sha256(CSV * 2).hexdigest())
    assert not any("if-none-match" in asked.headers for asked in web.asked)
    assert unset["cause"] == "KeyError: 'pages'"
    assert (plain["plugin"], plain["outcome"]) == ("", "unchanged")
    assert "cannot be loaded" in broken["cause"]
