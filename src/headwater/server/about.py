"""What the server says about itself: its description, its health and its metrics."""

from typing import Any, Literal

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.openapi.utils import get_openapi
from fastapi.responses import JSONResponse, PlainTextResponse
from fastapi.routing import iter_route_contexts
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from pydantic import BaseModel

from headwater.access.public import marked
from headwater.server.subject import allow
from headwater.server.visit import Visiting

router = APIRouter(tags=["Server"])
_REFUSAL: dict[str, Any] = {"application/json": {"schema": {"$ref": "#/components/schemas/Refusal"}}}
_REFUSED = {
    "4XX": "Refused, with the reason.",
    "503": "The server is busy, or its catalogue is away.",
    "507": "The server's disk is full.",
}


class Health(BaseModel):
    status: Literal["ok"] = "ok"


class Refusal(BaseModel):
    """Why a request was refused."""

    detail: str
    # The same, by the name of each field that is to blame.
    fields: dict[str, str] = {}


@router.get("/health", summary="Whether the server and its catalogue answer")
@allow("public")
def health(visit: Visiting) -> Health:
    marked(visit.store.catalogue)
    return Health()


@router.get("/metrics", summary="Metrics for Prometheus", response_class=PlainTextResponse)
@allow("analyst")
def metrics(visit: Visiting) -> Response:
    return Response(generate_latest(visit.server.metrics), media_type=CONTENT_TYPE_PLAIN_0_0_4)


@router.get("/openapi.json", summary="This description")
@allow("public")
def openapi(request: Request) -> Response:
    return JSONResponse(described(request.app))


def described(app: FastAPI) -> dict[str, Any]:
    if app.openapi_schema:
        return app.openapi_schema
    description = get_openapi(title=app.title, version=app.version, summary=app.summary, routes=app.routes)
    description.setdefault("components", {})["securitySchemes"] = {
        "token": {"type": "http", "scheme": "bearer"},
        "password": {"type": "http", "scheme": "basic"},
    }
    for route in iter_route_contexts(app.routes):
        operations = description["paths"].get(route.path_format, {}) if route.include_in_schema else {}
        roles, _, has_own_refusals = route.endpoint.access  # type: ignore[union-attr]
        for operation in (operations[m.lower()] for m in route.methods or () if m.lower() in operations):
            operation["security"] = [*([{}] if "public" in roles else []), {"token": []}, {"password": []}]
            operation["x-roles"] = roles
            content = {"text/plain": {}} if has_own_refusals else _REFUSAL
            for status, meaning in _REFUSED.items():
                operation["responses"][status] = {"description": meaning, "content": content}
    app.openapi_schema = description
    return description
