"""Signing in by name and password, with a limit on guesses that every protocol shares."""

import ipaddress
import logging
import math
import time
from collections import deque
from collections.abc import Callable
from threading import Lock
from typing import NamedTuple

from headwater.access.accounts import Accounts, spelt
from headwater.access.caller import Caller
from headwater.access.credentials import Credentials
from headwater.access.errors import SignInError, TooManyAttemptsError
from headwater.store.catalogue import Catalogue

WINDOW_SECONDS = 300
# The limit for a name is the highest, so that one stranger cannot lock its owner out.
_FOR_BOTH, _FOR_ADDRESS, _FOR_NAME = 5, 30, 50


class _Attempt(NamedTuple):
    at: float
    name: str
    network: str


class SignIns:
    def __init__(self, catalogue: Catalogue, clock: Callable[[], float] = time.monotonic) -> None:
        self._catalogue, self._clock = catalogue, clock
        self._failed: deque[_Attempt] = deque()
        self._lock = Lock()

    def check(self, name: str, password: str, address: str, *, or_token: bool = False) -> Caller:
        """Raises SignInError, or its TooManyAttemptsError. With `or_token`, the user's token does as well."""
        user = Credentials(self._catalogue).holder("token", password) if or_token else None
        if user and user.name == spelt(name):
            return user.caller
        name, network = spelt(name), network_of(address)
        # One at a time, so that guesses sent at once are counted, and cannot take every core.
        with self._lock:
            self._admit(name, network)
            if user := Accounts(self._catalogue).with_password(name, password):
                self._failed = deque(other for other in self._failed if other[1:] != (name, network))
                return user.caller
            self._failed.append(_Attempt(self._clock(), name, network))
        # Without the name, since people type their passwords there.
        logging.getLogger("headwater.access").warning("A sign-in from %r failed.", network)
        raise SignInError("The user name or the password is wrong.")

    def _admit(self, name: str, network: str) -> None:
        now = self._clock()
        while self._failed and self._failed[0].at <= now - WINDOW_SECONDS:
            self._failed.popleft()
        by_name = [attempt for attempt in self._failed if attempt.name == name]
        for attempts, most in (
            ([attempt for attempt in by_name if attempt.network == network], _FOR_BOTH),
            ([attempt for attempt in self._failed if attempt.network == network], _FOR_ADDRESS),
            (by_name, _FOR_NAME),
        ):
            if len(attempts) >= most:
                raise TooManyAttemptsError(math.ceil(attempts[-most].at + WINDOW_SECONDS - now))


def network_of(address: str) -> str:
    """One IPv6 customer has a whole /64."""
    try:
        parsed = ipaddress.IPv6Address(address)
    except ValueError:
        return address
    return str(parsed.ipv4_mapped or ipaddress.IPv6Network((int(parsed), 64), strict=False))
