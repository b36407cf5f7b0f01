"""SPARQL: the result of a SELECT or an ASK, as a CSV file with sorted columns and rows."""

import csv
import re
from pathlib import Path
from urllib.parse import unquote

import msgspec

from headwater.collect import paging, replies
from headwater.collect.address import Address
from headwater.collect.page import BOM, whole_number
from headwater.collect.page_json import members
from headwater.collect.plugin import CollectError, Reply, Session
from headwater.model.resource import Endpoint

_ACCEPT = {"Accept": "application/sparql-results+json"}
_QUERY = re.compile(r"(?is)(?:\s|#[^\n]*|(?:prefix|base)\b[^<]*<[^>]*>|define\s[^\n]*)*+(?:select|ask)\b")
# digital-land shortens these, so rules and lookups hold `Q42`.
_PREFIXES = {"https://query.wikidata.org/sparql": "http://www.wikidata.org/entity/"}


class _Cell(msgspec.Struct):
    value: str


class _Head(msgspec.Struct):
    vars: list[str] = []


class _Rows(msgspec.Struct):
    bindings: list[dict[str, _Cell]]


class _Result(msgspec.Struct):
    head: _Head
    results: _Rows | None = None
    boolean: bool | None = None


class Sparql:
    def recognises(self, url: str) -> bool:
        """A query in a URL is a download like any other, and rules already name that reply's columns."""
        return False

    def collect(self, endpoint: Endpoint, session: Session, target: Path) -> str:
        address = Address(endpoint.url)
        query = _query(endpoint, address, session.root)
        address = address.but(query=query, format=None, output=None)
        prefix = str(endpoint.parameters.get("prefix", _PREFIXES.get(address.base, "")))
        result = paging.retried(session, lambda: _result(replies.ask(session, address, _ACCEPT)))
        with target.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows(_table(result, prefix))
        return "text/csv"


def _query(endpoint: Endpoint, address: Address, root: Path) -> str:
    query = str(endpoint.parameters.get("query") or address.get("query"))
    if not query and (name := unquote(endpoint.url.partition("#")[2])):
        path = (root / name).resolve()
        if not (path.is_relative_to(root.resolve()) and path.is_file()):
            raise CollectError(f"the query file {name} is not in the workspace")
        query = path.read_text(encoding="utf-8-sig", errors="replace")
    if not query:
        raise CollectError("it has no query; set the parameter query, or end the URL with #path/to/query.rq")
    # This also keeps a file that is no query from being sent anywhere.
    if not _QUERY.match(query):
        raise CollectError("its query is neither a SELECT nor an ASK")
    return query


def _result(reply: Reply) -> _Result:
    # Virtuoso gives what it has found so far when it runs out of time.
    if reply.status == 206 or reply.headers.get("x-sql-state") == "S1TAT":
        raise CollectError("the service timed out and sent a partial result")
    replies.opening(reply)
    members(reply)
    try:
        result = msgspec.json.decode(reply.path.read_bytes().removeprefix(BOM), type=_Result)
    except ValueError as error:
        raise CollectError(f"the reply is not a SPARQL result in JSON ({error})") from None
    cap = whole_number(reply.headers.get("x-sparql-maxrows"))
    if cap and result.results and len(result.results.bindings) >= cap:
        raise CollectError(f"the service sent a partial result, as it stops at {cap} rows; narrow the query")
    return result


def _table(result: _Result, prefix: str) -> list[list[str]]:
    if result.boolean is not None:
        return [["boolean"], [str(result.boolean).lower()]]
    if result.results is None:
        raise CollectError("the reply holds no results")
    columns = sorted((name.replace("_", "-"), name) for name in result.head.vars)
    rows = (
        [row[name].value.removeprefix(prefix) if name in row else "" for _, name in columns]
        for row in result.results.bindings
    )
    # Without ORDER BY the rows may come in any order, which would make each day's result a new resource.
    return [[column for column, _ in columns], *sorted(rows)]


plugin = Sparql()
