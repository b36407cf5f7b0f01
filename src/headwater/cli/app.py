"""The command group, and the options that several commands share."""

from collections.abc import Sequence
from pathlib import Path

import click
from click import option

PATH = click.Path(path_type=Path)
_ROWS = click.Choice(["table", "csv", "json"], case_sensitive=False)
_WORDS = click.Choice(["text", "json"], case_sensitive=False)
_SECTIONS = {
    "Start": "demo init serve",
    "Datasets": "add collect assign diff build",
    "Look": "query export why read check",
    "Review": "status lint expect duplicates merge distinct retire",
    "Flows": "run preview flows replay drop import",
    "Linked data": "validate harvest sparql graph bulk",
    "Upkeep": "verify backup restore gc",
    "The server's set-up": "user public provider ontology device schedule allow",
}

row_format = option("--format", "form", type=_ROWS, default="table", help="json is one object a line.")
word_format = option("--format", "form", type=_WORDS, default="text", help="json is one object a line.")
for_dataset = option("--dataset", required=True, metavar="NAME", help="The dataset that the file is for.")
on_cluster = option("--cluster", metavar="ADDRESS", help="Do the work on this Dask scheduler's workers.")
without_asking = option("--yes", "-y", is_flag=True, help="Go ahead without asking.")


class _InSections(click.Group):
    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, self.commands))
        for section, names in _SECTIONS.items():
            helps = ((name, self.commands[name].help or "") for name in names.split())
            with formatter.section(section):
                formatter.write_dl([(name.ljust(width), text.partition("\n\n")[0]) for name, text in helps])


@click.group(
    cls=_InSections,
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
