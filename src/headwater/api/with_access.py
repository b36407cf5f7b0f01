"""The part of `Workspace` for users, their tokens, what is public, and connections."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from headwater.api.base import WorkspaceBase
from headwater.store.catalogue import Kind
from headwater.store.store import EDITS
from headwater.workspace.folder import ConnectionSettings, WorkspaceFolder

if TYPE_CHECKING:
    from headwater.access.accounts import Accounts, User
    from headwater.access.credentials import Credentials, NewToken, Token
    from headwater.access.public import Shareable
    from headwater.api.connections import ListedConnection


class WithAccess(WorkspaceBase):
    def users(self) -> list["User"]:
        return self._accounts().all()

    def add_user(
        self, name: str, role: str, password: str | None = None, organisation: str | None = None
    ) -> "User":
        """`role` is admin, analyst or provider. A provider has an `organisation`, as a CURIE."""
        return self._accounts().add(name, role, password, self._known(organisation))

    def set_role(self, name: str, role: str, organisation: str | None = None) -> "User":
        return self._accounts().set_role(name, role, self._known(organisation))

    def set_password(self, name: str, password: str) -> None:
        """Signs the user out everywhere. Their tokens stand."""
        self._accounts().set_password(name, password)

    def remove_user(self, name: str) -> None:
        self._accounts().remove(name)

    def tokens(self, user: str) -> list["Token"]:
        return self._credentials().tokens(user)

    def add_token(self, user: str, label: str = "", days: int | None = None) -> "NewToken":
        """A token with the user's rights, for `days` or until it is revoked. It cannot be shown again."""
        return self._credentials().add_token(user, label, days)

    def revoke_token(self, user: str, token_id: str) -> None:
        self._credentials().revoke(user, token_id)

    def shareable(self) -> list["Shareable"]:
        """The built datasets, the tables and the graph, each with whether it is public."""
        from headwater.access.public import shareable

        return shareable(self._open()[1].catalogue)

    def set_public(self, name: str, public: bool = True, *, kind: Kind | None = None) -> "Shareable":
        """Lets anyone read a dataset, a table or "graph" from the server, or no longer."""
        from headwater.access.public import set_public

        folder, store = self._open()
        return set_public(store.catalogue, kind, name, public, folder.dataset_names)

    def connections(self) -> list["ListedConnection"]:
        from headwater.api.connections import listed

        folder, _ = self._open()
        return [listed(folder, name) for name in sorted(folder.settings.connections)]

    def add_connection(
        self, name: str, url: str = "", *, url_env: str = "", password_env: str = "", schema: str = ""
    ) -> "ListedConnection":
        """Writes it to headwater.toml. Secrets go by the names of environment variables."""
        from headwater.api.connections import add, listed

        with self._editing_settings() as folder:
            add(folder, name, ConnectionSettings(url, url_env, password_env, schema))
            return listed(self._open()[0], name)

    def test_connection(self, name: str) -> None:
        """Signs in to the database, or raises a HeadwaterError that says why it could not."""
        from headwater.api.connections import reach

        reach(self._open()[0], name)

    def remove_connection(self, name: str) -> None:
        from headwater.api.connections import remove

        with self._editing_settings() as folder:
            remove(folder, name)

    @contextmanager
    def _editing_settings(self) -> Iterator[WorkspaceFolder]:
        with self._open()[1].locked(EDITS):
            yield self._open()[0]

    def _accounts(self) -> "Accounts":
        from headwater.access.accounts import Accounts

        return Accounts(self._open()[1].catalogue)

    def _credentials(self) -> "Credentials":
        from headwater.access.credentials import Credentials

        return Credentials(self._open()[1].catalogue)

    def _known(self, organisation: str | None) -> str | None:
        from headwater.access.errors import FieldError
        from headwater.model.errors import suggest

        if organisation and organisation not in (known := [o.curie for o in self._open()[0].organisations]):
            remedy = suggest(organisation, known, "Add it as a provider first.")
            raise FieldError("organisation", f"There is no organisation '{organisation}'. {remedy}")
        return organisation
