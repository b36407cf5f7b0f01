"""The commands for ontologies and devices."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import click
from click import argument, option, pass_obj

from headwater.cli.app import app, print_json, without_asking, word_format
from headwater.cli.terminal import agreed, counted, say

if TYPE_CHECKING:
    from headwater.api.workspace import Workspace
    from headwater.ontologies.devices import Device, NewToken
    from headwater.ontologies.registry import Ontology

_SCHEMA = option("--schema", type=click.Path(True, dir_okay=False, path_type=Path), help="A JSON Schema.")
_ABOUT = option("--description", help="What it is for.")
_READ = option("--read", multiple=True, metavar="ONTOLOGY", help="One that it may query. Repeatable.")
_WRITE = option("--write", multiple=True, metavar="ONTOLOGY", help="One that it may insert into. Repeatable.")


def _workspace(directory: Path) -> "Workspace":
    from headwater.api.workspace import Workspace

    return Workspace(directory)


def _names(given: Sequence[str]) -> list[str]:
    return [name.strip() for names in given for name in names.split(",") if name.strip()]


@app.group()
def ontology() -> None:
    """Keep tables of JSON documents that devices and flows write to."""


@ontology.command("add")
@argument("name")
@argument("fields", nargs=-1, metavar="[FIELD:TYPE]...")
@option("--required", multiple=True, metavar="FIELD,...", help="Fields that every document must have.")
@option("--root-node", metavar="NAME", help="A member that holds each document's fields, as in Onesait.")
@_SCHEMA
@_ABOUT
@word_format
@pass_obj
def add_ontology(
    directory: Path,
    name: str,
    fields: tuple[str, ...],
    required: tuple[str, ...],
    root_node: str | None,
    schema: Path | None,
    description: str | None,
    form: str,
) -> None:
    """Make an ontology from fields, or from a schema.

    The types are string, integer, number, boolean, date, timestamp, geometry, object and array.
    """
    from headwater.ontologies.schemas import Field

    listed = [Field(own[0], own[2]) if (own := text.rpartition(":"))[1] else Field(text) for text in fields]
    made = _workspace(directory).add_ontology(
        name,
        listed,
        required=_names(required),
        root_node=root_node,
        schema=schema,
        description=description or "",
    )
    _show_ontologies([made], form)
    say(f"Next: headwater device add DEVICE --write {name}")


@ontology.command("list")
@word_format
@pass_obj
def list_ontologies(directory: Path, form: str) -> None:
    """List the ontologies and their fields."""
    if not (found := _workspace(directory).ontologies()):
        say("There are none yet. Make one with `headwater ontology add`.")
    _show_ontologies(found, form)


@ontology.command("schema")
@argument("name")
@pass_obj
def show_schema(directory: Path, name: str) -> None:
    """Print an ontology's JSON Schema."""
    _print_indented(_workspace(directory).ontology(name).schema)


@ontology.command()
@argument("name")
@pass_obj
def instance(directory: Path, name: str) -> None:
    """Generate an example of a document."""
    _print_indented(_workspace(directory).generate_instance(name))


@ontology.command()
@argument("name")
@argument("file", type=click.File("rb"))
@pass_obj
def insert(directory: Path, name: str, file: BinaryIO) -> None:
    """Add the documents of a JSON or JSON-lines file, or none if one is invalid. - reads the input."""
    from headwater.api.ontologies import documents_in

    say(f"Inserted {counted(len(_workspace(directory).insert(name, documents_in(file))), 'document')}.")


@ontology.command("change")
@argument("name")
@_SCHEMA
@_ABOUT
@word_format
@pass_obj
def change_ontology(
    directory: Path, name: str, schema: Path | None, description: str | None, form: str
) -> None:
    """Give an ontology a new schema, which its documents must fit, or a new description."""
    _show_ontologies(
        [_workspace(directory).change_ontology(name, schema=schema, description=description)], form
    )


