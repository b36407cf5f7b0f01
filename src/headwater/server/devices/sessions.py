"""Devices' sessions. They are held in memory, since a client whose key is unknown joins again."""

import time
from collections import OrderedDict, defaultdict
from collections.abc import Callable
from typing import NamedTuple
from uuid import uuid4

IDLE_SECONDS = 600
# Of one token. Past this, the one that has been idle longest ends.
MOST_SESSIONS = 10_000


class Session(NamedTuple):
    device: str
    token_id: str


class Sessions:
    """Only the event loop uses it."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._sessions: dict[str, Session] = {}
        self._used: defaultdict[Session, OrderedDict[str, float]] = defaultdict(OrderedDict)

    def open(self, session: Session) -> str:
        used, stale = self._used[session], self._clock() - IDLE_SECONDS
        while used and (len(used) >= MOST_SESSIONS or next(iter(used.values())) < stale):
            self.close(next(iter(used)))
        key = str(uuid4())
        self._sessions[key], used[key] = session, self._clock()
        return key

    def renew(self, key: str) -> Session | None:
        if (session := self._sessions.get(key)) is None:
            return None
        used = self._used[session]
        if self._clock() - used[key] > IDLE_SECONDS:
            self.close(key)
            return None
        used[key] = self._clock()
        used.move_to_end(key)
        return session

    def close(self, key: str) -> None:
        if session := self._sessions.pop(key, None):
            del self._used[session][key]
