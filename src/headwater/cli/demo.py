"""The `demo` command."""

import shlex
from pathlib import Path

import click
from click import argument, option

import headwater
from headwater.cli import flows, reports
from headwater.cli.app import PATH, app
from headwater.cli.terminal import say


@app.command()
@argument("directory", type=PATH, required=False, metavar="[DIR]")
@option("--serve", is_flag=True, help="Then open it in the web app, with a live feed.")
@option("--port", type=click.IntRange(0, 65535), metavar="N", help="With --serve: by default 8000.")
@option("--feed", is_flag=True, help="Then poll a live bike feed here, until Ctrl-C.")
@click.pass_context
def demo(context: click.Context, directory: Path | None, serve: bool, port: int | None, feed: bool) -> None:
    """Make an example workspace, build it and run its flows.

    It goes in DIR, or else in headwater-demo. All its data is invented.
    """
    folder = directory or (context.obj if context.obj != Path() else Path("headwater-demo"))
    if serve:
        say(f"Making the demo ready in {folder} …")
    workspace = headwater.demo(folder)
    if serve:
        from headwater.server.demo import serve_demo

        serve_demo(workspace, say, port)
    elif feed:
        from headwater.api.demo.feed import serving_feed

        context.obj = folder
        with serving_feed() as url:
            context.invoke(flows.run, flow="bikes", parameters={"url": url})
    else:
        _tour(workspace, folder)


def _tour(workspace: "headwater.Workspace", folder: Path) -> None:
    from headwater.api.demo import DATASET, SUPPLY
    from headwater.cli.rows import print_table

    say("Five invented councils list their street trees, each in its own way.")
    say(f"Their files are in {folder / 'incoming'}.\n")
    for built in workspace.build():
        reports.summary(built, say_work=False)
    say()
    columns = "entity, organisation, id, species, height, planted, min_x.round(5) lon, min_y.round(5) lat"
    firsts = "qualify row_number() over (partition by organisation order by entity) <= 2 order by entity"
    print_table([workspace.query(f"select {columns} from street_tree {firsts}")])
    say("\nTwo flows have also run: an AddressBase supply with its update, and one poll of a bike feed.")
    say("\nTry next (with `uv run` in front, in a checkout):", bold=True)
    for command in (
        "why 1001 species",
        f"check {shlex.quote(str(folder / 'incoming/brackenfold.csv'))} --dataset {DATASET}",
        'query "select uprn, address from address limit 5"',
        f"preview addressbase --set supply={shlex.quote(str(folder / SUPPLY))} --stage blpu",
        f"export {DATASET} --to trees.geojson",
    ):
        say(f"  headwater -C {shlex.quote(str(folder))} {command}")
    say(f"Or change a rule in {folder / 'pipeline' / DATASET}, and run `build`.")
    say("To see it all in a browser, run this again with --serve.")
