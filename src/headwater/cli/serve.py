"""The command that runs the server."""

from pathlib import Path
from typing import Any

import click
from click import option, pass_obj

import headwater
from headwater.cli.app import app
from headwater.cli.terminal import say

_PORT = click.IntRange(0, 65535)
_PEM = click.Path(exists=True, dir_okay=False, resolve_path=True)


@app.command()
@option("--host", metavar="ADDRESS", help="Where to listen. By default 127.0.0.1: this machine only.")
@option("--port", type=_PORT, metavar="N", help="By default 8000. 0 picks a free one.")
@option("--url", metavar="URL", help="The address that people use, such as a proxy's.")
@option("--tls-certificate", type=_PEM, help="A PEM file, for HTTPS and FTPS.")
@option("--tls-key", type=_PEM, help="Its private key, if that is in another file.")
@option("--ftp/--no-ftp", default=None, help="Whether to run the FTP drop.")
@option("--ftp-port", type=_PORT, metavar="N", help="By default 2121. 0 picks a free one.")
@option("--ftp-passive-ports", metavar="FIRST-LAST", help="The ports for FTP's data connections.")
@option("--log-requests/--no-log-requests", default=None, help="Whether to print a line for each request.")
@pass_obj
def serve(root: Path, /, **options: Any) -> None:
    """Run the web app, the API, the FTP drop and the scheduler.

    The [server] table of headwater.toml gives the defaults. Ctrl-C stops it.
    """
    from headwater.server.serve import serve

    given = {name: value for name, value in options.items() if value is not None}
    serve(headwater.Workspace(root), say, **given)
