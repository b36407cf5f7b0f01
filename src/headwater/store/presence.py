"""Whether any process on this machine has a workspace open. If none has, `gc` need not wait for readers."""

import os
import weakref
from contextlib import ExitStack, suppress
from pathlib import Path


def attend(root: Path, holder: object) -> None:
    """For as long as `holder` lives. The lock is on the folder itself, so reading leaves no file behind."""
    # Windows has no such lock, so a workspace there is never deserted.
    with suppress(OSError, ImportError):
        import fcntl

        descriptor = os.open(root, os.O_RDONLY)
        weakref.finalize(holder, os.close, descriptor)
        fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)


def is_deserted(root: Path) -> bool:
    with suppress(OSError, ImportError), ExitStack() as stack:
        import fcntl

        stack.callback(os.close, descriptor := os.open(root, os.O_RDONLY))
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return True
    return False
