"""Containers and commands that print their data: `run` is for harvests and flows, `plugin` for endpoints."""

import io
import json
import os
import re
import shlex
import shutil
import signal
from collections.abc import Sequence
from math import ceil
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Annotated, NamedTuple

import msgspec

from headwater.collect.options import options_of
from headwater.collect.plugin import CollectError, Session
from headwater.collect.process import Limits, Log, run_process
from headwater.model.errors import UsageError
from headwater.model.limits import MIB
from headwater.model.masking import masked
from headwater.model.resource import Endpoint

__all__ = ["Limits", "Ran", "check_image", "plugin", "run"]

# These belong to the machine and not to the workspace, whose files must not be able to mount its folders.
ENGINE, RUN_OPTIONS = "HEADWATER_CONTAINER_ENGINE", "HEADWATER_CONTAINER_OPTIONS"
_IMAGE = re.compile(r"[a-zA-Z0-9][\w.:/-]*(@sha256:[0-9a-f]{64})?", re.ASCII)
# Podman would read these from the machine's own files.
_TRANSPORT = re.compile(r"(dir|oci|sif|tarball|ostree|containers-storage|(docker|oci)-(archive|daemon)):")
# The engine's way of saying that the container had SIGKILL, as it does on running out of memory.
_KILLED = 128 + signal.SIGKILL
_ANSWER_SECONDS = 120


class Ran(NamedTuple):
    # Of an image: `sha256:…`, as its registry has it, or else its local id.
    digest: str = ""


class _Image(NamedTuple):
    id: str
    digest: str


def run(
    output: Path,
    log: Path,
    *,
    image: str = "",
    command: Sequence[str] = (),
    limits: Limits | None = None,
    pull: bool = False,
    cwd: Path | None = None,
) -> Ran:
    """Runs an image or a command, with its stdout going to `output` and its stderr to `log`.

    An image is pulled if it is absent, or with `pull`. It gets no arguments, mounts or environment.
    A command is the user's own: it has this process's environment, starts in `cwd`, and no shell reads it.
    Anything but an exit of 0 within the limits is a CollectError, and leaves the log but no `output`.
    """
    if bool(image) == bool(command):
        raise UsageError("Give either an image or a command.")
    limits = limits or Limits()
    log.parent.mkdir(parents=True, exist_ok=True)
    with log.open("wb", buffering=0) as log_file, output.open("wb") as file:
        said = Log(log_file)
        try:
            if image:
                return _run_image(check_image(image), file, said, limits, pull)
            _check(run_process(command, file, said, limits, cwd=cwd), said)
            return Ran()
        except BaseException:
            output.unlink()
            raise
        finally:
            said.end()


def check_image(image: str) -> str:
    """The name as an engine takes it, which can be neither an option nor a path."""
    name = image.strip().removeprefix("docker://")
    if not _IMAGE.fullmatch(name) or _TRANSPORT.match(name) or "://" in name:
        raise UsageError(f"'{masked(image)}' is not an image's name, such as ghcr.io/example/sites:latest.")
    return name


def _run_image(name: str, output: IO[bytes], log: Log, limits: Limits, pull: bool) -> Ran:
    engine, image = _obtain(name, log, limits, pull)
    log.write(f"Running {name} ({image.digest})\n".encode())
    container, memory = f"headwater-{os.urandom(8).hex()}", str(limits.memory_bytes)
    options = ["--rm", "--name", container, "--log-driver=none", "--security-opt=no-new-privileges"]
    if podman := "podman" in _ask([*engine, "--version"]).lower():
        # Podman hands on the proxy variables, passwords and all, unless it is told not to.
        options += ["--http-proxy=false", "--env-host=false", "--stop-timeout=0"]
        options.append(f"--timeout={ceil(limits.seconds) + 5}")
    with TemporaryDirectory(prefix="headwater-") as scratch:
        if podman and not _limits_memory(engine):
            pid_file, watched = Path(scratch, "pid"), limits
            options.append(f"--pidfile={pid_file}")
        else:
            pid_file, watched = None, limits._replace(memory_bytes=0)
            options += ["--memory", memory, "--memory-swap", memory]
        # By its id, so that what runs is what was recorded even if the tag moves meanwhile.
        command = [*engine, "run", *options, *_words(RUN_OPTIONS), image.id]
        remove = [*engine, "rm", "--force", "--volumes", container]
        status = run_process(command, output, log, watched, afterwards=remove, pid_file=pid_file)
    if status == _KILLED:
        raise CollectError(
            f"it was killed, perhaps at the memory limit of {limits.memory_bytes / MIB:,.0f} MiB"
        )
    _check(status, log)
    return Ran(image.digest)


