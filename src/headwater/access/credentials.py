"""Tokens, sessions and password links: secrets that stand for an account, kept only as hashes."""

import secrets
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Literal

from headwater.access.accounts import Accounts, User
from headwater.access.errors import FieldError, NotFoundError
from headwater.access.hashing import digest, new_secret
from headwater.store.catalogue import Catalogue

Kind = Literal["token", "session", "link"]

PREFIXES: dict[Kind, str] = {"token": "hwt_", "session": "hws_", "link": "hwl_"}
SESSION_LIFE, LINK_LIFE = timedelta(hours=12), timedelta(days=3)
_MOST_DAYS, _LONGEST_LABEL = 3650, 100
# Noting every use would make each read a write.
_USE_NOTED_EVERY = timedelta(hours=1)


@dataclass(frozen=True)
class Token:
    id: str
    user: str
    label: str
    created_at: str
    expires_at: str | None
    used_at: str | None


@dataclass(frozen=True)
class NewToken:
    id: str
    # Shown this once.
    token: str


class Credentials:
    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue

    def add_token(self, name: str, label: str = "", days: int | None = None) -> NewToken:
        if days is not None and not 1 <= days <= _MOST_DAYS:
            raise FieldError("days", f"Give a number of days from 1 to {_MOST_DAYS}.")
        if len(label) > _LONGEST_LABEL or not label.isprintable():
            raise FieldError("label", f"Give a label of one line, up to {_LONGEST_LABEL} characters.")
        return self._issue("token", name, None if days is None else timedelta(days), label.strip())

    def start_session(self, name: str) -> str:
        return self._issue("session", name, SESSION_LIFE).token

    def add_link(self, name: str) -> str:
        """The secret of a link by which the user chooses a password. It replaces any earlier one."""
        with self._catalogue.writing() as db:
            user = Accounts(self._catalogue).get(name)
            db.execute("DELETE FROM credential WHERE account = ? AND kind = 'link'", [user.name])
            return self._issue("link", name, LINK_LIFE).token

    def holder(self, kind: Kind, secret: str) -> User | None:
        if not secret.startswith(PREFIXES[kind]):
            return None
        sql = """SELECT id, used_at, name, role, organisation, account.created_at
            FROM credential JOIN account ON account.name = credential.account
            WHERE hash = ? AND kind = ? AND (expires_at IS NULL OR expires_at > ?)"""
        with self._catalogue.reading() as db:
            row = db.execute(sql, [digest(secret), kind, _time()]).fetchone()
        if row and kind == "token" and (row[1] or "") < _time(-_USE_NOTED_EVERY):
            with self._catalogue.writing() as db:
                db.execute("UPDATE credential SET used_at = ? WHERE id = ?", [_time(), row[0]])
        return User(*row[2:]) if row else None

    def tokens(self, name: str) -> list[Token]:
        sql = """SELECT id, account, label, created_at, expires_at, used_at FROM credential
            WHERE account = ? AND kind = 'token' AND (expires_at IS NULL OR expires_at > ?)
            ORDER BY created_at, id"""
        with self._catalogue.reading() as db:
            return [
                Token(*row) for row in db.execute(sql, [Accounts(self._catalogue).get(name).name, _time()])
            ]

    def revoke(self, name: str, token_id: str) -> None:
        with self._catalogue.writing() as db:
            if token_id not in (token.id for token in self.tokens(name)):
                raise NotFoundError(f"The user '{name}' has no token with that id.")
            db.execute("DELETE FROM credential WHERE id = ?", [token_id])

    def end(self, secret: str) -> None:
        with self._catalogue.writing() as db:
            db.execute("DELETE FROM credential WHERE hash = ?", [digest(secret)])

    def _issue(self, kind: Kind, name: str, life: timedelta | None, label: str = "") -> NewToken:
        new = NewToken(secrets.token_hex(6), new_secret(PREFIXES[kind]))
        with self._catalogue.writing() as db:
            user = Accounts(self._catalogue).get(name)
            db.execute("DELETE FROM credential WHERE expires_at <= ?", [_time()])
            db.execute(
                """INSERT INTO credential (id, account, label, created_at, expires_at, kind, hash)
                VALUES (?, ?, ?, ?, ?, ?, ?)""",
                [new.id, user.name, label, _time(), _time(life) if life else None, kind, digest(new.token)],
            )
        return new


def _time(from_now: timedelta = timedelta()) -> str:
    return (datetime.now(UTC) + from_now).isoformat(timespec="seconds")
