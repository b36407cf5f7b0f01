"""Pages of GML. Features are cut out and joined as bytes, so nothing in them changes."""

import re
from array import array
from collections.abc import Iterator, Mapping, Sequence
from typing import BinaryIO, Self
from xml.parsers import expat

from headwater.collect.page import BOM, Page, ServiceError, whole_number, words
from headwater.collect.plugin import CollectError, Reply

_MEMBERS = {"member", "featureMember", "featureMembers"}
_FAULTS = {"ExceptionReport", "ServiceExceptionReport", "truncatedResponse"}
_TAG = re.compile(rb"""<([^\s/>]+)(?:"[^"]*"|'[^']*'|[^"'>])*>""")
_ID = re.compile(rb"""\s(?:gml\w*:id|fid)=["']([^"']*)["']""")
_PLAIN = re.compile(rb"<((?!gml)(?:[\w.-]+:)?([^\s/>:]+))>([^<]+)</\1>")
_OF_ONE_PAGE = re.compile(rb"""\s+(?:timeStamp|next|previous)=(?:"[^"]*"|'[^']*')""")
_RETURNED = re.compile(rb"""(\s(?:numberReturned|numberOfFeatures)=["'])\d+""")
_ORDINATE = re.compile(rb"-?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?(?=[^<>]*<)")


class _Outline:
    """Where a collection's features start and end."""

    def __init__(self, data: bytes) -> None:
        self.edges = array("q")
        self.attributes: dict[str, str] = {}
        self.root = self.member = -1
        self._data = data
        self._path: list[str] = []
        self._depth = 0
        self._ended = False
        # Servers misstate their encoding, and in Latin-1 any byte will do.
        self._parser = expat.ParserCreate("iso-8859-1")
        self._parser.StartElementHandler, self._parser.EndElementHandler = self._start, self._end
        try:
            self._parser.Parse(data, True)
        except expat.ExpatError as error:
            raise CollectError(f"the reply is cut off, or not XML ({error})", transient=True) from None
        finally:
            del self._parser

    def _close(self) -> None:
        """A feature runs up to the next tag, which is right for an empty element too."""
        if self._ended:
            self.edges.append(self._parser.CurrentByteIndex)
            self._ended = False

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        self._close()
        name, at = tag.rpartition(":")[2], self._parser.CurrentByteIndex
        if name in _FAULTS:
            said = words(self._data[at : at + 5000])
            raise ServiceError(f"the service broke off its reply: {said}", transient=True)
        if self._depth:
            self._depth += 1
        elif self._path and self._path[-1] in _MEMBERS and name != "FeatureCollection":
            self.edges.append(at)
            self._depth = 1
        else:
            if not self._path:
                self.root, self.attributes = at, attributes
            elif name in _MEMBERS and self.member < 0:
                self.member = at
            self._path.append(name)

    def _end(self, _: str) -> None:
        self._close()
        if self._depth:
            self._depth -= 1
            self._ended = not self._depth
        else:
            self._path.pop()


class GmlPage(Page):
    countable = True

    def __init__(self, reply: Reply) -> None:
        super().__init__(reply)
        data = self._read()
        outline = _Outline(data)
        self._edges = outline.edges
        self._head = data[: max(outline.member, 0)]
        self._root, self._member = (_tag(data, at) for at in (outline.root, outline.member))
        self.total = whole_number(outline.attributes.get("numberMatched"))
        # Before WFS 2.0 this is the total only in a reply to `resultType=hits`.
        self.stated = whole_number(outline.attributes.get("numberOfFeatures"))
        self.index((_id(feature), _ID.sub(b"", feature)) for feature in self._features(data))

    def _read(self) -> bytes:
        return self.reply.path.read_bytes().removeprefix(BOM).lstrip()

    def _features(self, data: bytes) -> Iterator[bytes]:
        for start, end in zip(self._edges[::2], self._edges[1::2], strict=True):
            yield data[start:end].rstrip()

    def records(self) -> Iterator[Mapping[str, object]]:
        for feature in self._features(self._read()):
            yield {name.decode(errors="replace"): cell for _, name, cell in _PLAIN.findall(feature)}

    def join(self, pages: Sequence[Self], file: BinaryIO) -> None:
        prologue, root, bounds = self._head.partition(self._root)
        root = _RETURNED.sub(rb"\g<1>%d" % sum(page.size for page in pages), _OF_ONE_PAGE.sub(b"", root))
        file.write(
            prologue + root + _widened(bounds, [page._head.partition(page._root)[2] for page in pages])
        )
        opening, closing = self._member, _closing(self._member)
        between = b"\n" if closing.endswith(b"featureMembers>") else closing + b"\n" + opening
        for number, page in enumerate(pages):
            file.write(between if number else opening)
            file.write(between.join(page._features(page._read())))
        file.write(closing + b"\n" + _closing(self._root) + b"\n")


def _tag(data: bytes, at: int) -> bytes:
    found = _TAG.match(data, at) if at >= 0 else None
    return found[0] if found else b""


def _closing(tag: bytes) -> bytes:
    return _TAG.sub(rb"</\1>", tag)


def _id(feature: bytes) -> bytes | None:
    found = _ID.search(_tag(feature, 0))
    return found[1] if found else None


def _widened(bounds: bytes, of_pages: list[bytes]) -> bytes:
    """The envelope of every page. It has to stay, as it may be the only place that names the CRS."""
    bounds, *of_pages = (re.sub(rb"(?s)<!--.*?-->", b"", text) for text in (bounds, *of_pages))
    boxes = [_ORDINATE.findall(text) for text in of_pages]
    if any(len(box) != 4 for box in boxes):
        return bounds
    picks = zip((min, min, max, max), zip(*boxes, strict=True), strict=True)
    corners = (pick(ordinates, key=float) for pick, ordinates in picks)
    return _ORDINATE.sub(lambda _: next(corners), bounds)
