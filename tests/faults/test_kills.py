import signal

import pytest

from tests.faults import works
from tests.faults.trials import try_at_moments

# With the server's 15, these make 200.
KILLS = {
    works.Build: 27,
    works.Collect: 50,
    works.Assign: 35,
    works.Run: 20,
    works.RunToPostgreSql: 12,
    works.RunToMariaDb: 8,
    works.Harvest: 25,
    works.Uploads: 8,
}


def kill(victim):
    victim.send(signal.SIGKILL)
    assert victim.finish() == -signal.SIGKILL


@pytest.mark.parametrize("kind", KILLS)
def test_a_kill_leaves_the_old_result_or_the_new_and_the_next_run_finishes(kind, nursery, tmp_path, request):
    try_at_moments(kind(tmp_path / "workspace", request), nursery, KILLS[kind], kill)
