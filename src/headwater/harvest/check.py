"""From a run's output to its documents and issues. A line that is already held is not checked again."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Executor
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

import polars as pl

from headwater.harvest import parts
from headwater.harvest.parts import DIGEST
from headwater.harvest.places import with_places
from headwater.linked.documents import Checked, Failure, Line, Rules, check_lines, read_lines
from headwater.linked.lines import chunks
from headwater.linked.stream import in_order
from headwater.model.limits import QUOTED_CHARACTERS
from headwater.model.progress import Progress
from headwater.model.settings import fingerprint
from headwater.store.graph import Part

LINE = "line_number"
# As long as Arrow keeps beside its pointers, and long enough for billions of lines.
_DIGEST_BYTES = 12
HELD = pl.Schema({DIGEST: pl.Binary, "id": pl.String})
_FAULT = dict.fromkeys(("issue_type", "field", "message"), pl.String())
_ISSUE_TYPES = {"json": "invalid JSON", "length": "document too large"}


class Outcome(NamedTuple):
    # line_number and digest, for each document that the source is to have.
    documents: pl.DataFrame
    # line_number, issue_type, field, value and message, for each other line.
    issues: pl.DataFrame
    # Of the lines that were checked and valid, some of which may repeat an id.
    new_parts: list[Part]
    # How many documents were added, changed, unchanged and removed.
    changes: dict[str, int]


def check(
    output: Path, rules: Rules, held: pl.DataFrame, folder: Path, jobs: int | Executor, progress: Progress
) -> Outcome:
    """`held` has the digest and id of each document that the source has. New parts go in `folder`."""
    lines = _digested(output, rules.fingerprint)
    unknown = lines.filter(pl.col(DIGEST).is_first_distinct() & ~parts.among(held[DIGEST]))
    ids, faults = [held], [pl.DataFrame(schema={DIGEST: pl.Binary} | _FAULT)]

    def valid() -> Iterator[pl.DataFrame]:
        done = 0
        task = partial(check_lines, rules, triples=True, scope=fingerprint(rules.contexts))
        for checked in in_order(task, chunks(_chosen(output, unknown[LINE])), jobs):
            digests = unknown[DIGEST].slice(done, len(checked))
            validity = pl.Series([one.valid for one in checked])
            ids.append(pl.DataFrame({DIGEST: digests, "id": [one.id for one in checked]}, HELD))
            faults.append(_faults(checked).with_columns(digests.filter(~validity)).select(DIGEST, *_FAULT))
            done += len(checked)
            progress("Checking", done, unknown.height)
            triples = pl.Series("triples", [one.triples for one in checked], pl.Binary).cast(pl.String)
            yield ids[-1].with_columns(triples).filter(validity)

    new_parts = list(parts.write(folder, map(with_places, parts.gathered(valid(), parts.SIZE))))
    lines = lines.join(pl.concat(ids), on=DIGEST, how="left", maintain_order="left")
    issues = _issues(lines, pl.concat(faults))
    documents = lines.filter(~pl.col(LINE).is_in(issues[LINE].implode()))
    return Outcome(documents.select(LINE, DIGEST), issues, new_parts, _changes(documents, held))


def _digested(output: Path, rules: str) -> pl.DataFrame:
    schema, salt = pl.Schema({LINE: pl.Int64, DIGEST: pl.Binary}), rules.encode()
    frames = [schema.to_frame()]
    with output.open("rb") as stream:
        for chunk in chunks(read_lines(stream)):
            digests = [sha256(salt + (line.text or b"")).digest()[:_DIGEST_BYTES] for line in chunk]
            frames.append(pl.DataFrame([[line.number for line in chunk], digests], schema, orient="col"))
    return pl.concat(frames, rechunk=True)


def _chosen(output: Path, numbers: Iterable[int]) -> Iterator[Line]:
    """`numbers` are in order."""
    with output.open("rb") as stream:
        lines = read_lines(stream)
        for number in numbers:
            yield next(line for line in lines if line.number == number)


def _faults(checked: list[Checked]) -> pl.DataFrame:
    def fault(failures: Sequence[Failure]) -> tuple[str, str | None, str]:
        issue_type = _ISSUE_TYPES.get(failures[0].constraint, "invalid document")
        return issue_type, failures[0].path or None, " ".join(map(str, failures))[:QUOTED_CHARACTERS]

    return pl.DataFrame([fault(one.failures) for one in checked if not one.valid], _FAULT, orient="row")


def _issues(lines: pl.DataFrame, faults: pl.DataFrame) -> pl.DataFrame:
    """The first line to give an `@id` keeps it, valid or not, as in `validate`."""
    named = pl.col("id").is_not_null()
    # Shapes of the user's own may let a document do without an @id.
    nameless = lines.filter(~named & ~parts.among(faults[DIGEST]))
    repeats = pl.concat(
        [
            _repeats(lines.filter(named), "id", "Line {} has the same @id."),
            _repeats(nameless, DIGEST, "Line {} is the same document."),
        ]
    )
    repeated = pl.col("repeat").is_not_null()
    bad = parts.only(lines, parts.among(faults[DIGEST]) | pl.col(LINE).is_in(repeats[LINE].implode()))
    return (
        bad.join(faults, on=DIGEST, how="left")
        .join(repeats, on=LINE, how="left")
        .select(
            LINE,
            issue_type=pl.when(repeated).then(pl.lit("repeated id")).otherwise("issue_type"),
            field=pl.when(repeated).then(pl.lit("@id")).otherwise("field"),
            value=pl.col("id").str.head(QUOTED_CHARACTERS),
            message=pl.concat_str("repeat", "message", separator=" ", ignore_nulls=True),
        )
        .sort(LINE)
    )


def _repeats(lines: pl.DataFrame, key: str, message: str) -> pl.DataFrame:
    # Hashes narrow the search, in a fraction of the memory.
    twins = lines.filter(pl.col(key).hash().is_duplicated()).with_columns(first=pl.col(LINE).min().over(key))
    return twins.filter(pl.col(LINE) != pl.col("first")).select(LINE, repeat=pl.format(message, "first"))


def _changes(documents: pl.DataFrame, held: pl.DataFrame) -> dict[str, int]:
    new = documents.filter(~parts.among(held[DIGEST]))
    changed, unchanged = new.join(held, on="id", how="semi").height, documents.height - new.height
    removed = held.height - changed - unchanged
    return {"added": new.height - changed, "changed": changed, "unchanged": unchanged, "removed": removed}
