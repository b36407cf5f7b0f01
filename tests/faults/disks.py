"""A disk that can be filled at will."""

import os
import resource
import shutil
import subprocess
from contextlib import contextmanager

_ROOMY = 8 * 2**30


class Disk:
    """A tmpfs at `path`. For a user who cannot mount one, a limit on the size of files stands in."""

    def __init__(self, path):
        self.path = path

    def __enter__(self):
        self.path.mkdir()
        self.is_real = os.getuid() == 0 and self._mount(f"size={_ROOMY}")
        return self

    def __exit__(self, *_):
        if self.is_real:
            subprocess.run(["umount", "--lazy", self.path], check=True)

    def _mount(self, options):
        command = ["mount", "-t", "tmpfs", "-o", options, "tmpfs", self.path]
        return subprocess.run(command, capture_output=True).returncode == 0

    @contextmanager
    def with_room_for(self, size):
        # It is refused if more has been written meanwhile, and a size of 0 would be no limit.
        sizes = (max(1, shutil.disk_usage(self.path).used + size) for _ in range(100))
        assert any(self._mount(f"remount,size={own}") for own in sizes)
        yield
        assert self._mount(f"remount,size={_ROOMY}")

    def full(self, victim):
        return self.with_room_for(0) if self.is_real else _limited(victim)


@contextmanager
def _limited(victim):
    usual = victim.process.rlimit(resource.RLIMIT_FSIZE)
    victim.process.rlimit(resource.RLIMIT_FSIZE, (0, usual[1]))
    yield
    if victim.status is None:
        victim.process.rlimit(resource.RLIMIT_FSIZE, usual)
