"""What happens on the wire: retries, limits, redirects, TLS and manners."""

import gzip
import json
import shutil
import ssl
import subprocess
import threading
import time
import zlib
from email.utils import formatdate

import pytest

from tests.collect.publishers import CSV


def test_a_passing_fault_is_tried_again_and_a_lasting_one_is_not(places, web):
    assert places.stored(places.one(web.at("/a", (500, b""), (502, b""), CSV))) == CSV
    assert places.one(web.url + "/gone").status == "404"
    assert [asked.path for asked in web.asked].count("/gone") == 1


def test_the_pauses_grow(places, web):
    assert places.one(web.at("/a", (503, b"")), {"retry_backoff_seconds": 0.1}).status == "503"
    first, second, third = (asked.time for asked in web.asked)
    assert second - first >= 0.075
    assert third - second >= 0.15


@pytest.mark.parametrize("wait", [lambda: "1", lambda: formatdate(time.time() + 2, usegmt=True)])
def test_retry_after_holds_back_that_host_alone(places, publishers, wait):
    busy, other = publishers(), publishers("127.0.0.2")
    places.endpoint(busy.at("/a", lambda _: (429, b"", {"Retry-After": wait()}), CSV))
    places.endpoint(busy.at("/slow", lambda _: time.sleep(0.3) or CSV))
    places.endpoint(busy.at("/b", CSV))
    places.endpoint(other.at("/c", lambda _: time.sleep(0.3) or (302, b"", {"Location": "/d"})))
    other.at("/d", CSV)
    assert {result.outcome for result in places.run()} == {"new"}
    refused = next(asked.time for asked in busy.asked if asked.path == "/a")
    assert all(asked.time - refused >= 1 for asked in busy.asked[2:])
    assert other.asked[-1].time - refused < 0.9


def test_a_wait_beyond_the_ceiling_fails_at_once(places, web):
    result = places.one(web.at("/a", (503, b"", {"Retry-After": 86400})))
    assert (result.status, len(web.asked)) == ("503", 1)
    assert "wait of 86400 s" in result.cause


def test_hosts_are_asked_together_and_each_by_few(places, publishers):
    together, busy, peaks = threading.Barrier(10, timeout=10), [], []

    def answer(request):
        busy.append(request.server)
        peaks.append(busy.count(request.server))
        together.wait()
        busy.remove(request.server)
        return CSV

    for server in (publishers(f"127.0.0.{host}") for host in range(1, 6)):
        for number in range(6):
            places.endpoint(server.at(f"/{number}", answer), {"retries": 0})
    assert [result.outcome for result in places.run()] == ["new"] * 30
    assert max(peaks) == 2


def test_redirects_to_one_host_share_its_limit(places, publishers):
    busy, peaks = [], []

    def answer(_):
        busy.append(1)
        peaks.append(len(busy))
        time.sleep(0.1)
        busy.pop()
        return CSV

    target = publishers().at("/data", answer)
    for host in range(2, 12):
        places.endpoint(publishers(f"127.0.0.{host}").at("/a", (302, b"", {"Location": target})))
    assert {result.outcome for result in places.run()} == {"new"}
    assert max(peaks) <= 4


def hang_up(body, headers):
    def answer(request):
        request.close_connection = True
        return 200, body, headers

    return answer


@pytest.mark.parametrize(
    "answer",
    [
        hang_up(CSV, {"Content-Length": 1000}),
        hang_up(b"5\r\nrefer\r\n", {"Content-Length": None, "Transfer-Encoding": "chunked"}),
        hang_up(gzip.compress(CSV * 50)[:-12], {"Content-Encoding": "gzip"}),
        hang_up(b'{"features": [{"id": 1', {"Content-Length": None}),
        hang_up(b"<kml><Document><Placemark><name>", {"Content-Length": None}),
    ],
)
def test_a_cut_off_body_is_a_failure(places, web, answer):
    assert places.one(web.at("/a", answer)).status == "the reply was cut off"
    assert places.files() == []


