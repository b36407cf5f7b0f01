"""Schemathesis on the API and the pages, under every role. For a longer run, and another one:

FUZZ_EXAMPLES=20 FUZZ_SEED=2 pytest tests/server/test_fuzz.py
"""

import json
import logging
import os
import random
import re
import socket
from contextlib import suppress
from urllib.parse import quote

import pytest
import schemathesis
from fastapi import FastAPI
from hypothesis import Phase, given, seed, settings
from hypothesis.errors import Unsatisfiable
from schemathesis import GenerationMode
from schemathesis.core.control import SkipTest
from schemathesis.core.failures import FailureGroup
from schemathesis.specs.openapi import checks

from headwater.server.about import described
from headwater.server.app import SUBJECTS
from tests.server.fuzzing import FILES, HIDDEN, RIGHT, SPARQL, SQL, Tamer, furnish

EXAMPLES, SEED = int(os.environ.get("FUZZ_EXAMPLES", "2")), int(os.environ.get("FUZZ_SEED", "1"))
IS_LONG = "FUZZ_EXAMPLES" in os.environ
CHECKS = [
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_schema_conformance,
]
FORM, MULTIPART = "application/x-www-form-urlencoded", "multipart/form-data"
schemathesis.serializer.alias(["application/sparql-query", "application/sql"], "text/plain")
# These take away what other calls need, or open what the check for leaks takes to be closed.
LAST = re.compile(r"^DELETE|/(delete|remove|retire|leave|merge.*|public.*)$")


class Fuzzer:
    def __init__(self, served):
        self.known, self.random = furnish(served.site), random.Random(SEED)
        self.clients = {"public": served.session()}
        del self.clients["public"].headers["Accept"]
        self.clients["public"].follow_redirects = False
        for role, organisation in (("provider", "local-authority:B"), ("analyst", None), ("admin", None)):
            # Under a name that no generated request will hit upon.
            served.site.api.add_user(name := f"{role}-{os.urandom(8).hex()}", role, None, organisation)
            token = served.site.api.add_token(name).token
            self.clients[role] = served.client(headers={"Authorization": f"Bearer {token}"})
        token = served.site.api.add_device("probe", read=["air"], write=["air"]).token
        joined = served.client().get(f"/iot-broker/rest/client/join?clientPlatform=probe&token={token}")
        self.clients["device"] = served.client(headers={"Authorization": joined.json()["sessionKey"]})
        self.faults, self.answered = {}, set()

    def operations(self):
        api, app = self.clients["public"].get("/openapi.json").json(), FastAPI(openapi_url=None)
        for router in (router for subject in SUBJECTS for router in subject.pages):
            app.include_router(router, tags=["page"])
        for path, methods in (pages := described(app))["paths"].items():
            if "post" in methods:
                methods["post"].setdefault("requestBody", self._form_at(path))
        config = {"generation": {"with-security-parameters": False, "allow-extra-parameters": False}}
        found = [
            result.ok()
            for description in (api, pages)
            for result in schemathesis.openapi.from_dict(
                description, config=schemathesis.Config.from_dict(config)
            ).get_all_operations()
        ]
        return sorted(found, key=lambda one: (bool(LAST.search(one.label)), one.method != "get"))

    def _form_at(self, path):
        """A route that reads its own form does not describe it, but its page does."""
        tamer = Tamer(self.known, path, self.random)
        page = self.clients["admin"].get(re.sub(r"{(\w+)}", lambda name: tamer.usual(name[1]), path)).text
        fields = {name: {"type": "string"} for name in re.findall(r'<[ist]\w+ [^>]*name="([^"]+)"', page)}
        schema = {"type": "object", "properties": fields, "required": list(fields)[:12]}
        has_file = "file" in fields or path.endswith("maps")
        return {"required": True, "content": {MULTIPART if has_file else FORM: {"schema": schema}}}

    def run(self, operation):
        cases, roles = _cases(operation, GenerationMode.POSITIVE), operation.definition.raw["x-roles"]
        if IS_LONG:
            # An operation that takes anything has no wrong request.
            with suppress(SkipTest, Unsatisfiable):
                cases += _cases(operation, GenerationMode.NEGATIVE)
            # Each time with other names in it.
            cases *= 3
        admitted = [role for role in self.clients if {"public", role} & {*roles} or role == "admin"]
        for number, case in enumerate(cases):
            for role in admitted if number else self.clients:
                self._send(case, role)
        for _ in range(2 * EXAMPLES if operation.method == "post" and operation.path in RIGHT else 0):
            right = RIGHT[operation.path] | {"name": f"n{self.random.getrandbits(32)}"}
            self._send(cases[0], "provider" if "provider" in roles else "admin", right)

    def _send(self, case, role, right=None):
        operation, tame = case.operation, Tamer(self.known, case.operation.path, self.random)
        names = dict.fromkeys(re.findall(r"{(\w+)}", operation.path), "x") | tame(case.path_parameters)
        # A slash would lead to another operation.
        parts = {name: quote(re.sub(r"/|%2[fF]|^\.*$", "_", _text(own))) for name, own in names.items()}
        request = self.clients[role].build_request(
            case.method,
            operation.path.format_map(parts),
            params=_fields(tame(case.query)),
            **self._body(case, tame, right),
        )
        request.read()
        response = self.clients[role].send(request)
        fault = ""
        if response.status_code >= 500:
            fault = "a fault of the server's"
        elif (
            role not in ("admin", "analyst") and HIDDEN in response.text and not LAST.search(operation.label)
        ):
            fault = "a leak"
        elif "page" not in operation.tags:
            try:
                case.validate_response(response, checks=CHECKS)
            except FailureGroup as group:
                fault = str(group.exceptions[0])[:300]
        if fault:
            said = f"{role}: {request.url} {request.content[:300]} {response.text[:200]}"
            self.faults.setdefault((operation.label, response.status_code, fault[:30]), f"{fault}\n{said}")
        if response.status_code < 400:
            self.answered.add(operation.label)

    def _body(self, case, tame, right):
        path, media, file = case.operation.path, case.media_type, self.random.choice(FILES)
        # A device's documents are only ever stored.
        body = tame.flawed(right) if right else case.body if "iot-broker" in path else tame(case.body)
        if media == "application/json":
            return {"content": json.dumps(body, default=repr), "headers": {"Content-Type": media}}
        if media in (FORM, MULTIPART):
            fields = _fields(body)
            if media == FORM:
                return {"data": fields}
            fields.pop("file", None)
            return {"data": fields, "files": {"export" if "import" in path else "file": ("a.csv", file)}}
        text = self.random.choice(SQL + SPARQL) if "sql" in path or "sparql" in path else file
        return {"content": text, "headers": {"Content-Type": media}} if media else {}


