import sys

import psutil
import pytest

from headwater.collect import process
from headwater.collect.container import Limits, run
from headwater.collect.plugin import CollectError
from tests.harvest.streams import eventually


@pytest.fixture
def shell(tmp_path):
    def start(script, **limits):
        run(tmp_path / "output", tmp_path / "log", command=["sh", "-c", script], limits=Limits(**limits))
        return (tmp_path / "output").read_text()

    return start


def test_words_reach_a_command_as_they_are(tmp_path):
    run(tmp_path / "output", tmp_path / "log", command=["echo", "$HOME; `id`", "*"])
    assert (tmp_path / "output").read_text() == "$HOME; `id` *\n"


def test_output_is_read_to_its_end_though_the_command_has_exited(shell):
    assert shell("(sleep 0.2; echo late) & echo early") == "early\nlate\n"


@pytest.mark.parametrize(
    ("script", "limits", "cause"),
    [
        ("echo part; kill -9 $$", {}, "killed by signal 9"),
        ("echo failed at https://a/?key=hunter2 >&2; exit 4", {}, r"status 4, saying: .*key=\*\*\*$"),
        ("exec >&- 2>&-; sleep 600", {"seconds": 0.2}, "timed out"),
        ("yes", {"output_bytes": 10**6}, "more than the limit of 1,000,000 bytes"),
        (
            f'{sys.executable} -c \'a = b"1" * 2**27; __import__("time").sleep(600)\'; true',
            {"memory_bytes": 2**26},
            "memory limit",
        ),
    ],
)
def test_a_failure_leaves_no_output(shell, tmp_path, script, limits, cause):
    with pytest.raises(CollectError, match=cause):
        shell(script, **limits)
    assert not (tmp_path / "output").exists()


def test_a_commands_children_end_with_it(shell):
    child = int(shell("sleep 600 >/dev/null & echo $!"))

    def ended():
        try:
            return psutil.Process(child).status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    eventually(ended)


def test_a_long_log_keeps_its_start_and_its_end(shell, tmp_path, monkeypatch):
    monkeypatch.setattr(process, "LOG_BYTES", 1000)
    shell("seq 100000 >&2")
    log = (tmp_path / "log").read_text()
    assert log.startswith("1\n2\n")
    assert "bytes left out]" in log
    assert log.endswith("\n100000\n")
    assert len(log) < 70_000
