"""How often those who have not signed in may call."""

import math
import time
from collections import Counter

from fastapi import HTTPException

from headwater.access.sign_ins import network_of
from headwater.model.limits import REQUESTS_A_MINUTE
from headwater.server.state import is_loopback


class Rate:
    """Only the event loop uses it."""

    def __init__(self, setting: int | None) -> None:
        self._most = REQUESTS_A_MINUTE if setting is None else setting
        # Behind a proxy that it has not been told of, everyone would share one count.
        self._spares_loopback = setting is None
        self._counts, self._ends = Counter[str](), 0.0

    def count(self, address: str) -> None:
        if not self._most or (self._spares_loopback and is_loopback(address)):
            return
        if (now := time.monotonic()) >= self._ends:
            self._counts, self._ends = Counter(), now + 60
        self._counts[network := network_of(address)] += 1
        if self._counts[network] > self._most:
            said = f"That is more than the limit of {self._most:,} requests a minute. Wait, or sign in."
            raise HTTPException(429, said, {"Retry-After": str(math.ceil(self._ends - now))})
