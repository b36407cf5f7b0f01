"""Running the server: its socket, its services, its log and its end."""

import asyncio
import logging
import os
import signal
import socket
import ssl
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from threading import Event
from typing import Any

import uvicorn
from msgspec.structs import replace

from headwater.access.accounts import Accounts
from headwater.api.workspace import Workspace
from headwater.model.errors import HeadwaterError, UsageError
from headwater.server.app import SUBJECTS, make_app, services
from headwater.server.http import BoundedHttp
from headwater.server.settings import listen, settled
from headwater.server.state import Server
from headwater.server.subject import Subject
from headwater.store.store import Store
from headwater.workspace.folder import ServerSettings

# The lock that one server holds. No dataset can have this name.
_SERVING = "_server"
_GRACE_SECONDS = 10


def serve(
    workspace: Workspace,
    say: Callable[[str], None],
    started: Callable[[Server], None] = lambda _: None,
    **options: Any,
) -> None:
    """Runs until Ctrl-C or SIGTERM. A second one stops it at once."""
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%Y-%m-%dT%H:%M:%S%z")
    logging.getLogger("headwater").setLevel(logging.INFO)
    stop = Event()

    def stopping(*_: object) -> None:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.SIG_DFL)
        stop.set()

    signal.signal(signal.SIGTERM, stopping)
    signal.signal(signal.SIGINT, stopping)
    with running(workspace, **options) as server:
        say("\n".join(_greeting(server)))
        started(server)
        while not (stop.is_set() or server.stopping.wait(0.1)):
            pass
        say("Stopping.")


def _greeting(server: Server) -> Iterator[str]:
    yield f"Serving {server.workspace.path}"
    yield f"  Web  {server.url}" + (f" (listening on {server.local_url})" if server.settings.url else "")
    yield from (f"  {name:4} {address}" for name, address in server.addresses.items())
    if not (server.on_loopback or server.url.startswith("https:")):
        yield "Passwords will travel unencrypted. Give --tls-certificate, or a proxy's https --url."
    if not Accounts(server.store.catalogue).has_admin():
        yield f"\nMake the admin with this link, which works once:\n  {server.setup_url}\n"
    yield "Ctrl-C stops it."


@contextmanager
def running(workspace: Workspace, subjects: Sequence[Subject] = SUBJECTS, **options: Any) -> Iterator[Server]:
    """A server on a thread of its own. `options` are those of [server] in headwater.toml, with _ for -."""
    folder, store = workspace._open()
    settings = settled(folder, options)
    with _alone(store), _listening(settings) as listener, ThreadPoolExecutor(1, "server") as thread:
        server = Server(workspace, replace(settings, port=listener.getsockname()[1]))
        ready: Future[None] = Future()
        web = _Web(_configured(server, subjects), server, ready)

        async def run() -> None:
            async with services(server, subjects):
                await web.serve([listener])

        def loop() -> None:
            with asyncio.Runner(loop_factory=web.config.get_loop_factory()) as runner:
                runner.run(run())

        ended = thread.submit(loop)
        ended.add_done_callback(lambda _: server.stopping.set())
        try:
            if ended in wait([ready, ended], return_when=FIRST_COMPLETED).done:
                ended.result()
            yield server
        finally:
            server.stopping.set()
        ended.result()


class _Web(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, server: Server, ready: Future[None]) -> None:
        super().__init__(config)
        self._server, self._ready = server, ready

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        self._ready.set_result(None)

    async def on_tick(self, counter: int) -> bool:
        return await super().on_tick(counter) or self._server.stopping.is_set()


def _configured(server: Server, subjects: Sequence[Subject]) -> uvicorn.Config:
    settings = server.settings
    config = uvicorn.Config(
        make_app(server, subjects),
        http=BoundedHttp,
        ws="none",
        lifespan="off",
        log_config=None,
        access_log=False,
        server_header=False,
        proxy_headers=bool(settings.url),
        forwarded_allow_ips=list(settings.proxies),
        timeout_graceful_shutdown=_GRACE_SECONDS,
        ssl_certfile=settings.tls_certificate or None,
        ssl_keyfile=settings.tls_key or None,
    )
    try:
        config.load()
    except ssl.SSLError:
        raise UsageError(
            "The TLS certificate cannot be used. Give it and its own key, as PEM files."
        ) from None
    return config


@contextmanager
def _alone(store: Store) -> Iterator[None]:
    (impatient := Event()).set()
    with ExitStack() as stack:
        try:
            stack.enter_context(store.locked(_SERVING, stop=impatient))
        except InterruptedError:
            raise HeadwaterError(
                "A server is already running on this workspace. Stop that one first."
            ) from None
        yield


def _listening(settings: ServerSettings) -> socket.socket:
    try:
        return listen(settings.host, settings.port)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "No such host"
        raise HeadwaterError(
            f"Cannot listen on {settings.host}:{settings.port}: {cause}. Try another --port or --host."
        ) from None
