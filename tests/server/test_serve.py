import re
import signal
import ssl
from contextlib import asynccontextmanager, contextmanager
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from headwater import ConfigError, HeadwaterError, UsageError
from headwater.server.subject import Subject
from tests.serving import PASSWORD, csrf_of


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_the_command_serves_logs_no_secret_and_stops_cleanly(site, serve, number):
    served = serve("--log-requests", process=True)
    client = served.client(follow_redirects=True)
    assert served.url.startswith("http://127.0.0.1:")
    assert client.get("/health").json() == {"status": "ok"}
    secret = re.search(r"/setup\?token=(\S+)", served.log)[1]
    form = {"token": secret, "name": "ann", "password": PASSWORD, "again": PASSWORD}
    form["csrf"] = csrf_of(client.get("/setup", params={"token": secret}))
    assert "You are the admin" in client.post("/setup", data=form).text
    # This loads Polars, which has its own ideas about Ctrl-C.
    site.write("headwater.toml", '[connections.file]\nurl = "sqlite:///file.sqlite3"\n')
    assert client.post("/api/connections/file/test", auth=("ann", PASSWORD)).status_code == 422

    second = site.run("serve", "--port", "0")
    assert (second.returncode, "already running" in second.stderr) == (1, True)
    served.process.send_signal(number)
    assert served.process.wait(60) == 0
    assert "GET /setup 200" in served.log
    assert (served.log.count(secret), PASSWORD in served.log, "Traceback" in served.log) == (1, False, False)


def test_services_start_in_order_and_stop_in_reverse_even_if_one_fails(serve):
    events = []

    @contextmanager
    def plain(server):
        events.append("plain")
        try:
            yield 7
        finally:
            events.append("plain ended")

    @asynccontextmanager
    async def awaited(server):
        events.append(server.service(int))
        yield
        events.append(server.stopping.is_set())

    def failing(server):
        raise HeadwaterError("No port.")

    serve(subjects=[Subject(services=[plain, awaited])]).stop()
    with pytest.raises(HeadwaterError, match="No port"):
        serve(subjects=[Subject(services=[plain, failing])])
    assert events == ["plain", 7, True, "plain ended", "plain", "plain ended"]


def test_a_taken_port_is_explained(served, tmp_path):
    from tests.conftest import Site

    refused = Site(tmp_path / "other").run("serve", "--port", served.server.settings.port, "--no-ftp")
    assert (refused.returncode, "Try another --port" in refused.stderr) == (1, True)


@pytest.mark.parametrize(
    "line",
    [
        'url = "https://data.example/path"',
        "ftp-port = 70000",
        'ftp-passive-ports = "9-1"',
        'tls-certificate = "absent.pem"',
        'base-map = "https://a.example; script-src *"',
        "colour = 1",
    ],
)
def test_a_wrong_setting_is_named_with_its_line(site, serve, line):
    site.write("headwater.toml", f"[server]\n{line}\n")
    with pytest.raises(ConfigError, match=r"headwater\.toml:2"):
        serve()


def test_behind_a_proxy(site, serve):
    site.write("headwater.toml", '[server]\nurl = "https://data.example/"\ntitle = "County data"\n')
    served = serve()
    page = served.client(headers={"Host": "data.example"}).get("/sign-in")
    assert "County data" in page.text
    assert re.match("__Host-.*; Secure", page.headers["set-cookie"])
    assert "strict-transport-security" in page.headers
    assert served.server.setup_url.startswith("https://data.example/setup?")

    def guess(address):
        return served.client(auth=("ann", "guess")).get("/", headers={"X-Forwarded-For": address}).status_code

    assert [guess("192.0.2.1") for _ in range(6)] + [guess("192.0.2.2")] == [401] * 5 + [429, 401]


def test_without_a_proxy_its_header_is_not_believed(served):
    client = served.client(auth=("ann", "guess"))
    answers = [client.get("/", headers={"X-Forwarded-For": f"192.0.2.{n}"}) for n in range(6)]
    assert (answers[-1].status_code, int(answers[-1].headers["retry-after"]) > 0) == (429, True)


def test_the_public_have_a_rate_for_each_address(site, serve):
    site.write("headwater.toml", '[server]\nrequests-a-minute = 2\nurl = "http://localhost"')
    served = serve()
    public, analyst = served.client(), served.client("analyst")
    answers = [public.get("/health") for _ in range(3)]
    assert [answer.status_code for answer in answers] == [200, 200, 429]
    assert 0 < int(answers[-1].headers["retry-after"]) <= 60
    assert analyst.get("/health").status_code == 200
    assert public.get("/health", headers={"X-Forwarded-For": "192.0.2.1"}).status_code == 200


def test_tls(site, serve):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=test")
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    path = site.write("certificate.pem", certificate.public_bytes(pem))
    site.write(
        "key.pem", key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
    with pytest.raises(UsageError, match="its own key"):
        serve(tls_certificate="certificate.pem")
    served = serve(tls_certificate="certificate.pem", tls_key="key.pem")
    page = served.client(verify=ssl.create_default_context(cafile=path)).get("/sign-in")
    assert (page.url.scheme, "Secure" in page.headers["set-cookie"]) == ("https", True)
