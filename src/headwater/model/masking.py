"""Hiding the secrets that people write into URLs."""

import re

MASK = "***"
_PASSWORD = re.compile(r"(://[^/?#:@\s]*:)[^/?#\s]*@")
_LONE_USER = re.compile(r"(://)[^/?#:@\s]+@")
_KEY = re.compile(
    r"([?&;#][\w.%-]*?(?:key|token|secret|password|passwd|pwd|signature|credentials?)=|"
    r"[?&;#](?:sig|auth|authorization|code|pass|jwt)=)[^&#\s]+",
    re.IGNORECASE,
)


def masked(url: str) -> str:
    """A URL, or text that holds some, without passwords or query values that look like keys."""
    return _KEY.sub(rf"\1{MASK}", _PASSWORD.sub(rf"\1{MASK}@", _LONE_USER.sub(rf"\1{MASK}@", url)))
