"""The commands for providers, their series and their files."""

import signal
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click import argument, option, pass_obj

import headwater
from headwater.cli.app import PATH, app, print_json, row_format, word_format
from headwater.cli.terminal import counted, say, shortened
from headwater.model.errors import HeadwaterError

if TYPE_CHECKING:
    from headwater.providers.records import Upload

_KINDS = click.Choice(["starts with", "ends with", "contains", "wildcards", "regular expression"])
_SHOWN_PROBLEMS = 20


def _as_contacts(context: click.Context, parameter: click.Parameter, given: tuple[str, ...]) -> Any:
    contacts = []
    for text in given:
        first, last, *ways = [*(part.strip() for part in text.split(",")), ""]
        email, phone = (next((way for way in ways if way and ("@" in way) == at), "") for at in (True, False))
        contacts.append({"first_name": first, "last_name": last, "email": email, "phone": phone})
    return contacts or None


def _as_parameters(context: click.Context, parameter: click.Parameter, given: tuple[str, ...]) -> Any:
    if not all("=" in text for text in given):
        raise click.BadParameter("write it as KEY=VALUE.")
    return dict(text.split("=", 1) for text in given) or None


def _given(details: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in details.items() if value is not None}


def _with_series_details(command: Callable[..., None]) -> Callable[..., None]:
    for declare in reversed((
        option("--first-data-from", metavar="DATE", help="The day on which its data starts."),
        option("--file-format", "format", metavar="TYPE", help="A MIME type or an extension."),
        option("--frequency", metavar="LENGTH", help="Such as '1 month' or '2 weeks'."),
        option("--other-data-division", help="How else its data is divided among files."),
        option("--comment", help="Anything that readers should know."),
        option("--naming-convention", metavar="PATTERN", help="What its files are called."),
        option("--naming-kind", type=_KINDS, help="How to read the pattern; by default, starts with."),
        option("--date-column", metavar="NAME", help="The column that gives a file's range of dates."),
        option("--dataset", metavar="NAME", help="The dataset that it feeds."),
        option("--flow", metavar="NAME", help="The flow that it feeds."),
        option("--set", "parameters", multiple=True, metavar="KEY=VALUE", callback=_as_parameters,
               help="A parameter of the flow."),
        option("--licence", help="The licence that it comes under."),
        option("--attribution", help="The credit that it asks for."),
        option("--accept-errors/--hold-errors", default=None, help="Whether to publish files with errors."),
    )):  # fmt: skip
        command = declare(command)
    return command


with_contacts = option(
    "--contact",
    "contacts",
    multiple=True,
    metavar="FIRST,LAST,EMAIL[,PHONE]",
    callback=_as_contacts,
    help="Someone to ask, with an e-mail address, a phone number or both.",
)


@app.group()
def provider() -> None:
    """Set up providers and their series, and see the files that they send."""


@provider.command()
@argument("name")
@option("--description", required=True, help="Who they are.")
@with_contacts
@option("--organisation", default="", metavar="CURIE", help="Which of organisation.csv it is, if any.")
@word_format
@pass_obj
def add(root: Path, name: str, description: str, contacts: Any, organisation: str, form: str) -> None:
    """Add a provider, and print its id."""
    added = headwater.Workspace(root).add_provider(
        name, description, contacts or [], organisation=organisation
    )
    print_json([added]) if form == "json" else say(added.id, out=True)
    say(f"Next: headwater user add NAME --role provider --organisation {added.organisation}", "green")


@provider.command()
@argument("id_", metavar="ID")
@option("--name", help="Its new name.")
@option("--description", help="Who they are.")
@with_contacts
@pass_obj
def change(root: Path, /, id_: str, **details: Any) -> None:
    """Change a provider. Contacts take the place of all that it had."""
    say(f"{headwater.Workspace(root).change_provider(id_, **_given(details)).name} is changed.", "green")


@provider.command("list")
@row_format
@pass_obj
def list_providers(root: Path, form: str) -> None:
    """List the providers."""
    _print(headwater.Workspace(root).providers(), "id name organisation last_updated", form)


