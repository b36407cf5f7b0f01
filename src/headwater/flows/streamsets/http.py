"""The HTTP Client origin."""

import re
from typing import Any
from urllib.parse import unquote

from headwater.flows.streamsets import el, java
from headwater.flows.streamsets.context import SECRET, SECRET_NAME
from headwater.flows.streamsets.draft import Draft
from headwater.flows.streamsets.el import Node
from headwater.flows.streamsets.export import Config, UntranslatableError
from headwater.flows.streamsets.files import add_origin
from headwater.model.masking import masked

Auth = list[dict[str, str]]

_START_AT = "\ud802"
_MOST_RETRIES = 20
_SECRET_IN_BODY = re.compile(rf"(?:{SECRET_NAME.pattern})\w*[\"']?\s*[:=>]", re.IGNORECASE)


def http_client(draft: Draft) -> None:
    config, context = draft.config.below("conf."), draft.context
    polling = config.choice("httpMode", {"POLLING": True, "BATCH": False}, "STREAMING") and not draft.finishes
    auth: Auth = []
    url, paged_by = _url(draft, config, auth)
    headers = _headers(draft, config, auth)
    body = None
    if config.expect("httpMethod", "GET", "POST") == "POST":
        if _SECRET_IN_BODY.search(body := context.fixed(config.text("requestBody"))):
            raise UntranslatableError("requestBody may hold a secret, and cannot read the environment")
        if "content-type" not in map(str.lower, headers):
            headers["Content-Type"] = config.text("defaultRequestContentType", "application/json")
    _log_in(draft, config.below("client."), auth)
    timeout = context.number(config.text("client.readTimeoutMillis", "0"))
    add_origin(
        draft,
        config,
        "http",
        url=context.parameter("url", url or None, f"What {draft.name} asks for."),
        every=_seconds(context.number(config.text("pollingInterval", "5000"))) if polling else None,
        body=body,
        headers=headers,
        auth=auth,
        timeout=_seconds(timeout) if timeout > 0 else None,
        **_retries(draft, config),
        **_paging(draft, config.below("pagination."), paged_by, polling),
    )


def _seconds(milliseconds: int) -> float:
    return milliseconds / 1000 if milliseconds % 1000 else milliseconds // 1000


def _url(draft: Draft, config: Config, auth: Auth) -> tuple[str, str | None]:
    """Without its secrets, or the query parameter that counts pages, whose name comes second."""

    def start_at(node: Node) -> str | None:
        return _START_AT if node[:2] == ("name", "startAt") else None

    address, _, query = draft.context.resolved(config.text("resourceUrl"), start_at).strip().partition("?")
    # A password may be pasted in with its slashes.
    if login := re.fullmatch(r"(\w+://)(?:[^/:]*:(?![0-9]+/).*|[^/]*)@(.*)", address):
        address = login[1] + login[2]
        auth.append(_basic(draft))
    kept, paged_by = [], None
    for pair in filter(None, query.split("&")):
        name, _, value = pair.partition("=")
        if value == _START_AT:
            paged_by = unquote(name)
        elif value and SECRET not in name and (SECRET in value or _is_key(name, pair)):
            holds = f"the query parameter {name} of {draft.name}"
            auth.append({"type": "query", "name": unquote(name), "env": draft.context.variable(name, holds)})
        else:
            kept.append(pair)
    url = address + "?" * bool(kept) + "&".join(kept)
    if _START_AT in url:
        raise UntranslatableError("startAt is not the whole value of a query parameter")
    if SECRET in url or masked(url) != url:
        raise UntranslatableError("the path of resourceUrl holds what may be a secret")
    return url, paged_by


def _is_key(name: str, pair: str) -> bool:
    return masked(f"?{pair}") != f"?{pair}" or name.lower() in ("appid", "app_id")


def _headers(draft: Draft, config: Config, auth: Auth) -> dict[str, str]:
    headers = {}
    for header in config.each("headers"):
        name, value = draft.context.fixed(header.text("key")), draft.context.resolved(header.text("value"))
        if name.lower() == "authorization" and value.startswith("Bearer "):
            auth.append({"type": "bearer", "env": draft.context.variable("token", f"{draft.name}'s token")})
        elif SECRET in value or SECRET_NAME.search(name) or masked(value) != value:
            holds = f"the header {name} of {draft.name}"
            auth.append({"type": "header", "name": name, "env": draft.context.variable(name, holds)})
        elif name:
            headers[name] = value
    return headers


