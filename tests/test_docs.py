"""The manual's examples run, its links lead somewhere, and its references are the code's.

docs/developing.md says how to write an example.
"""

import os
import re
import runpy
import shlex
import shutil
import socket
import subprocess
import sys
import threading
from contextlib import ExitStack
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import get_args

import click
import pytest
from click.testing import CliRunner

import headwater
from headwater.api.demo.feed import serving_feed
from headwater.cli.app import app
from headwater.model.dataset import Datatype
from headwater.model.rules import Format
from headwater.server.serve import running

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
PAGES = {path.relative_to(ROOT).as_posix(): path for path in [ROOT / "README.md", *DOCS.rglob("*.md")]}
BLOCK = re.compile(r"^(<!-- not run: .+ -->\n)?```(\w*) ?(\S*)\n((?s:.*?))^```$", re.MULTILINE)
COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)
LOOPBACK = "127.0.0.1"


def text_of(page):
    return PAGES[page].read_text(encoding="utf-8")


class Publisher(SimpleHTTPRequestHandler):
    """Serves incoming/. It is also every program's proxy, so that a request for another host ends here."""

    def translate_path(self, path):
        self.directory = "incoming"
        return super().translate_path(path) if path.startswith("/") else ""

    def log_message(self, *_):
        pass


class Reader:
    """Does what a page says, in the current folder."""

    def __init__(self, stack, monkeypatch, capsys):
        self.stack, self.monkeypatch, self.capsys = stack, monkeypatch, capsys
        self.names = {}
        mock = stack.enter_context(ThreadingHTTPServer((LOOPBACK, 0), Publisher))
        threading.Thread(target=mock.serve_forever, args=[0.01]).start()
        stack.callback(mock.shutdown)
        self.addresses = {
            "https://data.example.org": (url := f"http://{LOOPBACK}:{mock.server_port}"),
            "https://api.jcdecaux.com/vls/v1/stations": stack.enter_context(serving_feed()),
        }
        for name in ("http_proxy", "https_proxy", "ftp_proxy", "all_proxy", "no_proxy"):
            for spelling in (name, name.upper()):
                monkeypatch.setenv(spelling, LOOPBACK if name == "no_proxy" else url)
        monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
        look_up = socket.getaddrinfo

        def only_loopback(host, *more, **options):
            assert host in (LOOPBACK, LOOPBACK.encode()), f"an example asked for {host}"
            return look_up(host, *more, **options)

        monkeypatch.setattr(socket, "getaddrinfo", only_loopback)

    def follow(self, language, file, text):
        if file:
            Path(file).parent.mkdir(parents=True, exist_ok=True)
            Path(file).write_text(self.local(text), encoding="utf-8")
        elif language == "python":
            exec(self.local(text), self.names)
            assert_shows(self.capsys.readouterr().out, "\n".join(re.findall(r"# Prints: (.*)", text)))
        elif language == "console":
            for command, shown in COMMAND.findall(text):
                assert_shows(self.type(self.local(command.replace("\\\n", ""))), shown)
        else:
            assert language in ("", "text"), f"Name this {language} block's file, or mark it:\n{text}"

    def local(self, text):
        for shown, real in self.addresses.items():
            text = text.replace(shown, real)
        return text

    def type(self, line):
        """What the command prints. Only one that needs a shell gets a process."""
        if assigned := re.fullmatch(r"(?:export )?(\w+)=(?:\$\((.*)\)|(.*))", line):
            value, _ = self.run(assigned[2] or f"echo {assigned[3]}")
            self.monkeypatch.setenv(assigned[1], value.strip())
        elif line.startswith("cd "):
            self.monkeypatch.chdir(line.removeprefix("cd "))
        elif line == "headwater serve &":
            server = self.stack.enter_context(running(headwater.Workspace("."), port=0))
            self.addresses |= {
                f"http://{LOOPBACK}:8000": server.local_url,
                f"ftp://{LOOPBACK}:2121": server.addresses["FTP"],
            }
        else:
            return "".join(self.run(line))
        return ""

    def run(self, line):
        words = shlex.split(os.path.expandvars(line), comments=True)
        assert words[0] not in ("uv", "pip", "npm", "docker", "podman"), f"Mark this as not run: {line}"
        if words[0] == "headwater" and not {"|", ">", "<", "&&"} & set(words):
            done = CliRunner().invoke(app, words[1:], prog_name="headwater", catch_exceptions=False)
            code = done.exit_code
        elif words[0] == "for" or shutil.which(words[0]):
            shell = ["bash", "-o", "pipefail", "-c", line]
            done = subprocess.run(
                shell, capture_output=True, text=True, stdin=subprocess.DEVNULL, timeout=120
            )
            code = done.returncode
        else:
            pytest.skip(f"{words[0]} is not installed")
        assert code == 0, f"$ {line}\n{done.stdout}{done.stderr}"
        return done.stdout, done.stderr


