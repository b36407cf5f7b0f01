"""One endpoint to one file."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from headwater.collect import plain, registry
from headwater.collect.hosts import Hosts
from headwater.collect.plugin import CollectError
from headwater.collect.session import HttpSession, StatusError, Validators
from headwater.collect.vetting import Ends
from headwater.model.errors import is_full_disk
from headwater.model.masking import masked
from headwater.model.policy import Policy
from headwater.model.resource import Endpoint

_CAUSE_CHARACTERS = 300


@dataclass(frozen=True)
class Fetched:
    content_type: str = ""
    # The plugin that was used, whether set or recognised.
    plugin: str = ""
    # With 304 no file is written.
    status: int = 200
    validators: Validators | None = None


def fetch_one(endpoint: Endpoint, target: Path, root: Path, policy: Policy | None = None) -> Fetched:
    """Writes the endpoint's data to `target`, or raises CollectError. `root` is the workspace."""
    with Hosts(policy=policy) as hosts:
        return fetch(endpoint, target, root, hosts)


def fetch(
    endpoint: Endpoint, target: Path, root: Path, hosts: Hosts, validators: Validators | None = None
) -> Fetched:
    """As `fetch_one`, within a run."""
    try:
        with (
            TemporaryDirectory(prefix=".fetch-", dir=target.parent, ignore_cleanup_errors=True) as scratch,
            scrubbing(endpoint, hosts, root, Path(scratch)) as session,
        ):
            if endpoint.url.lower().startswith("file:") and endpoint.plugin in registry.OWN:
                plain.copy_file(endpoint, target, root, session.policy)
                return Fetched()
            fetched = _fetch(endpoint, session, target, validators)
            if fetched.status != 304:
                session.secrets.blot(target)
            return fetched
    except CollectError:
        target.unlink(missing_ok=True)
        raise


@contextmanager
def scrubbing(endpoint: Endpoint, hosts: Hosts, root: Path, scratch: Path) -> Iterator[HttpSession]:
    """A session, in whose use whatever goes wrong is a CollectError that holds no secret.

    A full disk is no fault of the endpoint's, and stops the run.
    """
    scrubbed: Callable[[str], str] = masked
    try:
        session = HttpSession(endpoint, hosts, root, scratch)
        scrubbed = session.secrets.scrubbed
        yield session
        return
    except CollectError as error:
        failure = error
    except Exception as error:
        if isinstance(error, OSError) and is_full_disk(error):
            raise
        # A plugin may raise anything, and the run must go on.
        failure = CollectError(f"{type(error).__name__}: {error}")
    kind = StatusError if isinstance(failure, StatusError) else CollectError
    cause = " ".join(scrubbed(str(failure)).split())[:_CAUSE_CHARACTERS]
    raise kind(cause, status=failure.status, transient=failure.transient) from None


def _fetch(endpoint: Endpoint, session: HttpSession, target: Path, validators: Validators | None) -> Fetched:
    if name := registry.plugin_for(endpoint):
        # Another's plugin may reach whatever it likes.
        if session.policy.restricted and (name == "container" or name not in registry.OWN):
            raise CollectError(f"only an admin may use the plugin {name}")
        content_type = registry.load(name).collect(endpoint, session, target)
        Ends(target).check_data()
        return Fetched(content_type, name)
    reply = plain.download(endpoint.url, session, validators)
    content_type = session.secrets.scrubbed(reply.headers.get("content-type", ""))
    if reply.status == 304:
        return Fetched(content_type, status=304, validators=validators)
    reply.path.replace(target)
    return Fetched(content_type, status=reply.status, validators=Validators.of(reply))
