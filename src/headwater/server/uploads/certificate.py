"""The FTP drop's TLS, with the server's certificate or else one of its own making."""

import ipaddress
import os
from datetime import UTC, datetime, timedelta
from pathlib import Path
from urllib.parse import urlsplit

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from OpenSSL import SSL

from headwater.files import replacing
from headwater.model.errors import UsageError
from headwater.server.state import Server

_LIFE = timedelta(days=3650)


def tls_of(server: Server) -> tuple[SSL.Context, x509.Certificate | None]:
    """The certificate too if it is self-signed, since providers must then be told what to expect."""
    settings = server.settings
    path = Path(settings.tls_certificate) if settings.tls_certificate else _self_signed(server)
    context = SSL.Context(SSL.TLS_SERVER_METHOD)
    context.set_min_proto_version(SSL.TLS1_2_VERSION)
    # FileZilla wants the data connection to resume the control connection's session.
    context.set_session_id(b"headwater")
    try:
        context.use_certificate_chain_file(str(path))
        context.use_privatekey_file(settings.tls_key or str(path))
    except SSL.Error:
        raise UsageError(
            "The TLS certificate cannot be used for FTP. Give it and its key as PEM files."
        ) from None
    return context, None if settings.tls_certificate else x509.load_pem_x509_certificate(path.read_bytes())


def _self_signed(server: Server) -> Path:
    """Kept, so that a client that has been told to trust it goes on doing so."""
    path = server.store.logs.with_name("ftp-key.pem")
    if path.exists():
        return path
    host, now = urlsplit(server.url).hostname or "localhost", datetime.now(UTC)
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "Headwater FTP")])
    hosts = x509.SubjectAlternativeName(map(_named, dict.fromkeys([host, "localhost", "127.0.0.1"])))
    certificate = (
        x509.CertificateBuilder(
            name, name, key.public_key(), x509.random_serial_number(), now - timedelta(1), now + _LIFE
        )
        .add_extension(hosts, critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    with replacing(path) as draft, os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
        file.write(key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()))
        file.write(certificate.public_bytes(pem))
    return path


def _named(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host)
