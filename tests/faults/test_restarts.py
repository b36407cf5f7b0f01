import pytest

from tests.faults import works
from tests.faults.trials import try_at_moments


@pytest.mark.parametrize("kind", [works.RunToPostgreSql, works.RunToMariaDb])
def test_a_run_outlasts_a_crash_of_its_destination(kind, nursery, tmp_path, request):
    work = kind(tmp_path / "workspace", request)

    def crash(victim):
        with work.server.stopped(crash=True):
            victim.go_on()
        assert victim.finish() == 0

    try_at_moments(work, nursery, 2, crash)


@pytest.mark.parametrize("kind", [works.Build, works.Run, works.Harvest])
def test_a_crash_of_the_catalogue_is_named_and_loses_nothing(kind, nursery, tmp_path, request, postgresql):
    def crash(victim):
        with postgresql.stopped(crash=True):
            victim.go_on()
            assert victim.finish() in (0, 1)
        assert not victim.status or "Error: The catalogue postgresql://" in victim.output

    try_at_moments(kind(tmp_path / "workspace", request, catalogue=postgresql), nursery, 2, crash)
