"""Following a task, by page and by JSON."""

import asyncio
import time
from typing import Annotated, Any

from fastapi import APIRouter, Query, Response
from fastapi.concurrency import run_in_threadpool
from msgspec import to_builtins

from headwater.api.managing.adding import Pending
from headwater.api.managing.building import Outcome
from headwater.server.managing.manager import Managing
from headwater.server.managing.tasks import Task
from headwater.server.subject import allow
from headwater.server.wording import counted

api = APIRouter(prefix="/api/tasks", tags=["managing"])
pages = APIRouter(prefix="/tasks")

Json = dict[str, Any]


def described(task: Task, *, whole: bool = True) -> Json:
    step, done, total = task.progress
    found = {"task": task.id, "title": task.title, "status": task.status, "message": task.message}
    result = task.result.proposal if isinstance(task.result, Pending) else task.result
    return found | {
        "step": step,
        "done": done,
        "total": total,
        "result": to_builtins(result) if whole else None,
    }


@api.get("/{name}", summary="A task's progress, and its `result` once its `status` is done")
@allow("analyst")
async def task_status(
    manager: Managing,
    name: str,
    wait: Annotated[float, Query(ge=0, le=60, description="Seconds to wait for it to end.")] = 0,
    result: bool = True,
) -> Json:
    task, deadline = manager.find(name), time.monotonic() + wait
    while (
        not task.ended.is_set() and time.monotonic() < deadline and not manager.visit.server.stopping.is_set()
    ):
        await asyncio.sleep(0.02)
    return await run_in_threadpool(described, task, whole=result)


@api.delete("/{name}", status_code=204, summary="Stop a task")
@allow("analyst")
def stop_task(manager: Managing, name: str) -> None:
    manager.find(name).stop()


@pages.get("/{name}")
@allow("analyst")
def task_page(manager: Managing, name: str) -> Response:
    task = manager.find(name)
    if page := manager.unfinished(task):
        return page
    if not isinstance(outcome := task.result, Outcome):
        return manager.visit.redirect(task.then.format(task.id) or task.back)
    if outcome.failure:
        said = f"{outcome.message} The build failed: " * bool(outcome.message) + outcome.failure
        return manager.visit.redirect(task.back, said, "bad")
    built = [f"{own.dataset} has {counted(own.entities, 'entity', 'entities')}." for own in outcome.built]
    return manager.visit.redirect(task.then or task.back, " ".join([outcome.message, *built]))


@pages.post("/{name}/stop")
@allow("analyst")
def stop(manager: Managing, name: str) -> Response:
    (task := manager.find(name)).stop()
    return manager.follow(task)
