"""Does one of the scheduler's jobs in a process of its own, so that the server stays quick whatever it does.

It reads the job on stdin and prints what came of it. When stdin closes, it ends as soon as it can.
"""

import os
import signal
import sys
from collections import Counter
from contextlib import suppress
from threading import Event, Thread

import msgspec

from headwater.access.policy import policy_for
from headwater.api.workspace import Workspace
from headwater.model.errors import may_pass, message_of
from headwater.model.masking import masked
from headwater.store.jobs import Job

# The exit statuses of a job that was told to stop before it had finished, and of one to try again later.
UNFINISHED, HINDERED = 75, 69


def main() -> None:
    job, stop = msgspec.json.decode(sys.stdin.buffer.readline(), type=Job), Event()

    def listen() -> None:
        while os.read(sys.stdin.fileno(), 1):
            pass
        stop.set()
        if job.kind != "flow":
            # Whatever is cut short here, the next run finishes.
            os._exit(UNFINISHED)

    # The server decides when it ends, and knows then that the job is still due.
    signal.signal(signal.SIGTERM, lambda *_: None)
    Thread(target=listen, daemon=True).start()
    try:
        said, status = _work(job, sys.argv[1], stop), 0
    except BaseException as error:
        if (message := message_of(error)) is None:
            raise
        said, status = masked(message), HINDERED if may_pass(error) else 1
    # That is a file, and the disk may be full.
    with suppress(OSError):
        sys.stdout.buffer.write(said.encode(errors="replace"))
        sys.stdout.flush()
    os._exit(UNFINISHED if stop.is_set() else status)


def _work(job: Job, root: str, stop: Event) -> str:
    policy = policy_for(Workspace(root)._open()[1], "admin" if job.admin else "analyst")
    workspace, names = Workspace(root, policy=policy), [job.name] * bool(job.name)
    if job.kind == "flow":
        return _flow(workspace, job, stop)
    said = ""
    if job.kind == "collect":
        counts = Counter(result.outcome for result in workspace.collect(*names))
        said, names = (
            f"{counts['new']:,} new, {counts['unchanged']:,} unchanged, {counts['failed']:,} failed. ",
            [],
        )
    changed = [summary.dataset for summary in workspace.build(*names) if summary.changed]
    return said + (f"Built {', '.join(changed)}." if changed else "No dataset changed.")


def _flow(workspace: Workspace, job: Job, stop: Event) -> str:
    from headwater.api.flows import opened
    from headwater.flows.replay import replay
    from headwater.flows.runner import Runner

    graph, folder, store, functions = opened(*workspace._open(), job.name, job.parameters)
    if graph.identity != job.approved:
        folder.policy = folder.policy.enforced()
    runner = Runner(graph, folder, store, functions, stop=stop)
    if job.replay:
        result = replay(runner, anyway=job.replay == "anyway")
        total, left = result.run.total, result.overtaken + result.foreign
        said = f"Replayed {result.tried:,}: {total.written:,} written, {total.rejected:,} rejected again."
        return said + f" {left:,} were left, for later data or another destination." * bool(left)
    total = runner.run(once=job.once or job.every is not None).total
    fates = f"{total.written:,} written, {total.trashed:,} trashed, {total.rejected:,} rejected"
    return f"{total.rows_in:,} in: {fates}."


if __name__ == "__main__":
    main()
