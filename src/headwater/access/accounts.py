"""The people who can sign in."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import get_args

from headwater.access.caller import Caller, UserRole
from headwater.access.errors import FieldError, NotFoundError
from headwater.access.hashing import hash_password, is_password
from headwater.model.errors import UsageError
from headwater.store.catalogue import Catalogue

SHORTEST_PASSWORD, LONGEST_PASSWORD = 8, 1024
_NAME = re.compile(r"[a-z0-9][a-z0-9._@+-]{0,99}")
_COLUMNS = "name, role, organisation, created_at"


@dataclass(frozen=True)
class User:
    name: str
    role: UserRole
    organisation: str | None
    created_at: str

    @property
    def caller(self) -> Caller:
        return Caller(self.role, self.name, self.organisation)


def spelt(name: str) -> str:
    """A user name as it is kept, or nothing if no account could have it."""
    name = name.strip().lower()
    return name if _NAME.fullmatch(name) else ""


class Accounts:
    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue

    def all(self) -> list[User]:
        with self._catalogue.reading() as db:
            return [User(*row) for row in db.execute(f"SELECT {_COLUMNS} FROM account ORDER BY name")]

    def find(self, name: str) -> User | None:
        with self._catalogue.reading() as db:
            row = db.execute(f"SELECT {_COLUMNS} FROM account WHERE name = ?", [spelt(name)]).fetchone()
        return User(*row) if row else None

    def get(self, name: str) -> User:
        if user := self.find(name):
            return user
        raise NotFoundError(f"There is no user '{name}'.")

    def has_admin(self) -> bool:
        return any(user.role == "admin" for user in self.all())

    def add(self, name: str, role: str, password: str | None, organisation: str | None = None) -> User:
        """Without a password, the account works only by its tokens."""
        if not spelt(name):
            raise FieldError("name", "Give a user name of up to 100 letters, digits and . _ @ + -")
        _check_role(role, organisation)
        hashed = None if password is None else _hashed(password, name)
        row = [spelt(name), role, organisation or None, datetime.now(UTC).isoformat(timespec="seconds")]
        with self._catalogue.writing() as db:
            if self.find(name):
                raise FieldError("name", f"There is already a user '{spelt(name)}'. Choose another name.")
            db.execute(
                f"INSERT INTO account ({_COLUMNS}, password_hash) VALUES (?, ?, ?, ?, ?)", [*row, hashed]
            )
            return self.get(name)

    def set_role(self, name: str, role: str, organisation: str | None = None) -> User:
        _check_role(role, organisation)
        with self._catalogue.writing() as db:
            user = self.get(name)
            if role != "admin":
                self._spare_last_admin(user)
            values = [role, organisation or None, user.name]
            db.execute("UPDATE account SET role = ?, organisation = ? WHERE name = ?", values)
            return self.get(name)

    def set_password(self, name: str, password: str) -> None:
        """Signs the user out everywhere. Their tokens stand."""
        hashed = _hashed(password, name)
        with self._catalogue.writing() as db:
            user = self.get(name)
            db.execute("UPDATE account SET password_hash = ? WHERE name = ?", [hashed, user.name])
            db.execute("DELETE FROM credential WHERE account = ? AND kind <> 'token'", [user.name])

    def remove(self, name: str) -> None:
        with self._catalogue.writing() as db:
            user = self.get(name)
            self._spare_last_admin(user)
            db.execute("DELETE FROM credential WHERE account = ?", [user.name])
            db.execute("DELETE FROM account WHERE name = ?", [user.name])

    def with_password(self, name: str, password: str) -> User | None:
        """Not rate-limited: the outside world goes through `SignIns`."""
        with self._catalogue.reading() as db:
            sql = f"SELECT password_hash, {_COLUMNS} FROM account WHERE name = ?"
            row = db.execute(sql, [spelt(name)]).fetchone()
        return User(*row[1:]) if is_password(password, row[0] if row else None) else None

    def _spare_last_admin(self, user: User) -> None:
        if [other for other in self.all() if other.role == "admin"] == [user]:
            raise UsageError(f"'{user.name}' is the only admin. Make another admin first.")


def _check_role(role: str, organisation: str | None) -> None:
    if role not in get_args(UserRole):
        raise FieldError("role", "Choose a role: admin, analyst or provider.")
    if role == "provider" and not organisation:
        raise FieldError("organisation", "Say which organisation this provider uploads for.")
    if role != "provider" and organisation:
        raise FieldError("organisation", "Only a provider has an organisation. Leave it out.")


def _hashed(password: str, name: str) -> str:
    if not SHORTEST_PASSWORD <= len(password) <= LONGEST_PASSWORD:
        raise FieldError(
            "password", f"Give a password of {SHORTEST_PASSWORD} to {LONGEST_PASSWORD} characters."
        )
    if spelt(password) == spelt(name):
        raise FieldError("password", "Give a password that is not the user name.")
    return hash_password(password)
