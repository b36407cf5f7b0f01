"""Whether any process on this machine has a workspace open. If none has, `gc` need not wait for readers."""

import fcntl
import os
import weakref
from contextlib import suppress
from pathlib import Path


def attend(root: Path, holder: object) -> None:
    """For as long as `holder` lives. The lock is on the folder itself, so reading leaves no file behind."""
    with suppress(OSError):
        descriptor = os.open(root, os.O_RDONLY)
        weakref.finalize(holder, os.close, descriptor)
        fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)


def is_deserted(root: Path) -> bool:
    descriptor = os.open(root, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        return False
    finally:
        os.close(descriptor)
    return True
