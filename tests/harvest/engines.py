"""A real Podman with a store of its own, and images made from this machine's programs."""

import io
import json
import re
import shlex
import shutil
import subprocess
import tarfile

# What Podman needs where it is itself inside a container or a small virtual machine.
RUNTIME = ["--runtime", "runc"]
RUN_OPTIONS = "--network=none --ulimit nofile=1024:1024 --ulimit nproc=1024:1024"
PROGRAMS = ("sh", "cat", "env", "sleep", "head", "tail")


class Podman:
    def __init__(self, folder):
        self.folder = folder
        own = ["--root", folder / "store", "--runroot", folder / "run", "--tmpdir", folder / "tmp"]
        self.command = [
            "podman",
            *map(str, own),
            "--storage-driver",
            "vfs",
            "--events-backend",
            "none",
            *RUNTIME,
        ]
        self.setting = shlex.join(self.command)

    def __call__(self, *arguments, **options):
        done = subprocess.run([*self.command, *arguments], capture_output=True, **options)
        assert done.returncode == 0, done.stderr.decode()
        return done.stdout.decode().strip()

    def image(self, name, script, data=b""):
        """Runs `script` with sh. `data` is the file /data."""
        programs = {f"bin/{program}": shutil.which(program) for program in PROGRAMS}
        linked = subprocess.run(["ldd", *programs.values()], capture_output=True, text=True).stdout
        libraries = {path[1:]: path for path in re.findall(r"(/\S+) \(0x", linked)}
        packed = io.BytesIO()
        with tarfile.open(fileobj=packed, mode="w", dereference=True) as tar:
            for inside, path in (programs | libraries).items():
                tar.add(path, inside)
            for inside, content in {"data": data, "script": script.encode()}.items():
                entry = tarfile.TarInfo(inside)
                entry.size = len(content)
                tar.addfile(entry, io.BytesIO(content))
        # As an entry point, so that any argument would reach the script.
        entry_point = f"ENTRYPOINT {json.dumps(['/bin/sh', '/script'])}"
        self("import", "--change", entry_point, "-", name, input=packed.getvalue())
        return name

    def containers(self):
        return self("ps", "--all", "--quiet").split()
