"""The commands for users, their tokens, and what is public."""

import sys
from collections.abc import Sequence
from dataclasses import astuple, fields
from pathlib import Path
from typing import Any

import click
from click import argument, option, pass_obj

import headwater
from headwater.cli.app import app, print_json, row_format
from headwater.cli.terminal import say

_role = option("--role", required=True, type=click.Choice(["admin", "analyst", "provider"]))
_organisation = option("--organisation", metavar="CURIE", help="The one that a provider uploads for.")
_graph = option("--graph", is_flag=True, help="The harvested graph.")


@app.group()
def user() -> None:
    """Manage the people who can sign in to the server, and their tokens."""


@user.command("add")
@argument("name")
@_role
@_organisation
@option("--no-password", is_flag=True, help="For a script that will use only tokens.")
@pass_obj
def add_user(root: Path, name: str, role: str, organisation: str | None, no_password: bool) -> None:
    """Add a user. The password is asked for, or read from standard input."""
    workspace = headwater.Workspace(root)
    added = workspace.add_user(name, role, None if no_password else _password(), organisation)
    say(f"Added the {added.role} {added.name}.", "green")


@user.command("list")
@row_format
@pass_obj
def list_users(root: Path, form: str) -> None:
    """Show the users and their roles."""
    _print(headwater.Workspace(root).users(), form, "There are no users. `headwater user add` makes one.")


@user.command()
@argument("name")
@pass_obj
def password(root: Path, name: str) -> None:
    """Set a user's password. It is asked for, or read from standard input."""
    headwater.Workspace(root).set_password(name, _password())
    say(f"{name} has the new password, and is signed out everywhere.", "green")


@user.command()
@argument("name")
@_role
@_organisation
@pass_obj
def change(root: Path, name: str, role: str, organisation: str | None) -> None:
    """Give a user another role or organisation."""
    headwater.Workspace(root).set_role(name, role, organisation)
    say(f"{name} now has the role {role}.", "green")


@user.command()
@argument("name")
@option("--label", default="", help="What it is for.")
@option("--days", type=int, metavar="N", help="How long it lasts; by default, until it is revoked.")
@pass_obj
def token(root: Path, name: str, label: str, days: int | None) -> None:
    """Print a new token with the user's rights."""
    new = headwater.Workspace(root).add_token(name, label, days)
    say(new.token, out=True)
    say(f"It cannot be shown again. `headwater user revoke {name} {new.id}` ends it.")


@user.command()
@argument("name")
@row_format
@pass_obj
def tokens(root: Path, name: str, form: str) -> None:
    """Show a user's tokens, without their secrets."""
    _print(headwater.Workspace(root).tokens(name), form, f"{name} has no tokens.")


@user.command()
@argument("name")
@argument("token_id", metavar="ID")
@pass_obj
def revoke(root: Path, name: str, token_id: str) -> None:
    """End one of a user's tokens."""
    headwater.Workspace(root).revoke_token(name, token_id)
    say("The token is revoked.", "green")


@user.command("remove")
@argument("name")
@pass_obj
def remove_user(root: Path, name: str) -> None:
    """Remove a user, with their sessions and tokens."""
    headwater.Workspace(root).remove_user(name)
    say(f"Removed {name}.", "green")


@app.group()
def public() -> None:
    """Choose what the server lets anyone read."""


@public.command("list")
@row_format
@pass_obj
def list_public(root: Path, form: str) -> None:
    """Show the datasets, the tables and the graph, and which are public."""
    _print(headwater.Workspace(root).shareable(), form, "")


@public.command("add")
@argument("names", nargs=-1, metavar="[NAME]...")
@_graph
@pass_obj
def add_public(root: Path, names: tuple[str, ...], graph: bool) -> None:
    """Let anyone read these datasets and tables."""
    _mark(root, names, graph, public=True)


@public.command("remove")
@argument("names", nargs=-1, metavar="[NAME]...")
@_graph
@pass_obj
def remove_public(root: Path, names: tuple[str, ...], graph: bool) -> None:
    """Make these datasets and tables private again."""
    _mark(root, names, graph, public=False)


def _mark(root: Path, names: Sequence[str], graph: bool, public: bool) -> None:
    if not (names or graph):
        raise click.UsageError("Name a dataset or a table, or give --graph.")
    workspace, now = headwater.Workspace(root), "public" if public else "private"
    for name in names:
        say(f"{workspace.set_public(name, public).name} is {now}.", "green")
    if graph:
        workspace.set_public("graph", public, kind="graph")
        say(f"The graph is {now}.", "green")


def _password() -> str:
    if sys.stdin.isatty():
        return str(click.prompt("Password", hide_input=True, confirmation_prompt=True, err=True))
    if not (line := sys.stdin.readline().rstrip("\r\n")):
        raise click.UsageError("Send the password on standard input, or run this in a terminal.")
    return line


def _print(records: Sequence[Any], form: str, otherwise: str) -> None:
    if not records:
        say(otherwise)
    elif form == "json":
        print_json(records)
    else:
        import polars as pl

        from headwater.cli.rows import print_rows

        names = [field.name for field in fields(records[0])]
        print_rows([pl.DataFrame(map(astuple, records), names, orient="row", infer_schema_length=None)], form)
