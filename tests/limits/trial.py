"""A trial passes one limit of docs/limits.md, and gives back what the user is then told."""

import os
import resource
from collections.abc import Callable
from contextlib import ExitStack
from importlib import import_module
from pkgutil import resolve_name
from typing import NamedTuple

import pytest

import headwater
from tests.conftest import Site

MEMORY_BYTES, SECONDS = 3 * 2**30, 20


class Trial(NamedTuple):
    row: str
    # Where the code has each number of the row, as `module:name`, or else the number.
    sources: tuple[str | int, ...]
    refusal: str
    run: Callable

    @property
    def numbers(self):
        return [resolve_name(f"headwater.{own}") if isinstance(own, str) else own for own in self.sources]


TRIALS = {}


def trial(row, *sources, says):
    def register(run):
        TRIALS[run.__name__] = Trial(row, sources, says, run)
        return run

    return register


def load():
    for module in ("files", "work", "requests"):
        import_module(f"tests.limits.{module}")
    return TRIALS


class Bench(Site):
    """What it starts is ended by `stack`, and what `patch` lowers is put back."""

    stack: ExitStack
    patch: pytest.MonkeyPatch

    def sparse(self, name, size, start=""):
        os.truncate(path := self.write(name, start), size)
        return path

    def lower(self, name, value):
        self.patch.setattr(f"headwater.{name}", value)


def cap_memory():
    # Each thread's stack counts, so the cap must not depend on the machine's cores.
    os.environ.update(POLARS_MAX_THREADS="2", OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="2")
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, resource.getrlimit(resource.RLIMIT_DATA)[1]))


def attempt(name, folder):
    used = sum(resource.getrusage(resource.RUSAGE_SELF)[:2])
    resource.setrlimit(resource.RLIMIT_CPU, (int(used) + SECONDS, resource.getrlimit(resource.RLIMIT_CPU)[1]))
    bench = Bench(folder / "workspace")
    bench.declare("reference: id\nentities: [1, 99]\nfields: {id: text, name: text, geometry: multipolygon}")
    with pytest.MonkeyPatch.context() as bench.patch, ExitStack() as bench.stack:
        try:
            return str(load()[name].run(bench))
        except headwater.HeadwaterError as error:
            return str(error)
