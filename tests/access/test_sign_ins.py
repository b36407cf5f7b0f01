from concurrent.futures import ThreadPoolExecutor

import pytest

from headwater.access.errors import SignInError, TooManyAttemptsError
from headwater.access.sign_ins import WINDOW_SECONDS, SignIns
from tests.serving import PASSWORD


@pytest.fixture
def now():
    return [0.0]


@pytest.fixture
def attempt(site, now):
    site.api.add_user("ann", "analyst", PASSWORD)
    sign_ins = SignIns(site.api._open()[1].catalogue, lambda: now[0])

    def outcome(password, address="192.0.2.1", name="ann", **options):
        try:
            return sign_ins.check(name, password, address, **options).role
        except SignInError as error:
            return "wait" if isinstance(error, TooManyAttemptsError) else "wrong"

    return outcome


def test_guessing_is_stopped_for_a_while_without_locking_the_owner_out(attempt, now):
    assert [attempt("guess") for _ in range(6)] == ["wrong"] * 5 + ["wait"]
    assert attempt(PASSWORD) == attempt(PASSWORD, name=" ANN") == "wait"
    assert attempt(PASSWORD, "192.0.2.2") == "analyst"
    now[0] += WINDOW_SECONDS
    assert attempt(PASSWORD) == "analyst"


def test_attempts_sent_at_once_are_counted_only_if_wrong(attempt):
    with ThreadPoolExecutor(10) as threads:
        assert set(threads.map(attempt, [PASSWORD] * 10)) == {"analyst"}
        assert list(threads.map(attempt, ["guess"] * 10)).count("wrong") == 5


def test_one_network_cannot_try_many_names(attempt):
    outcomes = [attempt("guess", f"2001:db8::{n}", f"user{n}") for n in range(31)]
    assert outcomes == ["wrong"] * 30 + ["wait"]


def test_many_addresses_cannot_share_out_the_guesses(attempt):
    assert [attempt("guess", f"192.0.2.{n}") for n in range(51)] == ["wrong"] * 50 + ["wait"]


def test_a_token_stands_for_a_password_only_where_asked_and_for_its_owner(attempt, site):
    token = site.api.add_token("ann").token
    assert attempt(token, or_token=True) == "analyst"
    assert attempt(token) == attempt(token, name="bob", or_token=True) == "wrong"
