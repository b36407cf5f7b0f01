from datetime import timedelta

import pytest

from headwater import UsageError
from headwater.access import credentials
from headwater.access.accounts import Accounts
from headwater.access.credentials import Credentials
from headwater.access.errors import FieldError, NotFoundError
from headwater.access.public import marked
from tests.serving import PASSWORD


@pytest.fixture
def catalogue(site):
    return site.api._open()[1].catalogue


def test_names_ignore_case_and_passwords_do_not(site, catalogue):
    site.api.add_user(" Ann@Example.org ", "analyst", PASSWORD)
    accounts = Accounts(catalogue)
    assert accounts.with_password("ANN@example.org", PASSWORD).role == "analyst"
    assert accounts.with_password("ann@example.org", PASSWORD.upper()) is None
    assert accounts.with_password("nobody", PASSWORD) is None


def test_an_account_without_a_password_takes_none(site, catalogue):
    site.api.add_user("robot", "analyst")
    assert Accounts(catalogue).with_password("robot", "") is None


@pytest.mark.parametrize(
    ("arguments", "field"),
    [
        (("ANN", "analyst"), "name"),
        (("a/b", "analyst"), "name"),
        (("", "analyst"), "name"),
        (("bob", "device"), "role"),
        (("bob", "analyst", "short"), "password"),
        (("bob-the-user", "analyst", "Bob-The-User"), "password"),
        (("bob", "provider"), "organisation"),
        (("bob", "provider", None, "local-authority:Z"), "organisation"),
        (("bob", "analyst", None, "local-authority:A"), "organisation"),
    ],
)
def test_a_wrong_user_is_refused_by_field(site, arguments, field):
    site.api.add_user("ann", "admin")
    with pytest.raises(FieldError) as refused:
        site.api.add_user(*arguments)
    assert refused.value.field == field
    assert len(site.api.users()) == 1


def test_the_last_admin_stays(site):
    site.api.add_user("ann", "admin")
    for change in (lambda: site.api.remove_user("ann"), lambda: site.api.set_role("ann", "analyst")):
        with pytest.raises(UsageError, match="only admin"):
            change()
    site.api.add_user("bob", "admin")
    site.api.remove_user("ann")
    assert [user.name for user in site.api.users()] == ["bob"]


def test_no_secret_is_kept(site, catalogue):
    site.api.add_user("ann", "admin", PASSWORD)
    issued = Credentials(catalogue)
    secrets = [PASSWORD, issued.add_token("ann").token, issued.start_session("ann"), issued.add_link("ann")]
    kept = b"".join(path.read_bytes() for path in site.root.rglob("*") if path.is_file())
    assert b"$argon2id$" in kept
    assert [secret for secret in secrets if secret.encode() in kept] == []


def test_each_secret_is_good_only_as_its_own_kind_and_until_it_expires(site, catalogue, monkeypatch):
    site.api.add_user("ann", "admin")
    issued = Credentials(catalogue)
    lasting, brief = issued.add_token("ann").token, issued.add_token("ann", days=1).token
    session = issued.start_session("ann")
    assert issued.holder("token", session) is issued.holder("session", lasting) is None
    assert issued.holder("token", brief) == issued.holder("session", session) == site.api.users()[0]
    time = credentials._time
    monkeypatch.setattr(credentials, "_time", lambda later=timedelta(): time(later + timedelta(days=2)))
    assert issued.holder("token", brief) is issued.holder("session", session) is None
    assert issued.holder("token", lasting).name == "ann"


def test_a_new_password_ends_sessions_and_a_new_namesake_inherits_nothing(site, catalogue):
    site.api.add_user("ann", "analyst")
    issued = Credentials(catalogue)
    token, session = issued.add_token("ann").token, issued.start_session("ann")
    site.api.set_password("ann", PASSWORD)
    assert (issued.holder("session", session), issued.holder("token", token).name) == (None, "ann")
    site.api.remove_user("ann")
    site.api.add_user("ann", "admin")
    assert issued.holder("token", token) is None


def test_a_dataset_can_be_marked_before_it_is_built(site, catalogue):
    site.write("datasets/street-tree.yaml", "reference: id\nfields: {id: text}\n")
    assert marked(catalogue) == (frozenset(), frozenset(), False)
    assert site.api.set_public("street_tree").name == "street-tree"
    site.api.set_public("graph")
    assert marked(catalogue) == ({"street-tree"}, frozenset(), True)
    site.api.set_public("street-tree", False)
    assert not marked(catalogue).has("dataset", "street-tree")
    with pytest.raises(NotFoundError, match="Did you mean 'street-tree'"):
        site.api.set_public("street-trees")
