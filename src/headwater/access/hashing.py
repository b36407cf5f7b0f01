"""How passwords and tokens are made safe to keep."""

import hashlib
import secrets
from functools import cache

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError

# OWASP's settings for Argon2id.
_ARGON2 = PasswordHasher(time_cost=2, memory_cost=19 * 1024, parallelism=1)


def new_secret(prefix: str = "") -> str:
    return prefix + secrets.token_urlsafe(32)


def digest(secret: str) -> str:
    """What is kept of a token. It has 256 random bits, so a fast hash suffices."""
    return hashlib.sha256(_bytes(secret)).hexdigest()


def hash_password(password: str) -> str:
    return _ARGON2.hash(_bytes(password))


def is_password(password: str, hashed: str | None) -> bool:
    """Takes as long without a hash as with one, so that timing does not tell which accounts exist."""
    try:
        return _ARGON2.verify(hashed or _decoy(), _bytes(password))
    except VerificationError:
        return False


@cache
def _decoy() -> str:
    return hash_password(new_secret())


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogatepass")
