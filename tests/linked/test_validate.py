"""The command, and streams."""

import gzip
import io
import json
import subprocess
import sys

import pytest

from headwater import ConfigError, UnreadableError, UsageError
from headwater.api.validate import validate
from headwater.linked.lines import LINE_BYTES, read_documents, read_lines

OWN_SHAPE = """@prefix sh: <http://www.w3.org/ns/shacl#> .
[] sh:targetSubjectsOf <a:depth> ; sh:path <a:depth> ; sh:minInclusive 0 ; sh:message "Measure down." ."""


def run(folder, *arguments, stdin=""):
    command = [sys.executable, "-m", "headwater", "validate", *arguments]
    return subprocess.run(command, cwd=folder, input=stdin, capture_output=True, encoding="utf-8")


def test_outside_a_workspace(tmp_path, place):
    lines = [json.dumps(place), "", "oops", json.dumps(place | {"schema:name": 5})]
    done = run(tmp_path, "-", "--format", "json", stdin="\r\n".join(lines))
    verdicts = [json.loads(line) for line in done.stdout.splitlines()]
    assert [(each["line"], each["valid"], each["id"]) for each in verdicts] == [
        (1, True, place["@id"]),
        (3, False, None),
        (4, False, place["@id"]),
    ]
    assert [failure["constraint"] for failure in verdicts[2]["failures"]] == ["datatype", "unique"]
    assert (done.returncode, list(tmp_path.iterdir())) == (0, [])
    assert "3 documents: 1 valid, 2 invalid" in done.stderr
    done = run(tmp_path, "-", "--strict", stdin=lines[3])
    assert done.stdout == f"line 1: {place['@id']}\n  schema:name: 5 is not a plain string. (datatype)\n"
    assert done.returncode == 1


def test_the_workspace_has_shapes_and_contexts(site):
    site.write("shapes/depth.ttl", OWN_SHAPE)
    site.write("shapes/contexts.csv", "url,file\nhttps://example.org/context,copy.jsonld\n")
    site.write("shapes/copy.jsonld", '{"@context": {"depth": "a:depth"}}')
    lines = (json.dumps({"@context": "https://example.org/context", "depth": depth}) for depth in (1, -1))
    file = site.write("stream.ndjson", "\n".join(lines))
    assert site.run("validate", file).stdout == (
        "line 2: no @id\n  <a:depth>: -1 is not at least 0. (minInclusive)\n    Measure down.\n"
    )
    assert [checked.valid for checked in site.api.validate(file)] == [True, False]
    assert [checked.valid for checked in site.api.validate(file, geoconnex=True)] == [False, False]
    site.write("shapes/copy.jsonld", "<html>")
    with pytest.raises(ConfigError, match=r"shapes/contexts.csv:2: copy.jsonld cannot be used"):
        site.api.validate(file)


def test_wrong_usage(tmp_path):
    (tmp_path / "empty.ttl").touch()
    with pytest.raises(UsageError, match="no file"):
        validate(tmp_path / "missing")
    with pytest.raises(UsageError, match="no shapes"):
        validate("-", shapes=tmp_path / "missing")
    done = run(tmp_path, "-", "--shapes", "empty.ttl")
    assert (done.returncode, "every document would pass" in done.stderr) == (2, True)


def test_several_processes_give_the_same_verdicts_in_order(tmp_path, place):
    documents = (place | {"@id": f"a:{n % 8990}", "schema:name": n if n % 7 else "x"} for n in range(9000))
    file = tmp_path / "stream.ndjson.gz"
    file.write_bytes(gzip.compress("\n".join(map(json.dumps, documents)).encode()))
    alone, together = (run(tmp_path, file, "--format", "json", "--jobs", jobs) for jobs in "12")
    assert alone.stdout == together.stdout
    assert (together.stdout.count("\n"), together.stdout.count('"unique"')) == (9000, 10)
    assert together.stderr.count("\n") == 1
    file.write_bytes(file.read_bytes()[:500])
    with pytest.raises(UnreadableError, match="damaged"):
        list(validate(file))


def test_a_line_over_the_limit_is_a_failure(tmp_path, place):
    good = json.dumps(place).encode()
    file = tmp_path / "stream.ndjson"
    file.write_bytes(
        b"\n".join([b"x" * (LINE_BYTES + 1), b" " * LINE_BYTES + b"  x", good.ljust(LINE_BYTES)])
    )
    found = [(each.line, [failure.constraint for failure in each.failures]) for each in validate(file)]
    assert found == [(1, ["length"]), (2, ["length"]), (3, [])]


@pytest.mark.parametrize(
    ("text", "numbers"),
    [
        (b'\xef\xbb\xbf\n{\n  "a": 1\n}\n', [2]),
        (b'{\n  "a": oops\n}\n', [1]),
        (b'{"a":\n1}', [1]),
        (b'{"a": \n{"b": 1}\n{"c": 1}', [1, 2, 3]),
        (b'{\n{"b": 1}', [1, 2]),
        (b"", []),
    ],
)
def test_one_document_over_many_lines(text, numbers):
    assert [line.number for line in read_documents(io.BytesIO(text))] == numbers
    assert len(list(read_lines(io.BytesIO(text)))) >= len(numbers)
