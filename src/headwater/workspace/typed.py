"""What YAML and TOML files have in common."""

import math
import re
import unicodedata
from pathlib import Path

import msgspec

from headwater.model import limits
from headwater.model.errors import ConfigError, Place
from headwater.model.profile import Profile
from headwater.read.text import encoding_of

_LEAD = re.compile(r"(?m)^[ \xa0-]*(?:[\w-]+[ \xa0]*[:=][ \xa0]*)?")


def text_of(path: Path, shown: str) -> str:
    if path.stat().st_size > limits.SETTINGS_BYTES:
        problem = f"the file is larger than {limits.SETTINGS_BYTES // limits.MIB} MiB"
        raise ConfigError(Place(shown), problem, "Is it the right one?")
    if (data := path.read_bytes()).isascii() and b"\0" not in data:
        return data.decode()
    return data.decode(encoding_of(data, Profile().encodings), "replace").removeprefix("\ufeff")


def tidied(text: str) -> str:
    """A web page's no-break spaces are mended where they stand before a value."""
    if "\xa0" in text:
        text = _LEAD.sub(lambda lead: lead[0].replace("\xa0", " "), text)
    return unicodedata.normalize("NFC", re.sub("\r(?!\n)", "\n", text))


def too_deep(shown: str) -> ConfigError:
    return ConfigError(Place(shown), "it is nested too deeply", "Look for brackets that are never closed.")


def has_usable_numbers(value: object) -> bool:
    """No setting has a use for nan, infinity, or more than 64 bits."""
    if isinstance(value, msgspec.Struct):
        value = msgspec.structs.astuple(value)
    if isinstance(value, dict | list | tuple):
        return all(map(has_usable_numbers, value.values() if isinstance(value, dict) else value))
    if isinstance(value, float):
        return math.isfinite(value)
    return not isinstance(value, int) or abs(value) < 2**63
