"""What is remembered of each endpoint between runs. Losing it costs a download or a comparison."""

from collections.abc import Mapping

import msgspec

from headwater.collect.session import Validators
from headwater.store.folder import Folder


class Memo(msgspec.Struct, frozen=True):
    resource: str
    # The hash of the last reply, which was this resource or as good as it.
    reply: str
    # Whether the resource is known to be a reply as it came, and not one that digital-land edited.
    original: bool
    # A fingerprint of the plugin and parameters that the validators were got with.
    settings: str
    validators: Validators | None = None


def recall(cache: Folder, collection: str) -> dict[str, Memo]:
    try:
        return msgspec.json.decode(
            (cache / "collect").read(f"{collection}.json") or b"{}", type=dict[str, Memo]
        )
    except msgspec.DecodeError:
        return {}


def remember(cache: Folder, collection: str, memos: Mapping[str, Memo]) -> None:
    (cache / "collect").write(
        f"{collection}.json", msgspec.json.encode(recall(cache, collection) | dict(memos))
    )