@ontology.command("remove")
@argument("name")
@without_asking
@pass_obj
def remove_ontology(directory: Path, name: str, yes: bool) -> None:
    """Delete an ontology with all its documents."""
    workspace = _workspace(directory)
    if agreed(f"Delete {name} and its {counted(workspace.ontology(name).documents, 'document')}?", yes):
        workspace.remove_ontology(name)
        say(f"Deleted {name}.")


@app.group()
def device() -> None:
    """Give devices tokens, and rights on ontologies."""


@device.command("add")
@argument("name")
@_READ
@_WRITE
@_ABOUT
@word_format
@pass_obj
def add_device(
    directory: Path, name: str, read: Sequence[str], write: Sequence[str], description: str | None, form: str
) -> None:
    """Make a device, and print its first token."""
    workspace, about = _workspace(directory), description or ""
    _show_token(workspace.add_device(name, read=_names(read), write=_names(write), description=about), form)


@device.command("list")
@word_format
@pass_obj
def list_devices(directory: Path, form: str) -> None:
    """List the devices, their rights and their tokens' ids."""
    if not (found := _workspace(directory).devices()):
        say("There are none yet. Make one with `headwater device add`.")
    _show_devices(found, form)


@device.command("change")
@argument("name")
@_READ
@_WRITE
@_ABOUT
@word_format
@pass_obj
def change_device(
    directory: Path, name: str, read: Sequence[str], write: Sequence[str], description: str | None, form: str
) -> None:
    """Replace the ontologies that a device may read or write. --write "" leaves it none."""
    reads, writes = (_names(given) if given else None for given in (read, write))
    changed = _workspace(directory).change_device(name, read=reads, write=writes, description=description)
    _show_devices([changed], form)


@device.command()
@argument("name")
@option("--label", default="", help="Where it is to be used.")
@word_format
@pass_obj
def token(directory: Path, name: str, label: str, form: str) -> None:
    """Print a new token for a device."""
    _show_token(_workspace(directory).add_device_token(name, label), form)


@device.command()
@argument("name")
@argument("token_id")
@pass_obj
def revoke(directory: Path, name: str, token_id: str) -> None:
    """End a token and its sessions."""
    _workspace(directory).revoke_device_token(name, token_id)
    say(f"Revoked {token_id}.")


@device.command("remove")
@argument("name")
@without_asking
@pass_obj
def remove_device(directory: Path, name: str, yes: bool) -> None:
    """Delete a device and its tokens. Its documents stay."""
    if agreed(f"Delete {name} and its tokens?", yes):
        _workspace(directory).remove_device(name)
        say(f"Deleted {name}.")


def _show_ontologies(ontologies: Sequence["Ontology"], form: str) -> None:
    if form == "json":
        return print_json(ontologies)
    for own in ontologies:
        root = f", under the root node {own.root_node}" if own.root_node else ""
        say(f"{own.name}: {counted(own.documents, 'document')}{root}", bold=True, out=True)
        for field in own.fields:
            say(f"  {field.name}: {field.type}{', required' * field.required}", out=True)
    return None


def _show_devices(devices: Sequence["Device"], form: str) -> None:
    if form == "json":
        return print_json(devices)
    for own in devices:
        say(own.name, bold=True, out=True)
        for action, names in (("reads", own.read), ("writes", own.write)):
            say(f"  {action} {', '.join(names) or 'nothing'}", out=True)
        for held in own.tokens:
            state = f"revoked {held.revoked_at[:10]}" if held.revoked_at else f"made {held.created_at[:10]}"
            say(f"  token {held.id}, {state}{held.label and ': '}{held.label}", out=True)
    return None


def _show_token(new: "NewToken", form: str) -> None:
    print_json([new]) if form == "json" else say(new.token, out=True)
    say(f"That is the token {new.id} of {new.device}. It will not be shown again.")


def _print_indented(value: object) -> None:
    import msgspec

    click.echo(msgspec.json.format(msgspec.json.encode(value)).decode())
