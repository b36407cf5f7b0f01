"""The web app and the API, put together from subjects.

A subject is a subpackage whose `__init__.py` has `subject = Subject(...)`: see subject.py.

    @router.post("/series/{key}")
    @allow("provider", "analyst", body=10 * MIB)
    def change(visit: Visiting, key: str, name: Annotated[str, Form()] = "") -> Response:
        try:
            visit.workspace.rename(key, name)
        except FieldError as error:
            errors = {error.field: str(error)}
            return visit.page("uploads/series.html", 400, values={"name": name}, errors=errors)
        return visit.redirect("/series", "The series is renamed.")

- Every route has `@allow`, or the server does not start. The gate checks the caller, the body's size and
  the CSRF token before the route runs, also where the route streams its own body. Which rows the caller
  may see is the route's business: it has `visit.caller` and `access.public.marked`.
- A route that touches a file or the catalogue is a plain `def`, which runs on a thread.
- Raise access.errors' classes, any other HeadwaterError, or HTTPException. A program gets
  {"detail": message} with a 4xx status, and a person gets a page, or the message above the form's page.
- Templates in <subject>/templates go by "<subject>/name.html", extend base.html, and fill the blocks `title`
  and `content`. They have `visit`, `me` (the caller), the macros of templates/ui.html as `ui`, and the
  filters of wording.py. A file of macros needs `import ... with context`. There is no inline script or style.
- `ui.form` carries the CSRF token. A script sends <meta name="csrf-token"> as the header X-CSRF-Token,
  and gives <meta name="csp-nonce"> to the style elements that it makes.
"""

from collections.abc import AsyncIterator, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from importlib.metadata import version

from fastapi import FastAPI
from fastapi.concurrency import contextmanager_in_threadpool
from fastapi.responses import HTMLResponse

from headwater.server import (
    about,
    accounts,
    assets,
    devices,
    flows,
    managing,
    reading,
    refusals,
    running,
    uploads,
)
from headwater.server.gate import Gate
from headwater.server.pages import Pages
from headwater.server.routes import Routes
from headwater.server.state import Server
from headwater.server.subject import Subject

SUBJECTS: tuple[Subject, ...] = tuple(
    package.subject for package in (reading, uploads, devices, flows, accounts, running, managing)
)


def make_app(server: Server, subjects: Sequence[Subject] = SUBJECTS) -> FastAPI:
    app = FastAPI(
        title="Headwater",
        summary="Clean datasets in which every value traces to its file and line.",
        version=version("headwater"),
        openapi_url=None,
        redirect_slashes=False,
        # Its traces would hold query strings.
        telemetry={"tracing": False, "metrics": False, "logs": False},
        exception_handlers=dict.fromkeys(refusals.EXPECTED, refusals.handle),
    )
    for router in (assets.router, *(router for s in subjects for router in s.api), about.router):
        app.include_router(router, responses={"4XX": {"model": about.Refusal}})
    for router in (router for subject in subjects for router in subject.pages):
        app.include_router(
            router, tags=["page"], include_in_schema=False, default_response_class=HTMLResponse
        )
    routes = Routes(app)
    app.state.pages = Pages(subjects, routes)
    app.add_middleware(assets.compressing)
    app.add_middleware(Gate, server, routes, subjects)
    return app


@asynccontextmanager
async def services(server: Server, subjects: Sequence[Subject]) -> AsyncIterator[None]:
    async with AsyncExitStack() as stack:
        stack.enter_context(server.store.catalogue.kept_open())
        for start in (start for subject in subjects for start in subject.services):
            service = start(server)
            if not isinstance(service, AbstractAsyncContextManager):
                service = contextmanager_in_threadpool(service)
            server.services.append(await stack.enter_async_context(service))
        yield