@provider.command("add-series")
@argument("id_", metavar="ID")
@argument("name")
@_with_series_details
@word_format
@pass_obj
def add_series(root: Path, /, id_: str, name: str, form: str, **details: Any) -> None:
    """Add a series to a provider, and print its key."""
    added = headwater.Workspace(root).add_series(id_, name, **_given(details))
    print_json([added]) if form == "json" else say(added.key, out=True)


@provider.command("change-series")
@argument("key")
@option("--name", help="Its new name.")
@_with_series_details
@option("--add-map", "added", type=PATH, multiple=True, help="Attach a data map.")
@option("--remove-map", "removed", metavar="NAME", multiple=True, help="Remove a data map.")
@pass_obj
def change_series(
    root: Path, /, key: str, added: Sequence[Path], removed: Sequence[str], **details: Any
) -> None:
    """Change a series, or its data maps."""
    workspace = headwater.Workspace(root)
    for name in removed:
        workspace.remove_data_map(key, name)
    series = workspace.change_series(key, **_given(details))
    for path in added:
        workspace.add_data_map(key, path)
    workspace.process_uploads()
    say(f"{series.name} is changed.", "green")


@provider.command("series")
@argument("id_", metavar="[ID]", required=False)
@row_format
@pass_obj
def list_series(root: Path, id_: str | None, form: str) -> None:
    """List the series of one provider, or of all."""
    _print(
        headwater.Workspace(root).series(id_),
        "key provider name dataset flow files last_upload overdue",
        form,
    )


@provider.command()
@argument("file", type=PATH)
@option("--series", required=True, metavar="KEY", help="The series that it belongs to.")
@option("--file-format", "format", metavar="TYPE", help="A MIME type or an extension, if not the series'.")
@option("--data-start", metavar="DATE", help="The first day of its data.")
@option("--data-end", metavar="DATE", help="The last day of its data.")
@option("--period", help="Such as 2024-03, 2024-Q1 or '2 weeks'.")
@option("--comment", help="Anything that readers should know.")
@option("--accept-errors", is_flag=True, help="Publish what can be read, even if it has errors.")
@word_format
@pass_obj
def upload(root: Path, /, file: Path, series: str, form: str, **details: Any) -> None:
    """Take in a file as if its provider had sent it."""
    _report(headwater.Workspace(root).upload(file, series, **_given(details)), form)


@provider.command()
@argument("key", metavar="[KEY]", required=False)
@row_format
@pass_obj
def files(root: Path, key: str | None, form: str) -> None:
    """List the files of one series, or of all, the newest first."""
    _print(headwater.Workspace(root).uploads(key), "id series name loaded_on size errors outcome", form)


@provider.command()
@argument("file", type=int)
@word_format
@pass_obj
def accept(root: Path, file: int, form: str) -> None:
    """Process a held file in spite of its errors, or try a failed one again."""
    _report(headwater.Workspace(root).accept_upload(file), form)


@provider.command()
@pass_obj
def process(root: Path) -> None:
    """Take in the FTP folders, and process the files that wait. A server does this itself."""
    # The server stops it so, and that must not count against the files as a crash would.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    outcomes = [file.outcome for file in headwater.Workspace(root).process_uploads()]
    for outcome in dict.fromkeys(outcomes):
        say(f"{counted(outcomes.count(outcome), 'uploaded file')} {outcome}.")


def _print(records: Sequence[object], columns: str, form: str) -> None:
    if form == "json":
        return print_json(records)
    import polars as pl

    from headwater.cli.rows import print_rows

    return print_rows(
        [pl.DataFrame({name: [getattr(r, name) for r in records] for name in columns.split()})], form
    )


def _report(file: "Upload", form: str) -> None:
    if form == "json":
        print_json([file])
    for problem in file.problems[:_SHOWN_PROBLEMS]:
        value = problem.value and f" ({shortened(problem.value)})"
        say(f"{problem.place}: {problem.message}{value}", "red" if problem.severity == "error" else "yellow")
    for flag in file.flags:
        say(flag, "yellow")
    if file.outcome in ("held", "refused", "failed"):
        remedy = f"Mend it, or run: headwater provider accept {file.id}" * (file.outcome == "held")
        raise HeadwaterError(f"{file.cause or file.message} {remedy}".strip())
    say("The series has this file already." if file.duplicate else file.message, "green")
