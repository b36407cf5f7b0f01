"""The process behind `pool.py`: a question in, its rows or the reason for a refusal out."""

import io
import math
import re
import resource
import signal
import sys
import traceback
from contextlib import closing, suppress
from datetime import UTC, datetime
from multiprocessing.connection import Connection
from pathlib import Path

import polars as pl

from headwater.model.errors import HeadwaterError
from headwater.model.limits import MIB
from headwater.publish import pool
from headwater.publish.pool import QueryLimitError, Question
from headwater.publish.query import OutOfMemoryError, StoppedError, run
from headwater.publish.rows import distinct_names
from headwater.store.store import Store
from headwater.workspace.folder import WorkspaceFolder

# Polars would take a column of such a name for a pattern.
_PATTERN = re.compile(r"\A(\*|\^.*\$)\Z", re.DOTALL)


def rows(store: Store, question: Question) -> pl.DataFrame:
    sql, scope, limits, values = question
    frames, count, size = [], 0, 0.0
    with closing(run(store, sql, limits.seconds, values, scope, limits.memory_bytes)) as batches:
        for batch in batches:
            batch.columns = distinct_names(_PATTERN.sub(r"(\g<0>)", name) for name in batch.columns)
            frames.append(batch.head(limits.rows - count))
            count, size = count + batch.height, size + frames[-1].estimated_size()
            if size > limits.result_bytes:
                most = limits.result_bytes / MIB
                raise QueryLimitError(f"The result is over {most:,.0f} MiB. Ask for fewer rows or columns.")
            if count >= limits.rows and limits.cut:
                break
            if count > limits.rows:
                raise QueryLimitError(
                    f"The query gives more than {limits.rows:,} rows. Narrow it, or add a LIMIT."
                )
    return pl.concat(frames)


def reply(root: Path, question: Question) -> bytes:
    failure = HeadwaterError("The tables could not be read. The server's log says why.")
    try:
        store = Store(WorkspaceFolder(root, datetime.now(UTC).date()))
        (stream := io.BytesIO()).write(pool.ROWS)
        rows(store, question).write_ipc_stream(stream)
        return stream.getvalue()
    except StoppedError:
        failure = pool.out_of_time(question.limits)
    except (OutOfMemoryError, MemoryError):
        failure = pool.out_of_memory(question.limits)
    except (Exception, pl.exceptions.PanicException) as error:  # noqa: BLE001
        # Only these two speak of the query. Others may name paths and hidden tables.
        if type(error) in (pool.FAILURES[b"U"], QueryLimitError) and isinstance(error, HeadwaterError):
            failure = error
        else:
            traceback.print_exc()
    mark = next(mark for mark, kind in pool.FAILURES.items() if type(failure) is kind)
    return mark + str(failure).encode(errors="replace")


def main(root: str, descriptor: str) -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with Connection(int(descriptor)) as line, suppress(EOFError, ConnectionError):
        line.send_bytes(b"ready")
        while True:
            question: Question = line.recv()
            # Ends this process if the server is gone, and so cannot.
            signal.alarm(math.ceil(question.limits.seconds) + 5 * pool.GRACE_SECONDS)
            answer = reply(Path(root), question)
            signal.alarm(0)
            line.send_bytes(answer)


if __name__ == "__main__":
    main(*sys.argv[1:])
