"""Pages of GeoJSON and Esri JSON. Values are never parsed, so they stay as written."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, BinaryIO, Self

import msgspec
from msgspec import Raw

from headwater.collect.page import BOM, Page, ServiceError, whole_number
from headwater.collect.plugin import CollectError, Reply

AUTHENTICATION = (401, 403, 498, 499)
_CUT_SHORT = "exceededTransferLimit"
_OF_ONE_PAGE = {"features", "bbox", "links", "next", "numberReturned", "timeStamp", _CUT_SHORT}
_NULL = Raw(b"null")


class _Feature(msgspec.Struct):
    id: Raw = _NULL
    geometry: Raw = _NULL
    properties: Raw = _NULL
    attributes: Raw = _NULL

    def record(self) -> dict[str, Raw]:
        record = _record(self.properties if self.attributes == _NULL else self.attributes)
        return record if isinstance(record, dict) else {}


_members = msgspec.json.Decoder(dict[str, Raw]).decode
_record = msgspec.json.Decoder(dict[str, Raw] | list[Raw] | None).decode
_items = msgspec.json.Decoder(list[Raw] | None).decode
_feature = msgspec.json.Decoder(_Feature).decode


def members(reply: Reply) -> dict[str, Raw]:
    """The reply's object, unless it is an error sent as a success."""
    try:
        found = _members(reply.path.read_bytes().removeprefix(BOM))
    except (ValueError, RecursionError) as error:
        raise ServiceError(f"the reply is cut off, or not a JSON object ({error})", transient=True) from None
    for name in ("error", "exceptions"):
        if said := value(found, name):
            raise _error(said)
    return found


def value(found: Mapping[str, Raw], name: str) -> Any:
    return msgspec.json.decode(bytes(found.get(name, _NULL)).decode(errors="replace"))


def _error(said: Any) -> CollectError:
    code = whole_number(said.get("code")) if isinstance(said, dict) else None
    if code:
        details = said.get("details") or []
        parts = [said.get("message"), *(details if isinstance(details, list) else [details])]
        said = f"{code} " + "; ".join(dict.fromkeys(str(part) for part in parts if part))
    cause = "authentication failed" if code in AUTHENTICATION else "the service reported an error"
    transient = code is not None and (code == 429 or code >= 500)
    return ServiceError(f"{cause}: {' '.join(str(said).split())[:300]}", status=code, transient=transient)


class JsonPage(Page):
    countable = True

    def __init__(self, reply: Reply, id_field: str = "") -> None:
        super().__init__(reply)
        found = members(reply)
        if "features" not in found:
            said = " ".join(reply.path.read_bytes()[:200].decode(errors="replace").split())
            raise ServiceError(f"the reply holds no features: {said}")
        self.total = whole_number(value(found, "numberMatched") or value(found, "totalFeatures"))
        self.links = value(found, "links")
        self.more = value(found, _CUT_SHORT) is True
        # Some versions of ArcGIS put the flag among the collection's properties.
        if isinstance(properties := value(found, "properties"), dict) and _CUT_SHORT in properties:
            self.more |= properties[_CUT_SHORT] is True
        # Where the server would not sort, the order in which to write the features.
        self.order: Sequence[int] | None = None
        try:
            features = map(_feature, _items(found["features"]) or ())
            self.index(self._identify(feature, id_field) for feature in features)
        except ValueError as error:
            raise CollectError(f"the reply's features are malformed ({error})") from None

    @staticmethod
    def _identify(feature: _Feature, id_field: str) -> tuple[object, object]:
        name = bytes(feature.record().get(id_field, feature.id) if id_field else feature.id)
        content = bytes(feature.geometry), bytes(feature.properties), bytes(feature.attributes)
        return None if name == b"null" else int(name) if name.lstrip(b"-").isdigit() else name, content

    def sort_by_id(self) -> None:
        # The hash of an object id is that number.
        if self.ids:
            self.order = sorted(range(self.size), key=self.ids.__getitem__)

    def features(self) -> list[Raw]:
        features = _items(members(self.reply)["features"]) or []
        return [features[index] for index in self.order] if self.order else features

    def records(self) -> Iterator[Mapping[str, object]]:
        for feature in self.features():
            record = {name: bytes(cell) for name, cell in _feature(feature).record().items()}
            yield {name: cell for name, cell in record.items() if not cell.startswith((b"{", b"[", b"null"))}

    def join(self, pages: Sequence[Self], file: BinaryIO) -> None:
        kept = {name: raw for name, raw in members(self.reply).items() if name not in _OF_ONE_PAGE}
        if _CUT_SHORT.encode() in bytes(kept.get("properties", b"")):
            del kept["properties"]
        file.write(msgspec.json.encode(kept | {"features": []}).removesuffix(b"]}"))
        for number, page in enumerate(pages):
            file.write(b",\n" if number else b"\n")
            file.write(b",\n".join(page.features()))
        file.write(b"]}")
