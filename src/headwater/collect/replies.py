"""Tells what a service sent from its content, since a 200 is no proof of data."""

import re
from collections.abc import Mapping

from headwater.collect.address import Address
from headwater.collect.page import BOM, Page, ServiceError, words
from headwater.collect.page_csv import CsvPage
from headwater.collect.page_gml import GmlPage
from headwater.collect.page_json import JsonPage
from headwater.collect.plugin import CollectError, Reply, Session
from headwater.read.markup import Markup

_TIMED_OUT = re.compile(r"(?i)time[d ]*out|out ?of ?memory|too (many|large)|try again")
# Web servers in front of services refuse much longer URLs.
_LONGEST_URL = 2000


def ask(session: Session, address: Address, headers: Mapping[str, str] | None = None) -> Reply:
    """One attempt, for protocols that also take their parameters as a form."""
    url, form = address.as_post() if len(address.url) > _LONGEST_URL else (address.url, None)
    return session.request(url, form=form, headers=headers, attempts=1)


def opening(reply: Reply) -> bytes:
    """The reply's first bytes, unless they are those of an error."""
    with reply.path.open("rb") as file:
        head = file.read(64 * 1024).removeprefix(BOM).lstrip()
    if reply.status != 200:
        raise CollectError(f"the service answered {reply.status}, not with the whole result")
    if not head:
        raise ServiceError("the reply is empty", transient=True)
    markup = Markup(head.decode(errors="replace"))
    if markup.is_page:
        raise ServiceError(f"the service sent an HTML page, not data: {words(head)}", transient=True)
    # MapServer can fail after it has sent its headers, and then the report comes below a second set.
    late = head.startswith((b"Status:", b"Content-Type:")) and b"ExceptionReport" in head
    if late or markup.is_report:
        said = words(head)
        raise ServiceError(
            f"the service reported an exception: {said}", transient=bool(_TIMED_OUT.search(said))
        )
    return head


def page_of(reply: Reply, *, csv: bool = False, id_field: str = "") -> Page:
    head = opening(reply)
    if head.startswith(b"{"):
        return JsonPage(reply, id_field)
    if Markup(head.decode(errors="replace")).name.endswith("featurecollection"):
        return GmlPage(reply)
    if csv and b"\x00" not in head and not head.startswith((b"<", b"PK", b"--")):
        return CsvPage(reply)
    return Page(reply)


def countable(page: Page) -> Page:
    if not page.countable:
        raise CollectError("the reply is not a collection of features")
    return page
