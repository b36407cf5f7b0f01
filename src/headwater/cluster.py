"""An executor whose tasks run on the workers of a Dask cluster."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Executor, Future
from contextlib import ExitStack, contextmanager
from functools import cache, cached_property, partial
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar

from headwater.model.errors import HeadwaterError, UsageError
from headwater.store.folder import Folder
from headwater.threads import CORES

if TYPE_CHECKING:
    from distributed import Client

T = TypeVar("T")
P = ParamSpec("P")

_CONNECT_SECONDS, _WORKER_SECONDS = 10, 60


class Cluster(Executor):
    """A task whose worker is lost runs again on another, so it must do no harm to run one twice."""

    def __init__(self, client: "Client") -> None:
        self._client, self._executor = client, client.get_executor(pure=False)

    @cached_property
    def width(self) -> int:
        return max(1, sum(self._client.nthreads().values()))

    def submit(self, work: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Future[T]:
        # As one object, or Dask would search the arguments for tasks and keys of its own.
        task: Future[T] = self._executor.submit(partial(_run, _edition(), partial(work, *args, **kwargs)))
        return task


def width(executor: Executor) -> int:
    """How many tasks it runs at once."""
    return executor.width if isinstance(executor, Cluster) else CORES


@contextmanager
def connected(address: str, shared: Sequence[Folder]) -> Iterator[Cluster]:
    """Every worker must be able to reach the `shared` folders."""
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise UsageError("A cluster needs Dask. Install Headwater with its extra `cluster`.") from None
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False, name="headwater")
    except ValueError as error:
        raise UsageError(f"'{address}' is not an address such as tcp://scheduler:8786 ({error}).") from None
    except OSError:
        raise HeadwaterError(f"No Dask scheduler answers at {address}.") from None
    try:
        _check_workers(client, shared)
        yield Cluster(client)
    except KilledWorker:
        remedy = "Each needs 2 GB of memory for each thread; their logs may say more."
        raise HeadwaterError(f"One task was under way on several workers when they died. {remedy}") from None
    except CancelledError:
        raise HeadwaterError(f"The scheduler at {address} was lost. Run the command again.") from None
    finally:
        client.close()


def _check_workers(client: "Client", shared: Sequence[Folder]) -> None:
    try:
        client.wait_for_workers(1, timeout=_WORKER_SECONDS)
    except TimeoutError:
        raise HeadwaterError(f"The cluster had no workers for {_WORKER_SECONDS} s.") from None
    mark = f".draft-{os.urandom(6).hex()}"
    with ExitStack() as marks:
        for folder in shared:
            folder.write(mark, b"")
            marks.callback(folder.delete, [mark])
        look = partial(_run, _edition(), partial(_look_for, mark, shared))
        answers: dict[str, Any] = client.run(look, on_error="return")
    for worker, answer in answers.items():
        # A worker that has just died is the scheduler's to deal with.
        if answer is not None and not isinstance(answer, OSError):
            raise HeadwaterError(f"The worker {worker} cannot take part. {answer}")


def _look_for(mark: str, shared: Sequence[Folder]) -> None:
    for folder in (folder for folder in shared if not folder.stamp(mark)):
        remedy = "In headwater.toml, give tables, resources and cache as s3:// URLs."
        raise HeadwaterError(f"It does not see what this machine sees in {folder}. {remedy}")


def _run(edition: str, work: Callable[[], T]) -> T:
    if edition != _edition():
        raise HeadwaterError("A worker has another version of Headwater. Install the same one everywhere.")
    return work()


@cache
def _edition() -> str:
    sources = sorted(Path(__file__).parent.rglob("*.py"))
    return sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