@pytest.mark.parametrize(
    ("coding", "pack"),
    [
        ("gzip", gzip.compress),
        ("gzip", lambda body: gzip.compress(body[:9]) + gzip.compress(body[9:])),
        ("deflate", zlib.compress),
        ("deflate", lambda body: zlib.compress(body, wbits=-15)),
        ("UTF-8", bytes),
    ],
)
def test_a_content_coding_is_undone(places, web, coding, pack):
    body = CSV * 200_000
    assert places.stored(places.one(web.at("/a", (200, pack(body), {"Content-Encoding": coding})))) == body


@pytest.mark.parametrize(
    "answer",
    [b"a" * 200_000, (200, gzip.compress(b"a" * 20_000_000), {"Content-Encoding": "gzip"})],
    ids=type,
)
def test_the_size_limit_counts_unpacked_bytes(places, web, answer):
    assert "limit of 100,000 bytes" in places.one(web.at("/a", answer), {"max_bytes": 100_000}).status
    left = (path for path in places.site.root.rglob("*") if path.suffix != ".sqlite3")
    assert not [path for path in left if path.stat().st_size > 50_000]


def test_a_silent_server_and_a_dripping_one_time_out(places, web):
    def drip(request):
        request.reply(200, b"", {"Content-Length": 10_000})
        for _ in range(200):
            request.wfile.write(b"a")
            time.sleep(0.05)

    places.endpoint(web.at("/silent", lambda _: time.sleep(2)), {"timeout": 0.1, "retries": 0})
    places.endpoint(web.at("/drip", drip), {"max_seconds": 0.3})
    for result in places.run():
        assert result.status.startswith("timed out")
        assert result.seconds < 1.5


def test_redirects_never_lead_to_a_file_or_go_round(places, web):
    private = places.site.write("private.csv", CSV).as_uri()
    places.endpoint(web.at("/file", (302, b"", {"Location": private})))
    places.endpoint(web.at("/loop", (302, b"", {"Location": "/loop"})))
    places.endpoint(web.at("/hub", json.dumps({"status": "Completed", "resultUrl": private}).encode()))
    to_file, loop, hub = places.run()
    assert "not an HTTP or HTTPS URL" in to_file.status
    assert "not an HTTP or HTTPS URL" in hub.status
    assert "redirects more than" in loop.status
    assert places.files() == []


def test_a_cookie_set_on_the_way_is_sent_back(places, web):
    web.at("/file", lambda request: CSV if request.headers["cookie"] == "guest=1" else (403, b""))
    assert places.one(web.at("/share", (302, b"", {"Location": "/file", "Set-Cookie": "guest=1"}))).resource


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl to make a certificate")
def test_tls_is_verified(places, publishers, tmp_path, monkeypatch):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=test -addext"
    command = [*make.split(), "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    subprocess.run(command, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    places.endpoint(publishers(tls=tls).at("/a", CSV))
    places.endpoint(publishers("127.0.0.2", tls).at("/a", CSV))
    assert all("TLS certificate is not trusted" in result.status for result in places.run())
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    assert [result.outcome for result in places.run()] == ["new", "failed"]


def test_a_proxy_is_taken_from_the_environment(places, publishers, monkeypatch):
    proxy, origin = publishers(), publishers("127.0.0.2")
    proxy.at("/a", CSV)
    monkeypatch.setenv("http_proxy", proxy.url)
    monkeypatch.setenv("no_proxy", "")
    assert places.stored(places.one(origin.url + "/a")) == CSV
    assert origin.asked == []


PENDING = b'{"message": "Download file is being generated.", "status": "Pending"}'


def test_a_pending_hub_download_is_waited_for(places, web):
    done = json.dumps({"status": "Completed", "resultUrl": web.at("/file", CSV)}).encode()
    places.endpoint(web.at("/api/download/v1/items/a/csv", (202, PENDING), PENDING, CSV))
    places.endpoint(web.at("/api/download/v1/items/b/csv", (202, PENDING), done))
    assert [places.stored(result) for result in places.run()] == [CSV, CSV]
    assert places.files() == [CSV]


def test_a_download_that_stays_pending_is_never_stored(places, web):
    assert "still pending" in places.one(web.at("/a", (202, PENDING)), {"max_pending_seconds": 0.1}).status
    assert places.files() == []
