"""Two commands at once. The first stands still at some moment of its work, while the second does its own."""

import time

import pytest

from tests.faults import works
from tests.faults.trials import try_at_moments
from tests.faults.victims import TIMES, moments


def overtake(victim, *others):
    """The others have a while to themselves, though they may well be waiting for the first."""
    deadline = time.monotonic() + 0.4
    while not all(other.ended for other in others) and time.monotonic() < deadline:
        time.sleep(0.02)
    victim.go_on()
    for command in (victim, *others):
        assert command.finish() == 0, command.output


@pytest.mark.parametrize("kind", [*works.EVERY, works.RunToPostgreSql])
def test_neither_its_twin_nor_gc_harms_a_command(kind, nursery, tmp_path, request):
    work = kind(tmp_path / "workspace", request)

    def twin(victim):
        overtake(victim, nursery.start(work.site, *work.arguments), nursery.start(work.site, "gc"))

    try_at_moments(work, nursery, 1, twin)


COMMANDS = {
    "collect": "collect",
    "assign": "assign places --yes",
    "build": "build",
    "add": "add added.csv --dataset places --organisation local-authority:B --yes",
    "export": "export places --to places.csv",
}


@pytest.mark.parametrize(
    "pair", ["collect assign", "add collect", "assign add", "build assign", "export build"]
)
def test_commands_that_share_tables_keep_each_others_work(pair, nursery, tmp_path, request, web, monkeypatch):
    monkeypatch.chdir(tmp_path)
    work = works.Collect(tmp_path / "workspace", request)
    (tmp_path / "added.csv").write_text("reference,name\nadded,edition 3\n")

    def start(name, **options):
        """With something to do for each command."""
        work.begin()
        for edition in (1, 2, 3):
            for reference in work.endpoints:
                web.at(f"/{reference}", work.body(f"{reference}{min(edition, 2)}", edition))
            if edition < 3:
                work.again()
            if edition == 1:
                work.site.api.assign("places")
                work.site.api.build()
        return nursery.start(work.site, *COMMANDS[name].split(), **options)

    names = pair.split()
    for first, second in (names, names[::-1])[: 1 + (TIMES > 1)]:
        alone = start(first)
        assert alone.finish() == 0, alone.output
        for moment in moments(1, f"{first} {second}"):
            victim = start(first, at=moment._replace(seconds=0).of(alone.steps))
            victim.reaches_its_moment()
            overtake(victim, nursery.start(work.site, *COMMANDS[second].split()))
            work.site.api.assign("places")
            work.site.api.build()
            wanted = {"added": "edition 3"} if "add" in names else {}
            wanted |= {f"{r}1": "edition 1" for r in "abc"}
            wanted |= {f"{r}2": f"edition {2 + ('collect' in names)}" for r in "abc"}
            assert work.rows("select reference, name from places order by 1") == sorted(wanted.items())
