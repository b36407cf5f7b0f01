"""Deals a unit's pieces out among tasks. Small ones go together, and a large one is cut."""

import os
from collections.abc import Sequence
from contextlib import ExitStack, suppress

from headwater.flows.feed import opened
from headwater.flows.intake import Piece
from headwater.flows.origins.origin import Origin
from headwater.model.errors import UnreadableError
from headwater.model.limits import MIB
from headwater.read import detect
from headwater.read.spans import spans
from headwater.store.folder import Folder
from headwater.store.originals import Resources

# Each task ends with a part-filled batch of each shape, so fewer tasks are quicker.
SHARE_BYTES = (2 * MIB, 256 * MIB)
SPAN_BYTES = (4 * MIB, 32 * MIB)


def shares(
    pieces: Sequence[Piece], origin: Origin, resources: Resources, folder: Folder, width: int
) -> list[list[Piece]]:
    """Runs of about equal size, enough for `width` tasks at once. `folder` takes what has to be unpacked."""
    total, (least, most) = sum(piece.size for piece in pieces), SHARE_BYTES
    count = max(1, min(total // least, width * (total // (width * most) + 1)))
    span_bytes = min(max(total // count // 8, SPAN_BYTES[0]), SPAN_BYTES[1])
    found: list[list[Piece]] = [[] for _ in range(count)]
    before = 0
    for whole in pieces:
        is_large = width > 1 and whole.size > max(1.1 * total / count, 2 * span_bytes)
        for piece in _cut(whole, origin, resources, folder, span_bytes) if is_large else [whole]:
            found[min(count - 1, (2 * before + piece.size) * count // (2 * total or 1))].append(piece)
            before += piece.size
    return list(filter(None, found))


def _cut(piece: Piece, origin: Origin, resources: Resources, folder: Folder, size: int) -> list[Piece]:
    """One that cannot be read stays whole, for its task to say why."""
    told = origin.told(piece)
    with suppress(UnreadableError), ExitStack() as stack:
        path = stack.enter_context(opened(piece, resources))
        form, plain = stack.enter_context(detect.unpacked(path, told))
        if not told.notes and (found := spans(plain, form, told, size)):
            resource, unpacked = piece.arrival.resource, None
            if plain != path or piece.arrival.member or resources.name_of(resource) != resource:
                unpacked = folder, os.urandom(8).hex()
                folder.put(unpacked[1], plain)
            scale = piece.size / found[-1].end
            return [piece._replace(size=int(own.size * scale), span=own, unpacked=unpacked) for own in found]
    return [piece]
