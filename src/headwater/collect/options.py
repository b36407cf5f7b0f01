"""The `parameters` that any endpoint may have, whatever its plugin. docs/collecting.md lists them."""

from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from headwater.collect.plugin import CollectError
from headwater.model import limits
from headwater.model.resource import Endpoint

Seconds = Annotated[float, Meta(gt=0, le=7 * 86_400)]


class _Auth(Struct, frozen=True, tag_field="type", forbid_unknown_fields=True):
    """A way to prove who is asking. Each `env` is the name of an environment variable."""


class Header(_Auth, frozen=True, tag="header"):
    name: str
    env: str


class Query(_Auth, frozen=True, tag="query"):
    name: str
    env: str


class Bearer(_Auth, frozen=True, tag="bearer"):
    env: str


class Basic(_Auth, frozen=True, tag="basic"):
    password_env: str
    username: str = ""
    username_env: str = ""


class OAuth2(_Auth, frozen=True, tag="oauth2"):
    token_url: str
    client_secret_env: str
    client_id: str = ""
    client_id_env: str = ""
    scope: str = ""


Auth = Header | Query | Bearer | Basic | OAuth2


def variables_of(way: Auth) -> list[str]:
    return [name for key, name in msgspec.structs.asdict(way).items() if key.endswith("env") and name]


class Options(Struct, frozen=True):
    # The first three are spelt as digital-land's ArcGIS plugin has them.
    timeout: Seconds = 120
    retries: Annotated[int, Meta(ge=0, le=20)] = 2
    retry_backoff_seconds: Annotated[float, Meta(ge=0)] = 1
    max_seconds: Seconds = 3600
    max_pending_seconds: Seconds = 600
    max_bytes: Annotated[int, Meta(gt=0)] = 8 * limits.GIB
    headers: dict[str, str] = {}
    auth: Auth | list[Auth] = []
    # Set on an endpoint that an analyst added through the server, so that the policy goes on holding for it.
    restricted: bool = False


def options_of(endpoint: Endpoint) -> Options:
    try:
        return msgspec.convert(endpoint.parameters, Options, strict=False)
    except msgspec.ValidationError as error:
        raise CollectError(f"its parameters are wrong: {error}") from None
