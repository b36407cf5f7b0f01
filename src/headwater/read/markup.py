"""Tells the web pages and error reports that servers send in place of data. Loads nothing heavy."""

import html
import re

# A name that is followed by a separator is the header of a table, such as `<id>,name`.
_ROOT = re.compile(
    r"(?:\s*(?:<\?.*?\?>|<!--.*?-->))*+\s*<(?:!doctype\s+)?([\w:.-]+)(?:[\s/]|>(?![,;|]))", re.I | re.S
)
_PAGES = {"html", "head", "body", "meta", "script", "title", "div", "h1", "p", "br", "table"}
_QUOTED = 300


class Markup:
    """The start of a file that may be XML or HTML."""

    def __init__(self, head: str) -> None:
        self._head = head
        # As written, and blank if this is not markup.
        self.root = found[1] if (found := _ROOT.match(head)) else ""
        self.name = self.root.rpartition(":")[2].lower()
        self.is_page = self.name in _PAGES
        self.is_report = self.name.endswith(("exceptionreport", "exception")) or self.name == "error"

    def in_place_of_data(self) -> str:
        """What it is, if it is a page or a report."""
        if self.is_page:
            title = re.search(r"<title[^>]*>([^<]*)", self._head, re.I)
            return "an HTML page" + (f" titled '{words(title[1])}'" if title else "")
        return f"an exception report: {words(self._head)}" if self.is_report else ""


def words(markup: str) -> str:
    """What a page or a report says."""
    text = re.sub(r"(?is)<(script|style).*?</\1>|<!\[CDATA\[|\]\]>|<[^<>]*>", " ", markup)
    return " ".join(html.unescape(text).split())[:_QUOTED]
