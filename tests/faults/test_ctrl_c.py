import signal

import pytest

from tests.faults import works
from tests.faults.trials import try_at_moments
from tests.faults.victims import until
from tests.read.samples import gml, gml_member


def interrupt(victim):
    victim.send(signal.SIGINT)
    victim.go_on()
    assert victim.finish() in (0, 1)
    assert "Error" not in victim.output


@pytest.mark.parametrize("kind", works.EVERY)
def test_ctrl_c_leaves_the_last_good_result(kind, nursery, tmp_path, request):
    try_at_moments(kind(tmp_path / "workspace", request), nursery, 2, interrupt)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_file_is_not_blamed_when_its_reader_is_stopped(site, nursery, number):
    """A build remembers each file that it could not read."""
    site.declare("fields: {reference: text}\n")
    site.resource(gml(*(gml_member("", key=f"p.{n}", reference=n) for n in range(5000))))
    victim = nursery.start(site, "build")

    def is_reading(child):
        return any(file.path.endswith("data.gml") for file in child.open_files())

    until(lambda: victim.process.children())
    [reader] = victim.process.children()
    until(lambda: is_reading(reader))
    victim.send(number) if number == signal.SIGINT else reader.send_signal(number)
    assert victim.finish() == 1
    site.api.build()
    assert site.rows("select count(*) from issue where issue_type = 'unreadable file'") == [(0,)]
