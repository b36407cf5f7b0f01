"""Keeps a restricted request off private addresses, wherever its name or its redirects lead."""

import socket
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

import httpx

from headwater.collect.options import Auth, OAuth2, variables_of
from headwater.collect.plugin import CollectError
from headwater.model.policy import ASK_ADMIN, Policy

_NAT64 = ip_network("64:ff9b::/96")


def port_of(url: httpx.URL) -> int:
    return url.port or (443 if url.scheme == "https" else 80)


def is_public(text: str) -> bool:
    address = ip_address(text.partition("%")[0])
    if isinstance(address, IPv6Address):
        translated = IPv4Address(address.packed[-4:]) if address in _NAT64 else None
        address = address.ipv4_mapped or address.sixtofour or translated or address
    return address.is_global and not address.is_multicast


def refusal_of_secrets(policy: Policy, url: str, auth: Auth | list[Auth]) -> str | None:
    for way in auth if isinstance(auth, list) else [auth]:
        for address in map(httpx.URL, [url, *([way.token_url] if isinstance(way, OAuth2) else [])]):
            if not all(
                policy.may_send(name, address.raw_host.decode(), port_of(address))
                for name in variables_of(way)
            ):
                return f"only an admin may send this secret to {address.host}"
    return None


class PublicOnly(httpx.BaseTransport):
    """It connects to the very address that it checked, since a name may give another the next time."""

    def __init__(self, transport: httpx.BaseTransport, *, proxied: bool) -> None:
        self._transport, self._proxied = transport, proxied

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        host = request.url.raw_host.decode()
        try:
            found = socket.getaddrinfo(host, port_of(request.url), type=socket.SOCK_STREAM)
        except (OSError, UnicodeError) as error:
            raise httpx.ConnectError(str(error)) from None
        *others, last = dict.fromkeys(str(entry[4][0]) for entry in found)
        if not all(map(is_public, [*others, last])):
            raise CollectError(f"{host} is a private address, which only an admin may use. {ASK_ADMIN}"[:-1])
        if self._proxied:
            return self._transport.handle_request(request)
        for address in others:
            try:
                return self._at(address, request)
            except (httpx.ConnectError, httpx.ConnectTimeout):
                continue
        return self._at(last, request)

    def _at(self, address: str, request: httpx.Request) -> httpx.Response:
        extensions = {**request.extensions, "sni_hostname": request.url.raw_host.decode()}
        url = request.url.copy_with(host=address)
        pinned = httpx.Request(
            request.method, url, headers=request.headers, stream=request.stream, extensions=extensions
        )
        return self._transport.handle_request(pinned)
