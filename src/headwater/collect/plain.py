"""Endpoints with no plugin: one file over HTTP, or from this machine."""

import shutil
import time
from itertools import count
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

import httpx

from headwater.collect.hosts import RETRY_AFTER_CEILING_SECONDS, retry_after
from headwater.collect.options import options_of
from headwater.collect.plugin import CollectError, Reply
from headwater.collect.session import HttpSession, Validators
from headwater.collect.vetting import Ends
from headwater.model.policy import ASK_ADMIN, Policy
from headwater.model.resource import Endpoint

# What ArcGIS Hub says while it builds a download.
_PENDING = {"pending", "inprogress", "processing", "exportingdata", "pagingdata", "convertingdata", "queued"}


def download(url: str, session: HttpSession, validators: Validators | None) -> Reply:
    """The file, once the server has finished making it."""
    patience = session.options.max_pending_seconds
    deadline = time.monotonic() + patience
    for attempt in count(1):
        reply = session.request(url, validators=validators)
        message = Ends(reply.path).message()
        state = str(message.get("status", "")).lower()
        if state == "completed" and isinstance(result := message.get("resultUrl"), str):
            return _whole(session.request(result))
        if state == "failed" or not (reply.status == 202 or state in _PENDING):
            break
        reply.path.unlink()
        if (left := deadline - time.monotonic()) <= 0:
            raise CollectError(f"the download was still pending after {patience:g} s")
        if wait := retry_after(httpx.Headers({"retry-after": reply.headers.get("retry-after", "")})):
            session.sleep(min(wait, RETRY_AFTER_CEILING_SECONDS, left))
        else:
            session.pause(attempt)
    return _whole(reply)


def _whole(reply: Reply) -> Reply:
    if reply.status == 304:
        return reply
    ends = Ends(reply.path)
    ends.check_data()
    if reply.status == 206:
        raise CollectError("the reply is only a part of the file")
    if not reply.headers.keys() & {"content-length", "transfer-encoding"}:
        ends.check_whole()
    if ends.is_first_page and urlsplit(reply.url).path.lower().rstrip("/").endswith("/query"):
        raise CollectError("the reply is only the first page of a layer. Set the plugin to arcgis")
    return reply


def copy_file(endpoint: Endpoint, target: Path, root: Path, policy: Policy) -> None:
    """`file:data/a.csv` is in the workspace, and `file:///data/a.csv` anywhere."""
    parts = urlsplit(endpoint.url)
    if parts.netloc not in ("", "localhost"):
        raise CollectError("a file: URL names no host. Write file:data/a.csv, or file:///data/a.csv")
    path = root / url2pathname(parts.path)
    if not policy.may_open(path):
        raise CollectError(f"only an admin may read that folder. {ASK_ADMIN}"[:-1])
    if not path.is_file():
        raise CollectError("the file is missing")
    if path.stat().st_size > (most := options_of(endpoint).max_bytes):
        raise CollectError(f"it is larger than the limit of {most:,} bytes")
    shutil.copyfile(path, target)
    Ends(target).check_data()