def assert_shows(printed, shown):
    """Each line that is shown was printed, whatever its spacing. … stands for anything."""
    lines = [" ".join(line.split()) for line in printed.splitlines()]
    for line in filter(None, (" ".join(line.split()) for line in shown.splitlines())):
        pattern = ".*".join(map(re.escape, line.split("…")))
        assert any(re.fullmatch(pattern, own) for own in lines), f"No line is {line!r} in:\n{printed}"


def assert_options_exist(text):
    """For the commands that are not run."""
    for line in re.findall(r"^(?:\$ )?(?:uv run )?headwater (.*)", text.replace("\\\n", ""), re.MULTILINE):
        command = app
        for word in shlex.split(line.partition(" -- ")[0].removeprefix("-C "), comments=True):
            command = getattr(command, "commands", {}).get(word, command)
            known = [name for own in command.params for name in (*own.opts, *own.secondary_opts)]
            assert not word.startswith("--") or word in [*known, "--help"], line
        assert not isinstance(command, click.Group) or "--help" in line, line


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("docs") / "headwater-demo"
    assert CliRunner().invoke(app, ["demo", str(folder)], catch_exceptions=False).exit_code == 0
    return folder


@pytest.mark.parametrize("page", sorted(page for page in PAGES if BLOCK.search(text_of(page))))
def test_the_examples_run(page, demo, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(shutil.copytree(demo, tmp_path / demo.name))
    with ExitStack() as stack:
        reader = Reader(stack, monkeypatch, capsys)
        for not_run, language, file, text in BLOCK.findall(text_of(page)):
            if not_run:
                assert_options_exist(text)
            else:
                reader.follow(language, file, text)


def test_the_references_are_those_of_the_code():
    generator = runpy.run_path(str(DOCS / "reference/generate.py"))
    stale = [name for name, text in generator["pages"]().items() if text_of(f"docs/reference/{name}") != text]
    assert stale == [], f"Run: {generator['COMMAND']}"


def test_every_command_is_in_the_help_and_the_reference():
    listed = re.findall(r"^  ([a-z]+)  ", CliRunner().invoke(app, ["--help"]).stdout, re.MULTILINE)
    assert sorted(listed) == sorted(app.commands)


@pytest.mark.parametrize(("page", "names"), [("docs/datasets.md", Datatype), ("docs/formats.md", Format)])
def test_every_datatype_and_format_is_described(page, names):
    assert [name for name in get_args(names) if f"`{name}`" not in text_of(page)] == []


def test_links_lead_somewhere():
    def anchors(path):
        headings = re.findall(r"^#+ (.*)", BLOCK.sub("", path.read_text(encoding="utf-8")), re.MULTILINE)
        return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]

    broken = [
        f"{page}: {file}#{anchor}"
        for page, path in PAGES.items()
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text_of(page))
        if not (target := path.parent / (file or path.name)).exists()
        or (anchor and anchor not in anchors(target))
    ]
    assert broken == []


def test_the_index_lists_every_page_and_the_code_cites_no_other():
    listed = {f"docs/{name}" for name in re.findall(r"\]\(([\w/-]+\.md)", text_of("docs/README.md"))}
    assert listed == PAGES.keys() - {"README.md", "docs/README.md"}
    code = "".join(path.read_text(encoding="utf-8") for path in ROOT.glob("src/**/*.py"))
    assert set(re.findall(r"docs/[\w/-]+\.md", code)) <= listed
