"""The base of every typed settings model, and their fingerprints."""

from hashlib import sha256

import msgspec


class Settings(msgspec.Struct, frozen=True, forbid_unknown_fields=True, rename="kebab"):
    """Immutable, picklable, and spelt with hyphens in the user's files."""


def fingerprint(*parts: object) -> str:
    """A short name that changes whenever any of the parts does."""
    return sha256(msgspec.msgpack.encode(parts)).hexdigest()[:24]
