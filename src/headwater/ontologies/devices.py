"""Devices, their rights on ontologies, and their tokens, of which only digests are kept."""

import secrets
from collections.abc import Collection
from typing import Literal

import msgspec

from headwater.access.errors import FieldError, NotFoundError
from headwater.access.hashing import digest
from headwater.model.errors import suggest
from headwater.ontologies.registry import Ontologies, check_name, now, plain
from headwater.store.store import Store

Action = Literal["read", "write"]
# For each ontology and action that is allowed, the revision of the ontology's schema.
Rights = dict[tuple[str, Action], str]

_RIGHTS = """
    SELECT r.ontology, r.action, o.revision FROM device_token AS t
    LEFT JOIN device_right AS r ON r.device = t.device LEFT JOIN ontology AS o ON o.name = r.ontology
    WHERE t.id = ? AND t.revoked_at IS NULL"""


class DeviceToken(msgspec.Struct, frozen=True):
    id: str
    label: str
    created_at: str
    joined_at: str | None
    revoked_at: str | None


class NewToken(msgspec.Struct, frozen=True):
    id: str
    device: str
    # This is the only time that it is shown.
    token: str


class Device(msgspec.Struct, frozen=True):
    name: str
    description: str
    created_at: str
    read: list[str]
    write: list[str]
    tokens: list[DeviceToken]


class Devices:
    def __init__(self, store: Store) -> None:
        self._ontologies, self._catalogue = Ontologies(store), store.catalogue

    def all(self) -> list[Device]:
        return self._listed(None)

    def get(self, name: str) -> Device:
        if found := self._listed(plain(name)):
            return found[0]
        remedy = suggest(name, (device.name for device in self.all()), " ")
        raise NotFoundError(f"There is no device '{name}'. {remedy}".strip())

    def add(
        self, name: str, read: Collection[str], write: Collection[str], description: str = ""
    ) -> NewToken:
        check_name(name, "a device")
        with self._catalogue.writing() as db:
            if db.execute("SELECT 1 FROM device WHERE lower(name) = lower(?)", [name]).fetchone():
                raise FieldError("name", f"There is already a device '{name}'. Use another name.")
            db.execute("INSERT INTO device VALUES (?, ?, ?)", [name, plain(description), now()])
            self.change(name, read, write)
            return self.add_token(name)

    def change(
        self,
        name: str,
        read: Collection[str] | None = None,
        write: Collection[str] | None = None,
        description: str | None = None,
    ) -> Device:
        """What is None stays as it is."""
        with self._catalogue.writing() as db:
            self.get(name)
            if description is not None:
                db.execute("UPDATE device SET description = ? WHERE name = ?", [plain(description), name])
            for action, given in (("read", read), ("write", write)):
                if given is not None:
                    db.execute("DELETE FROM device_right WHERE device = ? AND action = ?", [name, action])
                for ontology in {given} if isinstance(given, str) else set(given or ()):
                    self._ontologies.require(ontology)
                    db.execute("INSERT INTO device_right VALUES (?, ?, ?)", [name, ontology, action])
            return self.get(name)

    def remove(self, name: str) -> None:
        """Its documents stay."""
        with self._catalogue.writing() as db:
            self.get(name)
            for table in ("device_token", "device_right", "insert_key"):
                db.execute(f"DELETE FROM {table} WHERE device = ?", [name])
            db.execute("DELETE FROM device WHERE name = ?", [name])

    def add_token(self, name: str, label: str = "") -> NewToken:
        new = NewToken(secrets.token_hex(6), name, secrets.token_hex(16))
        with self._catalogue.writing() as db:
            self.get(name)
            row = [new.id, name, digest(new.token), plain(label), now()]
            db.execute("INSERT INTO device_token VALUES (?, ?, ?, ?, ?, NULL, NULL)", row)
        return new

    def revoke(self, name: str, token_id: str) -> None:
        """Its sessions end with it."""
        with self._catalogue.writing() as db:
            if token_id not in (token.id for token in self.get(name).tokens):
                raise NotFoundError(f"The device {name} has no token with that id.")
            db.execute(
                "UPDATE device_token SET revoked_at = ? WHERE id = ? AND revoked_at IS NULL",
                [now(), token_id],
            )

    def holder(self, token: str) -> tuple[str, str] | None:
        """The device and the id of a token that has not been revoked."""
        with self._catalogue.reading() as db:
            sql = "SELECT device, id FROM device_token WHERE digest = ? AND revoked_at IS NULL"
            row = db.execute(sql, [digest(token)]).fetchone()
        return (row[0], row[1]) if row else None

    def join(self, name: str, token: str) -> str | None:
        """The token's id, if it is this device's."""
        if not (holder := self.holder(token)) or holder[0] != name:
            return None
        with self._catalogue.writing() as db:
            db.execute("UPDATE device_token SET joined_at = ? WHERE id = ?", [now(), holder[1]])
        return holder[1]

    def rights(self, token_id: str) -> Rights | None:
        """None once the token has been revoked."""
        with self._catalogue.reading() as db:
            rows = db.execute(_RIGHTS, [token_id]).fetchall()
        return {(name, action): revision for name, action, revision in rows if name} if rows else None

    def _listed(self, only: str | None) -> list[Device]:
        tokens = f"SELECT device, {', '.join(DeviceToken.__struct_fields__)} FROM device_token"
        with self._catalogue.reading() as db:
            rows = db.execute(
                "SELECT * FROM device WHERE name = coalesce(?, name) ORDER BY lower(name)", [only]
            )
            found = {name: Device(name, about, created, [], [], []) for name, about, created in rows}
            own = "WHERE device = coalesce(?, device)"
            for name, ontology, action in db.execute(f"SELECT * FROM device_right {own} ORDER BY 2", [only]):
                getattr(found[name], action).append(ontology)
            for name, *token in db.execute(f"{tokens} {own} ORDER BY created_at", [only]):
                found[name].tokens.append(DeviceToken(*token))
        return list(found.values())
