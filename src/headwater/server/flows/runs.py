"""A flow's runs and its rejected rows, as pages that need no script."""

import json
from typing import Annotated

from fastapi import APIRouter, Form, Request, Response
from starlette.concurrency import run_in_threadpool

from headwater.access.errors import NotFoundError
from headwater.flows.editing.drawing import drawn
from headwater.flows.editing.rejects import PAGE_ROWS, rejects_of
from headwater.server.flows.api import Page
from headwater.server.flows.opening import Named, draft_of
from headwater.server.flows.pages import last_parameters, path_of
from headwater.server.running.api import runs_of, scheduler
from headwater.server.subject import allow
from headwater.server.visit import Visiting
from headwater.store.runs import Run

router = APIRouter(prefix="/flows/{name}")
_PARAMETER = "set-"
# Rows come a poll at a time, so a rate is over several samples.
_SMOOTHED = 6


@router.get("/runs")
@allow("analyst")
def runs(visit: Visiting, file: Named, run: int | None = None) -> Response:
    declared, listed = drawn(draft_of(visit, file, None)).parameters, runs_of(visit, file.name)
    shown = next((own for own in listed if run in (None, own.id)), None)
    if run is not None and shown is None:
        raise NotFoundError(f"That is not one of the last runs of {file.name}.")
    return visit.page(
        "flows/runs.html",
        file=file,
        runs=listed,
        run=shown,
        job=scheduler(visit).job(file.name),
        parameters=[own for own in declared if not isinstance(own.default, list | dict)],
        values={_PARAMETER + name: value for name, value in last_parameters(visit, file.name).items()},
        charts=shown and _charts(shown),
    )


@router.post("/start")
@allow("analyst")
async def start(visit: Visiting, file: Named, request: Request) -> Response:
    """Its form has a field for each parameter."""
    async with request.form(max_files=0) as form:
        given = {
            key.removeprefix(_PARAMETER): str(own)
            for key, own in form.items()
            if key.startswith(_PARAMETER) and own
        }
        once = "once" in form
    await run_in_threadpool(scheduler(visit).start, visit.caller, file.name, given, once=once)
    return visit.redirect(f"{path_of(file)}/runs", f"{file.name} is starting.")


@router.post("/stop")
@allow("analyst")
def stop(visit: Visiting, file: Named) -> Response:
    scheduler(visit).stop(file.name)
    return visit.redirect(f"{path_of(file)}/runs", f"{file.name} is stopping.")


@router.get("/rejected")
@allow("analyst")
def rejected(visit: Visiting, file: Named, page: Page = 1, q: str = "") -> Response:
    file.read()
    found = rejects_of(visit.store, file.name, page, q.strip())
    return visit.page(
        "flows/rejected.html",
        file=file,
        rejects=found,
        cells=[_cells(own.row) for own in found.rows],
        job=scheduler(visit).job(file.name),
        page=page,
        size=PAGE_ROWS,
        q=q,
    )


@router.post("/replay")
@allow("analyst")
def replay(visit: Visiting, file: Named, anyway: Annotated[bool, Form()] = False) -> Response:
    scheduler(visit).replay(visit.caller, file.name, anyway=anyway)
    return visit.redirect(f"{path_of(file)}/runs", "The rejected rows are being replayed.")


@router.post("/discard")
@allow("analyst")
def discard(visit: Visiting, file: Named) -> Response:
    file.read()
    count = visit.workspace.discard(file.name)
    return visit.redirect(f"{path_of(file)}/rejected", f"Rejected rows discarded: {count:,}.")


def _charts(run: Run) -> dict[str, list[tuple[str, float]]]:
    samples = [*run.samples, (run.seconds, run.total.rows_in)]
    spans = [(samples[max(at - _SMOOTHED, 0)], sample) for at, sample in enumerate(samples)]
    steps = [(end, (rows - had) / (end - begin)) for (begin, had), (end, rows) in spans if end > begin + 0.1]
    return {
        "Total rows in": [(f"{seconds:,.0f} s", rows) for seconds, rows in samples],
        "Rows a second": [(f"{seconds:,.0f} s", round(max(rate, 0), 1)) for seconds, rate in steps],
    }


def _cells(row: str) -> dict[str, str]:
    try:
        values = json.loads(row, parse_float=str, parse_int=str)
    except ValueError:
        return {"row": f"{row}…"}
    return {
        name: own if isinstance(own, str) else json.dumps(own, ensure_ascii=False)
        for name, own in values.items()
    }