def _basic(draft: Draft) -> dict[str, str]:
    return {
        "type": "basic",
        "username_env": draft.context.variable("username", f"{draft.name}'s user name"),
        "password_env": draft.context.variable("password", f"{draft.name}'s password"),
    }


def _log_in(draft: Draft, client: Config, auth: Auth) -> None:
    variable = draft.context.variable
    if client.flag("useOAuth2"):
        oauth = client.below("oauth2.")
        oauth.expect("credentialsGrantType", "CLIENT_CREDENTIALS")
        extra = {pair.text("key"): pair.text("value") for pair in oauth.each("additionalValues")}
        if extra.keys() - {"scope", ""}:
            raise UntranslatableError("OAuth2 sends additional values other than scope")
        auth.append(
            {
                "type": "oauth2",
                "token_url": draft.context.parameter(
                    "token-url", draft.context.fixed(oauth.text("tokenUrl"))
                ),
                "client_id_env": variable("client id", f"{draft.name}'s client id"),
                "client_secret_env": variable("client secret", f"{draft.name}'s client secret"),
            }
            | ({"scope": draft.context.fixed(extra["scope"])} if "scope" in extra else {})
        )
    elif (way := client.expect("authType", "NONE", "BASIC", "UNIVERSAL")) != "NONE":
        auth.append(_basic(draft))
        if way == "UNIVERSAL":
            draft.note("It logs in with basic authentication, never with digest.")
    if client.flag("useProxy"):
        draft.note("Its proxy is not carried over: set HTTPS_PROXY.")
    if client.text("tlsConfig.keyStoreFilePath") and client.flag("tlsConfig.tlsEnabled"):
        raise UntranslatableError("it shows a client certificate, which has no equivalent")
    if client.flag("tlsConfig.tlsEnabled"):
        draft.note("Its trust store is not carried over: set SSL_CERT_FILE if the server needs one.")


def _retries(draft: Draft, config: Config) -> dict[str, Any]:
    actions = config.each("responseStatusActionConfigs")
    if not (retried := [action for action in actions if action.text("action").startswith("RETRY")]):
        return {}
    if actions[1:]:
        draft.note("Every status that may pass is retried alike, and any other fails the poll.")
    tries = draft.context.number(retried[0].text("maxNumRetries", "10"))
    pause = _seconds(draft.context.number(retried[0].text("backoffInterval", "1000")))
    return {
        "retries": tries if 0 <= tries < _MOST_RETRIES else _MOST_RETRIES,
        "retry_backoff_seconds": None if pause == 1 else pause,
    }


def _paging(draft: Draft, config: Config, paged_by: str | None, polling: bool) -> dict[str, Any]:
    kinds = {
        "NONE": "",
        "BY_PAGE": "page",
        "BY_OFFSET": "offset",
        "LINK_HEADER": "link",
        "LINK_FIELD": "link",
    }
    kind = config.choice("mode", kinds)
    if (kind in ("page", "offset")) != bool(paged_by):
        raise UntranslatableError(
            "startAt must be in the URL's query, and only when paging by page or offset"
        )
    if not kind:
        return {}
    config.expect("keepAllFields", "false")
    paging: dict[str, Any] = {"type": kind}
    if paged_by:
        paging |= {"parameter": paged_by, "start": draft.context.number(config.text("startAt", "0"))}
    elif config.text("mode") == "LINK_FIELD":
        paging["next"] = java.dotted(java.field_path(config.text("nextPageFieldPath")))
        _check_stop(config)
        if config.text("nextPageURLPrefix"):
            raise UntranslatableError("nextPageURLPrefix has no equivalent")
    if polling:
        draft.note("Each poll reads every page from the first.")
    results = config.text("resultFieldPath", "/")
    return {"paging": paging, "records": None if results == "/" else java.dotted(java.field_path(results))}


def _check_stop(config: Config) -> None:
    """Paging ends here where there is no next link, so the condition must ask no more than that."""
    nodes = [node for part in el.parse(config.text("stopCondition").strip()) for node in el.walk(part)]
    harmless = (
        "record:value",
        "record:exists",
        "str:isNullOrEmpty",
        "==",
        "!",
        "empty",
        "||",
        "null",
        "NULL",
    )
    if any(node.text not in (*harmless, "", "false", config.text("nextPageFieldPath")) for node in nodes):
        raise UntranslatableError("stopCondition asks more than whether there is a next link")
