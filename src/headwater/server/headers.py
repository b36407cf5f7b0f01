"""The headers that every response carries."""

from urllib.parse import urlsplit

from fastapi import Response
from starlette.datastructures import MutableHeaders

from headwater.server.visit import Visit
from headwater.workspace.folder import ServerSettings

_ALWAYS = {
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cache-Control": "no-store",
}
_NOT_A_PAGE = "default-src 'none'; frame-ancestors 'none'"


def add_headers(visit: Visit, headers: MutableHeaders) -> None:
    """A route's own value of any of them stands."""
    for name, value in _ALWAYS.items():
        headers.setdefault(name, value)
    # A worker is bound by the policy that comes with its script.
    runs = headers.get("content-type", "").startswith(("text/html", "text/javascript"))
    headers.setdefault("Content-Security-Policy", _policy(visit) if runs else _NOT_A_PAGE)
    if visit.server.settings.url.startswith("https:"):
        headers.setdefault("Strict-Transport-Security", "max-age=31536000")
    for name, value in visit.cookies.items():
        carrier = Response()
        carrier.set_cookie(
            visit.cookie_name(name), value, None if value else 0, secure=visit.is_secure, httponly=True
        )
        headers.append("Set-Cookie", carrier.headers["set-cookie"])


def _policy(visit: Visit) -> str:
    maps = "".join(f" {origin}" for origin in _map_origins(visit.server.settings))
    return (
        f"default-src 'self'; style-src 'self' 'nonce-{visit.nonce}'; img-src 'self' data: blob:{maps}; "
        f"connect-src 'self'{maps}; worker-src 'self' blob:; object-src 'none'; base-uri 'none'; "
        "form-action 'self'; frame-ancestors 'none'"
    )


def _map_origins(settings: ServerSettings) -> list[str]:
    addresses = map(urlsplit, (settings.base_map, *settings.base_map_hosts))
    return [f"{address.scheme}://{address.netloc}" for address in addresses if address.netloc]