def _cases(operation, mode):
    cases = []

    @seed(SEED)
    @settings(max_examples=EXAMPLES, derandomize=False, phases=[Phase.generate])
    @given(operation.as_strategy(mode))
    def keep(case):
        cases.append(case)

    keep()
    return cases


def _text(value):
    return (
        (value if isinstance(value, str) else json.dumps(value, default=repr))
        .encode(errors="replace")
        .decode()
    )


def _fields(given):
    return {
        name: list(map(_text, value)) if isinstance(value, list) else _text(value)
        for name, value in (given.items() if isinstance(given, dict) else ())
        if value is not None
    }


@pytest.fixture
def asked_for(served, monkeypatch):
    """The addresses, other than its own, that the server tried to look up. It is refused them."""
    found, look_up = [], socket.getaddrinfo

    def only_the_server(host, port, *more, **options):
        if f"http://{host}:{port}" != served.url:
            found.append((host, port))
            raise socket.gaierror
        return look_up(host, port, *more, **options)

    monkeypatch.setattr(socket, "getaddrinfo", only_the_server)
    return found


def test_no_fault_no_leak_and_replies_as_described(served, asked_for, caplog):
    fuzzer = Fuzzer(served)
    for operation in (operations := fuzzer.operations()):
        fuzzer.run(operation)
    tracebacks = [logging.Formatter().format(record) for record in caplog.records if record.exc_info]
    assert not fuzzer.faults, "\n\n".join(f"{key}: {said}" for key, said in fuzzer.faults.items())
    assert (tracebacks, asked_for) == ([], [])
    # Most must get past the checks of their names and values, or little has been tried.
    assert len(fuzzer.answered) > len(operations) / 2, {one.label for one in operations} - fuzzer.answered