def _limits_memory(podman: list[str]) -> bool:
    """For a user who is not root, Podman ignores the limit unless it has been given that cgroup."""
    return os.geteuid() == 0 or "memory" in _ask([*podman, "info", "--format={{.Host.CgroupControllers}}"])


def _obtain(name: str, log: Log, limits: Limits, pull: bool) -> tuple[list[str], _Image]:
    """The first engine that has the image, or else the first engine once it has pulled it."""
    engines = _engines()
    if not pull:
        for engine in engines:
            if image := _inspect(engine, name):
                return engine, image
    unwatched = limits._replace(memory_bytes=0)
    failed = run_process([*engines[0], "pull", name], io.BytesIO(), log, unwatched)
    if failed or not (image := _inspect(engines[0], name)):
        raise CollectError(f"the image {name} could not be pulled: {masked(log.last_line)}")
    return engines[0], image


def _engines() -> list[list[str]]:
    if chosen := _words(ENGINE):
        return [chosen]
    if found := [[engine] for engine in ("podman", "docker") if shutil.which(engine)]:
        return found
    raise CollectError(f"neither podman nor docker is installed; install one, or set {ENGINE}")


def _words(variable: str) -> list[str]:
    try:
        return shlex.split(os.environ.get(variable, ""))
    except ValueError as error:
        raise UsageError(f"{variable} cannot be split into words: {error}.") from None


def _inspect(engine: list[str], name: str) -> _Image | None:
    try:
        found = json.loads(_ask([*engine, "image", "inspect", name]))[0]
    except (ValueError, IndexError):
        return None
    # An image that came from several repositories has a digest in each.
    repository = re.sub(r"(:[^/]*)?(@.*)?$", "", name)
    known = [text.partition("@") for text in found.get("RepoDigests") or ()]
    digests = [digest for where, _, digest in known if where.endswith(repository)]
    local = f"sha256:{found['Id'].removeprefix('sha256:')}"
    digest = found["Digest"] if found.get("Digest") in digests else next(iter(digests), local)
    return _Image(found["Id"], name.partition("@")[2] or digest)


def _ask(command: list[str]) -> str:
    answer = io.BytesIO()
    run_process(command, answer, Log(io.BytesIO()), Limits(_ANSWER_SECONDS, 0))
    return answer.getvalue().decode(errors="replace")


def _check(status: int, log: Log) -> None:
    if status:
        how = f"exited with status {status}" if status > 0 else f"was killed by signal {-status}"
        raise CollectError(f"it {how}" + (f", saying: {masked(log.last_line)}" if log.last_line else ""))


class _Parameters(msgspec.Struct):
    max_memory_bytes: Annotated[int, msgspec.Meta(gt=0)] = Limits().memory_bytes
    pull: bool = False


class Container:
    def recognises(self, url: str) -> bool:
        """Nothing is run unless an endpoint asks for this plugin by name."""
        return False

    def collect(self, endpoint: Endpoint, session: Session, target: Path) -> str:
        options = options_of(endpoint)
        log = session.root / ".headwater" / "logs" / f"{endpoint.hash}.log"
        try:
            own = msgspec.convert(endpoint.parameters, _Parameters, strict=False)
            limits = Limits(options.max_seconds, own.max_memory_bytes, options.max_bytes)
            run(target, log, image=endpoint.url.removeprefix("container:"), limits=limits, pull=own.pull)
        except msgspec.ValidationError as error:
            raise CollectError(f"its parameters are wrong: {error}") from None
        except UsageError as error:
            raise CollectError(str(error)) from None
        return "application/x-ndjson"


plugin = Container()
