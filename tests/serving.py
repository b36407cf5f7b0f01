"""A pytest plugin that serves the `site` workspace on loopback, with clients and a browser for each role.

served.client().get("/health")                       # the public
served.client("analyst").post("/api/...", json={})   # by token
served.client("provider", "local-authority:B")
served.session("admin").post("/users", data={})      # by cookie, with the CSRF header; follows redirects
page = browse(served, "admin", width=390); page.goto("/users"); check_page(page)

`serve(**options)` starts one with options, and `serve(process=True)` runs the real command, to be killed.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack
from functools import cache

import httpx
import pytest

PASSWORD = "correct horse battery"


@cache
def _tls():
    """Making this for each client takes longer than most tests."""
    return httpx.create_ssl_context()


class Served:
    """`server` is the running Server, or else `process` is the command and `log` its output."""

    def __init__(self, site, stack):
        self.site, self._stack = site, stack
        self.server = self.process = self.url = None
        self.addresses = {}
        self.catalogue = site.api._open()[1].catalogue
        self._running = stack.enter_context(ExitStack())

    def start(self, **options):
        from headwater.server.serve import running

        self.server = self._running.enter_context(running(self.site.api, **{"port": 0} | options))
        self.url, self.addresses = self.server.local_url, self.server.addresses
        return self

    def start_process(self, *arguments):
        self._log = self.site.root.parent / f"serve-{time.monotonic_ns()}.log"
        command = [
            sys.executable,
            "-m",
            "headwater",
            "-C",
            self.site.root,
            "serve",
            "--port",
            "0",
            *arguments,
        ]
        with self._log.open("w") as log:
            self.process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        self._running.callback(self.process.wait)
        self._running.callback(self.process.terminate)
        deadline = time.monotonic() + 120
        while "Ctrl-C" not in self.log:
            assert self.process.poll() is None, self.log
            assert time.monotonic() < deadline, self.log
            time.sleep(0.05)
        self.addresses = dict(re.findall(r"^  (\w+) +(\w+://\S+)", self.log, re.MULTILINE))
        self.url = self.addresses["Web"]
        return self

    @property
    def log(self):
        return self._log.read_text()

    def stop(self):
        self._running.close()

    def user(self, role, organisation=None):
        """The name of an account with this role and PASSWORD, which is made if need be."""
        from headwater.access.accounts import Accounts

        name = f"{role}-{re.sub(r'[^a-z0-9]', '-', organisation.lower())}" if organisation else role
        if not Accounts(self.catalogue).find(name):
            usual = "local-authority:A" if role == "provider" else None
            Accounts(self.catalogue).add(name, role, PASSWORD, organisation or usual)
        return name

    def token(self, role, organisation=None):
        from headwater.access.credentials import Credentials

        return Credentials(self.catalogue).add_token(self.user(role, organisation)).token

    def make_public(self, kind, name="graph"):
        from headwater.access.public import mark

        mark(self.catalogue, kind, name)

    def client(self, role="public", organisation=None, **options):
        options = {"base_url": self.url, "timeout": 60, "trust_env": False, "verify": _tls()} | options
        client = httpx.Client(**options)
        self._stack.callback(client.close)
        if role != "public":
            client.headers["Authorization"] = f"Bearer {self.token(role, organisation)}"
        return client

    def session(self, role="public", organisation=None):
        client = self.client(headers={"Accept": "text/html"}, follow_redirects=True)
        csrf = csrf_of(client.get("/sign-in"))
        if role != "public":
            form = {"name": self.user(role, organisation), "password": PASSWORD, "csrf": csrf}
            csrf = csrf_of(client.post("/sign-in", data=form | {"next": "/sign-in"}).raise_for_status())
        client.headers["X-CSRF-Token"] = csrf
        return client


def csrf_of(response):
    return re.search(r'name="csrf" value="(\w+)"', response.text)[1]


@pytest.fixture
def serve(site):
    with ExitStack() as stack:

        def start(*arguments, process=False, **options):
            served = Served(site, stack)
            return served.start_process(*arguments) if process else served.start(**options)

        yield start


@pytest.fixture
def served(serve):
    return serve()


@pytest.fixture(scope="module")
def chromium():
    """For one module at a time, since Playwright keeps an event loop running on this thread."""
    from playwright.sync_api import expect, sync_playwright

    if not (program := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        # With no graphics card, only the map need go through the imitation of one.
        flags = ["--enable-unsafe-swiftshader", "--disable-gpu-compositing"]
        yield playwright.chromium.launch(executable_path=program, args=flags)


@pytest.fixture
def browse(chromium):
    """Opens pages. A script's error, a breach of the CSP or a request to another host fails the test."""
    faults = []
    with ExitStack() as stack:

        def open_page(served, role="public", organisation=None, width=1280, **options):
            options |= {"viewport": {"width": width, "height": 800}, "reduced_motion": "reduce"}
            context = stack.enter_context(chromium.new_context(base_url=served.url, **options))
            if role != "public":
                cookies = served.session(role, organisation).cookies.items()
                context.add_cookies(
                    [{"name": name, "value": value, "url": served.url} for name, value in cookies]
                )
            page = context.new_page()
            ours = (served.url, "data:", "blob:")
            page.on("pageerror", lambda error: faults.append(str(error)))
            page.on(
                "console", lambda said: "Content Security Policy" in said.text and faults.append(said.text)
            )
            page.on("request", lambda request: request.url.startswith(ours) or faults.append(request.url))
            return page

        yield open_page
    assert faults == []


_FAULTS = """async () => {
  const rules = { "target-size": { enabled: true } };
  const { violations } = await axe.run(document, { resultTypes: ["violations"], rules });
  const faults = violations.flatMap(({ nodes }) => nodes.map((own) => [own.html, own.failureSummary]));
  if (document.documentElement.scrollWidth > innerWidth) faults.push("It scrolls sideways.");
  return JSON.stringify(faults);
}"""


def check_page(page, name=None, also=None):
    """Asserts WCAG 2.2 AA and no sideways scrolling, and then the same at the width `also`.

    It leaves a picture in $SCREENSHOTS, if set.
    """
    from axe_playwright_python.base import AXE_SCRIPT

    page.wait_for_load_state()
    if not page.evaluate("'axe' in window"):
        page.evaluate(AXE_SCRIPT)
    size = page.viewport_size
    if folder := os.environ.get("SCREENSHOTS"):
        name = name or re.sub(r"\W+", "-", httpx.URL(page.url).path).strip("-") or "home"
        page.screenshot(path=f"{folder}/{name}-{size['width']}.png", full_page=True)
    faults = json.loads(page.evaluate(_FAULTS))
    assert not faults, f"{page.url} at {size['width']} px: {json.dumps(faults, indent=1)}"
    if also:
        page.set_viewport_size(size | {"width": also})
        # Islands fit themselves to the new size in the next frame.
        page.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done)))")
        check_page(page, name)
        page.set_viewport_size(size)
