"""The FTP drop, with ftplib and curl."""

import ftplib
import io
import shutil
import socket
import ssl
import struct
import subprocess
from contextlib import ExitStack, closing, suppress

import pytest

from headwater.access.credentials import Credentials
from tests.providers.supplying import GOOD, Supplier, eventually
from tests.serving import PASSWORD


@pytest.fixture
def connect():
    with ExitStack() as stack:

        def connected(served, *, tls=False, secret=PASSWORD, role="provider"):
            if tls:
                pem = served.session("provider").get("/ftp/certificate.pem").text
                ftp = ftplib.FTP_TLS(context=ssl.create_default_context(cadata=pem), timeout=30)
            else:
                ftp = ftplib.FTP(timeout=30)
            stack.enter_context(closing(ftp))
            ftp.connect("127.0.0.1", int(served.addresses["FTP"].rpartition(":")[2]))
            ftp.login(served.user(role), secret)
            if tls:
                ftp.prot_p()
            return ftp

        yield connected


def put(ftp, name, text):
    ftp.storbinary(f"STOR {name}", io.BytesIO(text.encode()))


def names(supplier):
    return sorted(path.name for path in supplier.folder.iterdir() if path.name != "receipt.csv")


def statuses(supplier):
    return {name: row["status"] for name, row in supplier.receipt().items()}


@pytest.mark.parametrize("tls", [False, True])
def test_files_and_manifest_become_rows_and_a_receipt(site, supplier, served, connect, tls):
    ftp, content = connect(served, tls=tls), GOOD.replace("\n", "\r\n")
    ftp.storlines("STOR a.csv.part", io.BytesIO(content.encode()))
    assert ftp.rename("a.csv.part", "a.csv")
    put(ftp, "manifest.csv", f"file,series,size\na.csv,{supplier.key},{len(content)}\n")
    ftp.close()
    eventually(lambda: statuses(supplier), {"a.csv": "processed"})
    assert site.rows("SELECT count(*) FROM places") == [(2,)]
    ftp, lines = connect(served, tls=tls), []
    assert sorted(ftp.nlst()) == ["manifest.csv", "receipt.csv"]
    ftp.retrlines("RETR receipt.csv", lines.append)
    assert lines[1].startswith("a.csv,processed,")


def test_a_receipt_is_never_from_before_the_last_file(site, supplier, served, connect):
    ftp, key = connect(served), supplier.add_series("Spare", format="csv")

    def first_receipt():
        lines = []

        def fetched():
            with suppress(ftplib.error_perm):
                ftp.retrlines("RETR receipt.csv", lines.append)
            return bool(lines)

        eventually(fetched, True)
        return [line.split(",")[:2] for line in lines[1:]]

    put(ftp, "manifest.csv", f"file,series\na.csv,{key}\n")
    assert first_receipt() == [["a.csv", "not received"]]
    put(ftp, "a.csv", GOOD)
    # As a sweep does that a web upload has set off meanwhile.
    site.api.process_uploads()
    assert first_receipt() in ([["a.csv", "checking"]], [["a.csv", "kept"]])


@pytest.mark.parametrize("tls", [False, True])
@pytest.mark.parametrize("ending", ["killed", "control first", "reset", "aborted"])
def test_half_sent_file_is_not_taken_and_can_be_resumed(site, supplier, served, connect, ending, tls):
    key, ftp = supplier.add_series("Spare", format="csv"), connect(served, tls=tls)
    put(ftp, "manifest.csv", f"file,series\na.csv,{key}\n")
    data = ftp.transfercmd("STOR a.csv")
    data.sendall(GOOD[:60].encode())
    eventually(lambda: "Data connection open" in ftp.sendcmd("STAT"), True)
    if ending == "aborted":
        ftp.putcmd("ABOR")
        eventually(lambda: "a.csv.half-sent.part" in names(supplier), True)
    if ending == "reset":
        data.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    for connection in (
        (ftp, data) if ending == "control first" else (data, ftp) if ending == "killed" else (data,)
    ):
        connection.close()
    eventually(lambda: statuses(supplier), {"a.csv": "half sent"})
    assert site.api.uploads() == []

    ftp = connect(served, tls=tls)
    ftp.voidcmd("TYPE I")
    sent = ftp.size("a.csv")
    ftp.storbinary("STOR a.csv", io.BytesIO(GOOD[sent:].encode()), rest=sent)
    assert names(supplier) == ["a.csv", "manifest.csv"]
    assert (supplier.folder / "a.csv").read_text() == GOOD


