"""Calls one function in a process of its own, which can be killed whatever a file or a pattern makes it do.

It reads a pickled Errand on stdin, and writes pickled messages to stdout: ("progress", (step, done, total))
any number of times, and then ("done", result) or ("failed", message).
"""

import os
import pickle
import signal
import sys
from collections.abc import Callable
from pathlib import Path
from threading import Lock
from typing import Any, NamedTuple

from headwater.api.base import WorkspaceBase
from headwater.model.errors import message_of
from headwater.model.masking import masked
from headwater.model.policy import Policy

LONGEST_SECONDS = 1800


class Errand(NamedTuple):
    root: Path
    policy: Policy
    # Takes a Context, and then the arguments.
    function: Callable[..., Any]
    arguments: tuple[Any, ...]

    def run(self, tell: Callable[[str, Any], None]) -> None:
        try:
            workspace = WorkspaceBase(
                self.root, policy=self.policy, progress=lambda *now: tell("progress", now)
            )
            with workspace._context() as context:
                result = self.function(context, *self.arguments)
        except Exception as error:
            if (message := message_of(error)) is None:
                raise
            tell("failed", masked(message))
        else:
            tell("done", result)


def main() -> None:
    # The system sees to this, since a pattern can keep every thread of Python's waiting.
    signal.alarm(LONGEST_SECONDS)
    messages, turn = os.fdopen(os.dup(sys.stdout.fileno()), "wb"), Lock()
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())

    def tell(kind: str, content: object) -> None:
        with turn:
            pickle.dump((kind, content), messages)
            messages.flush()

    pickle.load(sys.stdin.buffer).run(tell)
    os._exit(0)


if __name__ == "__main__":
    main()
