"""Telling data from what servers send in its place, often with a 200."""

import json
import os
import re
from pathlib import Path
from typing import Any

from headwater.collect.body import CUT_OFF
from headwater.collect.plugin import CollectError
from headwater.read.markup import Markup

_END_BYTES = 64 * 1024
_JSON = re.compile(r'\{\s*"|\[\s*[\[{]')
_FIRST_PAGE = re.compile(r'"exceededTransferLimit"\s*:\s*true')


class Ends:
    """The start and the end of a file, as text in which ASCII is right whatever the encoding."""

    def __init__(self, path: Path) -> None:
        with path.open("rb") as file:
            head = file.read(_END_BYTES)
            self.size = file.seek(0, os.SEEK_END)
            file.seek(max(0, self.size - _END_BYTES))
            self.head, self.tail = _text(head.lstrip(b"\xef\xbb\xbf\xff\xfe")), _text(file.read())
        self._markup = Markup(self.head)
        self.root = self._markup.root
        self.is_json = bool(_JSON.match(self.head))

    def message(self) -> dict[str, Any]:
        """The file as a small JSON object with no records in it, or else an empty one."""
        try:
            found = json.loads(self.head) if self.is_json and self.size <= _END_BYTES else None
        except (ValueError, RecursionError):
            return {}
        if not isinstance(found, dict):
            return {}
        rest = (value for name, value in found.items() if name not in ("error", "errors", "exceptions"))
        return {} if any(map(_holds_records, rest)) else found

    @property
    def is_first_page(self) -> bool:
        return self.is_json and bool(_FIRST_PAGE.search(self.head + self.tail))

    def check_whole(self) -> None:
        """For a body of no stated length, of which only the content can show that it is all there."""
        if (self.is_json and not self.tail.endswith(("}", "]"))) or (
            self.root and f"</{self.root}" not in self.tail and self.head.count("<") > 2
        ):
            raise CollectError(CUT_OFF, transient=True)

    def check_data(self) -> None:
        if not self.head and self.size <= _END_BYTES:
            raise CollectError("the reply is empty")
        if what := self._markup.in_place_of_data():
            raise CollectError(f"the reply is {what}")
        if error := _error_in(self.message()):
            raise CollectError(f"the reply is an error: {error}")


def _error_in(message: dict[str, Any]) -> str:
    error = message.get("error") or message.get("errors") or message.get("exceptions")
    if isinstance(error, dict) and error.get("code") in (401, 403, 498, 499):
        return f"authentication is needed ({error['code']} {error.get('message', '')})"
    failed = message.get("success") is False or str(message.get("status")).lower() in ("error", "failed")
    if error or failed or message.keys() == {"code", "description"}:
        return json.dumps(error if isinstance(error, dict | list) else message, ensure_ascii=False)
    return ""


def _holds_records(value: object) -> bool:
    if isinstance(value, dict):
        return "coordinates" in value or any(map(_holds_records, value.values()))
    return isinstance(value, list) and any(isinstance(item, dict | list) for item in value)


def _text(data: bytes) -> str:
    return data.replace(b"\x00", b"").decode(errors="replace").strip()
