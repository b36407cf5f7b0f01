"""From a run's output to its documents and issues. A line that is already held is not checked again."""

from collections.abc import Iterable, Iterator
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

import polars as pl

from headwater.harvest import parts
from headwater.harvest.parts import DIGEST
from headwater.harvest.places import with_places
from headwater.linked.documents import Checked, Line, Rules, check_lines, read_lines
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
_VERDICTS = pl.Schema({LINE: pl.Int64} | dict.fromkeys(("id", "issue_type", "field", "message"), pl.String))
_ISSUE_TYPES = {"json": "invalid JSON", "length": "document too large"}


class Outcome(NamedTuple):
    # line_number, digest and id, for each document that the source is to have.
    documents: pl.DataFrame
    # line_number, issue_type, field, value and message, for each other line.
    issues: pl.DataFrame
    # Of the lines that were checked and valid, some of which may repeat an id.
    new_parts: list[Part]


def check(
    output: Path, rules: Rules, held: pl.DataFrame, folder: Path, jobs: int, progress: Progress
) -> Outcome:
    """`held` has the digest and id of each document that the source has. New parts go in `folder`."""
    lines = _digested(output, rules.fingerprint)
    unknown = lines.filter(pl.col(DIGEST).is_first_distinct()).join(
        held, on=DIGEST, how="anti", maintain_order="left"
    )
    verdicts = [pl.DataFrame(schema=_VERDICTS).drop(LINE).with_columns(pl.lit(b"").alias(DIGEST))]

    def valid() -> Iterator[pl.DataFrame]:
        done = 0
        task = partial(check_lines, rules, triples=True, scope=fingerprint(rules.contexts))
        for checked in in_order(task, chunks(_chosen(output, unknown[LINE])), jobs):
            frame = _frame(checked).drop(LINE).with_columns(unknown[DIGEST].slice(done, len(checked)))
            verdicts.append(frame)
            done += len(checked)
            progress("Checking", done, unknown.height)
            triples = pl.Series("triples", [one.triples for one in checked], pl.Binary).cast(pl.String)
            yield frame.with_columns(triples).filter(pl.col("issue_type").is_null()).select(*HELD, "triples")

    new_parts = list(parts.write(folder, map(with_places, parts.gathered(valid(), parts.SIZE))))
    known = pl.concat([*verdicts, held], how="diagonal", rechunk=True)
    verdicts.clear()
    lines = _with_repeats(lines.join(known, on=DIGEST, how="left", maintain_order="left"))
    bad = pl.col("issue_type").is_not_null()
    issues = lines.filter(bad).select(LINE, "issue_type", "field", "message", value="id")
    return Outcome(lines.filter(~bad).select(LINE, *HELD), issues, new_parts)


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


def _frame(checked: list[Checked]) -> pl.DataFrame:
    def verdict(one: Checked) -> tuple[int, str | None, str | None, str | None, str | None]:
        if one.valid:
            return one.line, one.id, None, None, None
        first, message = one.failures[0], " ".join(map(str, one.failures))
        issue_type = _ISSUE_TYPES.get(first.constraint, "invalid document")
        return one.line, one.id, issue_type, first.path or None, message[:QUOTED_CHARACTERS]

    return pl.DataFrame(list(map(verdict, checked)), _VERDICTS, orient="row")


def _with_repeats(lines: pl.DataFrame) -> pl.DataFrame:
    """The first line to give an `@id` keeps it, valid or not, as in `validate`."""
    line, name, issue_type = pl.col(LINE), pl.col("id"), pl.col("issue_type")
    same_id = pl.when(name.is_not_null() & ~name.is_first_distinct())
    # Shapes of the user's own may let a document do without an @id.
    same_line = pl.when(name.is_null() & issue_type.is_null() & ~pl.col(DIGEST).is_first_distinct())
    repeat = pl.coalesce(
        same_id.then(pl.format("Line {} has the same @id.", line.first().over(name))),
        same_line.then(pl.format("Line {} is the same document.", line.first().over(DIGEST))),
    )
    repeats = pl.col("repeat").is_not_null()
    return lines.with_columns(repeat=repeat).with_columns(
        issue_type=pl.when(repeats).then(pl.lit("repeated id")).otherwise(issue_type),
        field=pl.when(repeats).then(pl.lit("@id")).otherwise("field"),
        message=pl.concat_str("repeat", "message", separator=" ", ignore_nulls=True),
    )
