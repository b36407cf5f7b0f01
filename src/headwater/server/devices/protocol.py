"""Onesait Platform's REST protocol for devices. Its errors are bare messages."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any

import msgspec
from fastapi import APIRouter, HTTPException, Query, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import Counter
from starlette.concurrency import run_in_threadpool

from headwater.access.caller import PUBLIC, Caller
from headwater.access.errors import NotFoundError
from headwater.ontologies.broker import BASE, EXTENDED, KEY
from headwater.ontologies.checking import Checker, InvalidError
from headwater.ontologies.devices import Action, Devices, Rights
from headwater.ontologies.inserts import BODY_BYTES, ChangedError, Inbox, Posting, checked, keyed
from headwater.ontologies.registry import Ontologies
from headwater.publish.pool import QueryLimitError
from headwater.server.devices.sessions import Session, Sessions
from headwater.server.reading.shelf import Shelf
from headwater.server.state import Server
from headwater.server.subject import allow
from headwater.server.visit import Visit, Visiting
from headwater.store.inbox import ids_of

router = APIRouter(prefix=BASE, tags=["device protocol"])

_JOIN = "/client/join"
_RIGHTS = "device rights"
_KEY_CHARACTERS = 200
# Checking less than this is quicker than handing it to a thread.
_SMALL_BYTES = 2048


class Broker:
    def __init__(self, server: Server) -> None:
        self.sessions, self.inbox = Sessions(), Inbox(server.store)
        self.devices, self.ontologies = Devices(server.store), Ontologies(server.store)
        # The latest of each ontology, with its revision.
        self.checkers: dict[str, tuple[Checker, str]] = {}
        self.inserted = Counter(
            "headwater_documents_inserted", "Documents from devices.", ["ontology"], registry=server.metrics
        )


@contextmanager
def serving(server: Server) -> Iterator[Broker]:
    broker = Broker(server)
    with server.store.catalogue.kept_open(), broker.inbox.running():
        yield broker


async def authenticate(server: Server, request: Request) -> Caller | None:
    """The catalogue is asked each time, since another process may have revoked the token."""
    broker = server.service(Broker)
    if request.scope["path"] == BASE + _JOIN:
        # A client that joins again may still send its old key.
        return PUBLIC
    if not (session := broker.sessions.renew(request.headers["authorization"])):
        return None
    request.scope[_RIGHTS] = await run_in_threadpool(broker.devices.rights, session.token_id)
    return None if request.scope[_RIGHTS] is None else Caller("device", session.device)


def _refusal(status: int, message: str) -> Response:
    if status == 401:
        message = "Invalid SessionKey"
    # No route here has a typed parameter, so this is the server's own trouble, which may pass.
    return PlainTextResponse(message, 503 if status == 422 else status)


def _no_session(status: int, message: str) -> Response:
    return PlainTextResponse("No SessionKey granted", 401) if status == 401 else _refusal(status, message)


def _json(value: object) -> Response:
    return Response(
        value if isinstance(value, bytes) else msgspec.json.encode(value), media_type="application/json"
    )


def _replies(example: object) -> dict[int | str, dict[str, Any]]:
    return {200: {"content": {"application/json": {"example": example}}}}


def _revision(visit: Visit, name: str, action: Action) -> str:
    rights: Rights = visit.request.scope[_RIGHTS]
    if (name, action) not in rights:
        raise HTTPException(403, "Unauthorized ontology")
    return rights[name, action]


@router.get(
    _JOIN, summary="Exchange a device's token for a session key", responses=_replies({"sessionKey": "…"})
)
@allow("public", refuse=_no_session)
async def join(
    visit: Visiting,
    token: str | None = None,
    device: Annotated[str, Query(alias="clientPlatform", description="The device's name.")] = "",
    instance: Annotated[str, Query(alias="clientPlatformId", description="Any name.")] = "",
) -> Response:
    """Later calls send the key as the whole Authorization header. It ends after 600 s without a call."""
    broker = visit.server.service(Broker)
    if token is not None and not (token and device):
        raise HTTPException(400, "token and clientPlatform are required")
    if not (token and (token_id := await run_in_threadpool(broker.devices.join, device, token))):
        raise HTTPException(401)
    response = _json({"sessionKey": broker.sessions.open(Session(device, token_id))})
    response.headers.update({EXTENDED: "1", "Cache-Control": "no-store"})
    return response


@router.get("/client/leave", summary="End a session", responses=_replies({"message": "Disconnected"}))
@allow("device", refuse=_refusal)
async def leave(visit: Visiting) -> Response:
    visit.server.service(Broker).sessions.close(visit.request.headers["authorization"])
    return _json({"message": "Disconnected"})


@router.post(
    "/ontology/{name}",
    summary="Insert a document, or an array of them",
    responses=_replies({"nInserted": 2, "inserted": ["…", "…"]}),
    openapi_extra={
        "requestBody": {"content": {"application/json": {"schema": {"type": ["object", "array"]}}}}
    },
)
@allow("device", body=BODY_BYTES, refuse=_refusal)
async def insert(visit: Visiting, request: Request, name: str) -> Response:
    """The reply comes once they are on the disk. One invalid document refuses them all.

    An insert that repeats an earlier one's Idempotency-Key header gets the same reply, and stores nothing.
    """
    broker, revision = visit.server.service(Broker), _revision(visit, name, "write")
    if len(key := request.headers.get(KEY, "")) > _KEY_CHARACTERS:
        raise HTTPException(400, f"An {KEY} has at most {_KEY_CHARACTERS} characters.")
    body = await request.body()

    def posting() -> Posting:
        checker, known = broker.checkers[name]
        return keyed(checked(checker, name, visit.caller.name, body), known, key, body)

    while True:
        try:
            if name not in broker.checkers or broker.checkers[name][1] != revision:
                broker.checkers[name] = await run_in_threadpool(broker.ontologies.checker, name)
            own = posting() if len(body) < _SMALL_BYTES else await run_in_threadpool(posting)
            if not own.insert.size:
                return _json({})
            stem = await asyncio.wrap_future(broker.inbox.submit(own))
            break
        except ChangedError:
            revision = ""
        except InvalidError as error:
            raise HTTPException(400, f"Error processing data: {error}") from None
        except NotFoundError:
            raise HTTPException(403, "Unauthorized ontology") from None
    ids = ids_of(stem, own.insert.size)
    broker.inserted.labels(name).inc(len(ids) * (stem == own.insert.stem))
    return _json({"nInserted": len(ids), "inserted": ids} if ids[1:] else {"id": ids[0]})


@router.get("/ontology/{name}", summary="Query with SQL", responses=_replies([{"_id": "…"}]))
@router.post("/ontology/{name}/query", summary="Query with SQL, by POST", responses=_replies([{"_id": "…"}]))
@allow("device", refuse=_refusal)
def query(
    visit: Visiting,
    name: str,
    sql: Annotated[str, Query(alias="query", description="One SELECT.")] = "",
    language: Annotated[str, Query(alias="queryType")] = "SQL",
) -> Response:
    """It sees the ontologies that the device may read. `SELECT *` gives whole documents."""
    from headwater.ontologies.query import answer

    _revision(visit, name, "read")
    if language.upper() != "SQL":
        raise HTTPException(400, "Only SQL queries are served. Send queryType=SQL.")
    if not sql.strip():
        raise HTTPException(400, "query is required")
    ontologies, rights = Ontologies(visit.store), visit.request.scope[_RIGHTS]
    readable = {own: ontologies.checker(own)[0].layout for own, action in rights if action == "read"}
    try:
        return _json(answer(sql, readable, visit.server.service(Shelf).signed_in.pool.query))
    except QueryLimitError as error:
        raise HTTPException(400, str(error)) from None


@router.get(
    "/ontology/{name}/schema", summary="The JSON Schema that inserts must fit", responses=_replies({})
)
@allow("device", refuse=_refusal)
def schema(visit: Visiting, name: str) -> Response:
    """This call is Headwater's own."""
    _revision(visit, name, "write")
    return _json(Ontologies(visit.store).checker(name)[0].schema)
