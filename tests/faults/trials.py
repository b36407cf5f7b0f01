"""Does one harm to a command at many moments of its work, and checks what is left each time."""

from tests.faults.victims import SEED, TIMES, Moment, moments

# After so many the workspace is made anew, since a first run has steps of its own.
_EDITIONS = 5
# How many steps each kind of work takes, in a first run and in a later one.
_STEPS = {}


def _steps_of(work, nursery):
    work.advance()
    victim = nursery.start(work.site, *work.arguments)
    assert victim.finish() == 0, victim.output
    return victim.steps


def try_at_moments(work, nursery, count, harm):
    """`harm` is given the command as it stands still, and sees it to its end."""
    if (kind := (type(work), bool(work.catalogue))) not in _STEPS:
        _STEPS[kind] = _steps_of(work, nursery), _steps_of(work, nursery)
    first, later = _STEPS[kind]
    chosen, missed = moments(count, f"{type(work).__name__} {harm.__name__}"), 0
    while chosen:
        if work.edition == _EDITIONS:
            work.begin()
        work.advance()
        moment = chosen.pop()
        victim = nursery.start(work.site, *work.arguments, at=moment.of(later if work.edition > 1 else first))
        try:
            if victim.reaches_its_moment():
                harm(victim)
            else:
                # It was done before its moment, so that does not count.
                assert victim.finish() == 0
                chosen.append(Moment(moment.step * 0.9))
                missed += 1
                assert missed <= count * TIMES + 2
            _check(work, victim)
        except BaseException as error:
            error.add_note(f"Seed {SEED}, edition {work.edition}, {moment}. It said:\n{victim.output}")
            raise


def _check(work, victim):
    if victim.status == 0:
        work.assert_new()
    else:
        work.assert_old_or_new()
    # Half the time the next run meets all that was left, and half the time what `gc` has spared.
    if work.edition % 2:
        work.site.api.gc()
        assert work.site.api.verify().problems == []
    work.again()
    work.assert_new()
    assert not list(work.root.glob("[!.]*/**/.draft-*"))
