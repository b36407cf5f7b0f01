"""The command group, and the options that several commands share."""

from collections.abc import Sequence
from pathlib import Path

import click
from click import option

PATH = click.Path(path_type=Path)
_ROWS = click.Choice(["table", "csv", "json"], case_sensitive=False)
_WORDS = click.Choice(["text", "json"], case_sensitive=False)
_ORDER_OF_USE = (
    "demo", "init", "add", "collect", "assign", "diff", "build", "export", "query", "why", "read", "check",
    "status", "lint", "expect", "duplicates", "merge", "retire",
    "run", "preview", "flows", "replay", "drop", "import", "validate", "harvest", "sparql", "graph", "bulk",
    "serve", "schedule", "allow", "user", "public", "provider", "ontology", "device",
)  # fmt: skip

row_format = option("--format", "form", type=_ROWS, default="table", help="json is one object a line.")
word_format = option("--format", "form", type=_WORDS, default="text", help="json is one object a line.")
for_dataset = option("--dataset", required=True, metavar="NAME", help="The dataset that the file is for.")
without_asking = option("--yes", "-y", is_flag=True, help="Go ahead without asking.")


class _InOrderOfUse(click.Group):
    def add_command(self, cmd: click.Command, name: str | None = None) -> None:
        # Or else Click cuts it short.
        cmd.short_help = (cmd.help or "").partition("\n\n")[0]
        super().add_command(cmd, name)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(self.commands, key=_ORDER_OF_USE.index)


@click.group(
    cls=_InOrderOfUse,
    epilog="New here? Run: headwater demo",
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@option("-C", "directory", type=PATH, default=".", metavar="DIR", help="The workspace, if not this folder.")
@click.version_option(package_name="headwater")
@click.pass_context
def app(context: click.Context, directory: Path) -> None:
    """Turn many publishers' files into clean datasets in which every value traces to its file and line."""
    context.obj = directory


def print_json(records: Sequence[object]) -> None:
    import msgspec

    click.echo(msgspec.json.Encoder().encode_lines(records).decode(), nl=False)