def test_provider_is_confined_to_its_folder(site, supplier, served, connect):
    other = Supplier(site, "B")
    other.drop("theirs.csv", GOOD)
    ftp = connect(served)
    ftp.cwd("..")
    put(ftp, "../../mine.csv", GOOD)
    assert ftp.nlst() == ["mine.csv"]
    for command in (
        f"RETR ../{other.id}/theirs.csv",
        f"RETR {other.folder}/theirs.csv",
        "RETR ../../catalogue.sqlite3",
        "STOR receipt.csv",
        "STOR " + "x" * 250,
        "STOR a\0b",
        "MKD set-aside",
        "SITE CHMOD 777 mine.csv",
    ):
        with pytest.raises(ftplib.error_perm):
            ftp.sendcmd(command)
    assert names(supplier) == ["mine.csv"]


def test_only_providers_sign_in_and_a_revoked_token_stops_at_once(supplier, served, connect):
    for wrong in ({"secret": "wrong"}, {"role": "admin"}):
        with pytest.raises(ftplib.error_perm, match="530"):
            connect(served, **wrong)
    credentials = Credentials(served.catalogue)
    token = credentials.add_token(served.user("provider"))
    put(ftp := connect(served, secret=token.token), "a.csv", GOOD)
    credentials.revoke("provider", token.id)
    with pytest.raises(ftplib.error_perm):
        put(ftp, "b.csv", GOOD)


def test_tls_is_required_once_the_server_has_a_public_name(supplier, serve):
    from headwater.server.uploads.ftp import Drop

    served = serve(url="https://data.example.org")
    drop = served.server.service(Drop)
    context = ssl.create_default_context(cadata=drop.pem.decode())
    with closing(ftplib.FTP_TLS(context=context, timeout=30)) as ftp:
        ftp.connect("127.0.0.1", drop.port)
        with pytest.raises(ftplib.error_perm, match="TLS required"):
            ftp.login(served.user("provider"), PASSWORD, secure=False)
        ftp.login("provider", PASSWORD)
        with pytest.raises(ftplib.error_perm, match="TLS required"):
            put(ftp, "a.csv", GOOD)
        ftp.prot_p()
        put(ftp, "a.csv", GOOD)


@pytest.mark.skipif(not shutil.which("curl"), reason="curl is not installed")
def test_curl(site, supplier, served):
    site.write("out/certificate.pem", served.session("provider").get("/ftp/certificate.pem").text)
    site.write("out/manifest.xml", f'<manifest><file name="a.csv" series="{supplier.key}"/></manifest>')
    site.write("out/a.csv", GOOD)
    site.write("out/long.csv", GOOD * 50_000)

    def curl(*arguments):
        command = ["curl", "-sS", "--noproxy", "*", "-u", f"provider:{PASSWORD}", *arguments]
        return subprocess.run(
            [*command, served.addresses["FTP"] + "/"], cwd=site.root / "out", capture_output=True
        )

    secure = ("--ssl-reqd", "--cacert", "certificate.pem")
    assert curl(*secure, "-T", "{manifest.xml,a.csv}").stderr == b""
    assert curl(*secure, "--limit-rate", "100k", "--max-time", "3", "-T", "long.csv").returncode
    eventually(lambda: statuses(supplier), {"a.csv": "processed", "long.csv": "half sent"})
    assert curl("-C", "-", "-T", "long.csv").stderr == b""
    assert (supplier.folder / "long.csv").read_text() == GOOD * 50_000


def test_drop_can_be_switched_off(supplier, serve):
    served = serve(ftp=False)
    assert "FTP" not in served.addresses
    assert "switched off" in served.session("provider").get("/ftp").text
