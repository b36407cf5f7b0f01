"""One endpoint of a collection: fetched, compared with what it gave last, and kept if it is new."""

import os
import threading
from pathlib import Path
from typing import NamedTuple

from headwater.collect import inherited
from headwater.collect.fetch import Fetched, fetch
from headwater.collect.gist import gist
from headwater.collect.hosts import Hosts
from headwater.collect.memory import Memo
from headwater.model.resource import Endpoint
from headwater.model.settings import fingerprint
from headwater.workspace.collection import Collection, hash_of_file

# Comparing needs the processor and memory, so doing many at once gains nothing.
_COMPARING = threading.Lock()


class Job(NamedTuple):
    collection: Collection
    endpoint: Endpoint
    # The resource that the endpoint gave last, if any, and what is remembered of that.
    last: str
    memo: Memo | None


def visit(job: Job, root: Path, scratch: Path, hosts: Hosts) -> tuple[Fetched, Memo]:
    """Leaves the memo's resource in the collection's folder, or raises CollectError."""
    collection, endpoint, last, memo = job
    settings = fingerprint(endpoint.plugin, repr(endpoint.parameters))
    held = bool(last) and collection.path(last).is_file()
    validators = memo.validators if memo and held and memo.settings == settings else None
    path = scratch / os.urandom(8).hex()
    try:
        fetched = fetch(endpoint, path, root, hosts, validators)
        if memo and fetched.status == 304:
            return fetched, memo
        reply = hash_of_file(path)
        if last and reply != last and _says_the_same(job, path, reply, fetched):
            return fetched, Memo(last, reply, bool(memo and memo.original), settings, fetched.validators)
        collection.keep(path, reply)
        return fetched, Memo(reply, reply, True, settings, fetched.validators)
    finally:
        path.unlink(missing_ok=True)


def _says_the_same(job: Job, path: Path, reply: str, fetched: Fetched) -> bool:
    held = job.collection.path(job.last)
    if job.memo and job.memo.reply == reply and held.is_file():
        return True
    may_be_edited = not (job.memo and job.memo.original)
    with _COMPARING:
        if may_be_edited and (body := inherited.as_edited(path, job.last, wfs=job.endpoint.plugin == "wfs")):
            # A checkout may have the lists without the files, and this is that file to the byte.
            path.write_bytes(body)
            job.collection.keep(path, job.last)
            return True
        if not held.is_file():
            return False
        if gist(path) == gist(held):
            return True
        return may_be_edited and bool(fetched.plugin) and inherited.same_features(path, held)
