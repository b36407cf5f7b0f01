"""Users, tokens, what is public, and connections, as JSON."""

from fastapi import APIRouter
from pydantic import BaseModel, ConfigDict, Field

from headwater.access.accounts import Accounts, User
from headwater.access.caller import Role, UserRole
from headwater.access.credentials import NewToken, Token
from headwater.access.public import Shareable
from headwater.api.connections import ListedConnection
from headwater.server.accounts.account import replace_own_password
from headwater.server.accounts.users import password_link
from headwater.server.subject import allow
from headwater.server.visit import Visiting
from headwater.store.catalogue import Kind

own = APIRouter(prefix="/api", tags=["My account"])
admin = APIRouter(prefix="/api", tags=["Admin"])


class _Body(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Me(BaseModel):
    name: str
    role: Role
    organisation: str | None


class NewRole(_Body):
    role: UserRole
    organisation: str | None = Field(None, description="A provider's, as a CURIE.")


class NewUser(NewRole):
    name: str
    password: str | None = Field(None, description="Without one, the user needs a token or a password link.")


class NewPassword(_Body):
    password: str


class OwnPassword(NewPassword):
    current: str


class PasswordLink(BaseModel):
    url: str


class TokenWanted(_Body):
    label: str = ""
    days: int | None = Field(None, description="By default it lasts until it is revoked.")


class NewConnection(_Body):
    name: str
    url: str = Field("", description="Without a password.")
    url_env: str = Field("", description="The environment variable that holds the URL, in place of `url`.")
    password_env: str = Field("", description="The environment variable that holds the password.")
    database_schema: str = Field("", alias="schema")


@own.get("/me", summary="Who the server takes you for")
@allow("analyst", "provider", "device")
async def me(visit: Visiting) -> Me:
    return Me(**visit.caller._asdict())


@own.put("/me/password", summary="Change your password", status_code=204)
@allow("analyst", "provider")
def set_own_password(visit: Visiting, body: OwnPassword) -> None:
    replace_own_password(visit, body.current, body.password)


@own.get("/tokens", summary="List your tokens")
@allow("analyst", "provider")
def own_tokens(visit: Visiting) -> list[Token]:
    return visit.workspace.tokens(visit.caller.name)


@own.post("/tokens", summary="Make a token with your rights, which is shown this once", status_code=201)
@allow("analyst", "provider")
def add_own_token(visit: Visiting, body: TokenWanted | None = None) -> NewToken:
    return add_token(visit, visit.caller.name, body)


@own.delete("/tokens/{token_id}", summary="Revoke a token of yours", status_code=204)
@allow("analyst", "provider")
def revoke_own_token(visit: Visiting, token_id: str) -> None:
    visit.workspace.revoke_token(visit.caller.name, token_id)


@admin.get("/users", summary="List the users")
@allow("admin")
def users(visit: Visiting) -> list[User]:
    return visit.workspace.users()


@admin.post("/users", summary="Add a user", status_code=201)
@allow("admin")
def add_user(visit: Visiting, body: NewUser) -> User:
    return visit.workspace.add_user(body.name, body.role, body.password, body.organisation)


@admin.get("/users/{name}", summary="Show a user")
@allow("admin")
def user(visit: Visiting, name: str) -> User:
    return Accounts(visit.store.catalogue).get(name)


@admin.put("/users/{name}", summary="Change a user's role")
@allow("admin")
def set_role(visit: Visiting, name: str, body: NewRole) -> User:
    return visit.workspace.set_role(name, body.role, body.organisation)


@admin.delete("/users/{name}", summary="Remove a user, with their sessions and tokens", status_code=204)
@allow("admin")
def remove_user(visit: Visiting, name: str) -> None:
    visit.workspace.remove_user(name)


@admin.put("/users/{name}/password", summary="Set a user's password", status_code=204)
@allow("admin")
def set_password(visit: Visiting, name: str, body: NewPassword) -> None:
    visit.workspace.set_password(name, body.password)


@admin.post("/users/{name}/link", summary="Make a link by which a user chooses a password", status_code=201)
@allow("admin")
def add_link(visit: Visiting, name: str) -> PasswordLink:
    return PasswordLink(url=password_link(visit, name))


@admin.get("/users/{name}/tokens", summary="List a user's tokens")
@allow("admin")
def tokens(visit: Visiting, name: str) -> list[Token]:
    return visit.workspace.tokens(name)


@admin.post("/users/{name}/tokens", summary="Make a token with a user's rights", status_code=201)
@allow("admin")
def add_token(visit: Visiting, name: str, body: TokenWanted | None = None) -> NewToken:
    wanted = body or TokenWanted.model_construct()
    return visit.workspace.add_token(name, wanted.label, wanted.days)


@admin.delete("/users/{name}/tokens/{token_id}", summary="Revoke a user's token", status_code=204)
@allow("admin")
def revoke_token(visit: Visiting, name: str, token_id: str) -> None:
    visit.workspace.revoke_token(name, token_id)


@admin.get("/public", summary="List the datasets, the tables and the graph, and which are public")
@allow("admin")
def shareable(visit: Visiting) -> list[Shareable]:
    return visit.workspace.shareable()


@admin.put("/public/{kind}/{name}", summary="Let anyone read a dataset, a table, or graph/graph")
@allow("admin")
def make_public(visit: Visiting, kind: Kind, name: str) -> Shareable:
    return visit.workspace.set_public(name, kind=kind)


@admin.delete("/public/{kind}/{name}", summary="Make it private again")
@allow("admin")
def make_private(visit: Visiting, kind: Kind, name: str) -> Shareable:
    return visit.workspace.set_public(name, False, kind=kind)


@admin.get("/connections", summary="List the connections to databases")
@allow("admin")
def connections(visit: Visiting) -> list[ListedConnection]:
    return visit.workspace.connections()


@admin.post("/connections", summary="Add a connection to headwater.toml", status_code=201)
@allow("admin")
def add_connection(visit: Visiting, body: NewConnection) -> ListedConnection:
    return visit.workspace.add_connection(**body.model_dump(by_alias=True))


@admin.post("/connections/{name}/test", summary="Sign in to a connection's database", status_code=204)
@allow("admin")
def test_connection(visit: Visiting, name: str) -> None:
    visit.workspace.test_connection(name)


@admin.delete("/connections/{name}", summary="Remove a connection from headwater.toml", status_code=204)
@allow("admin")
def remove_connection(visit: Visiting, name: str) -> None:
    visit.workspace.remove_connection(name)
