"""What publishing a draft would do, found by a build that is not published."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

import polars as pl
from msgspec import Struct

from headwater.api.context import Context
from headwater.api.diff import diff
from headwater.api.lint import Finding, lint
from headwater.api.managing.drafts import Draft
from headwater.workspace.collections import chosen_collections

LISTED = 1000


class Effect(Struct):
    dataset: str
    # Numbers of entities.
    added: int
    changed: int
    removed: int
    # Entries that would have no entity.
    unknown: int
    # The number of values that change in each field.
    fields: dict[str, int]
    # The first LISTED rows of `headwater diff`.
    changes: list[dict[str, Any]]
    issues: list[dict[str, Any]]


class Tried(Struct, tag_field="kind", tag="draft"):
    collection: str
    version: str
    # Those that the draft brings in.
    findings: list[Finding]
    effects: list[Effect]

    @property
    def is_sound(self) -> bool:
        return all(finding.severity != "error" for finding in self.findings)


def try_draft(context: Context, collection: str, datasets: Sequence[str]) -> Tried:
    draft = Draft(context.folder, context.store, collection)
    version = draft.version
    with draft.applied() as folder:
        drafted = context._replace(folder=folder)
        found = _lint(drafted, collection)
        grown = Counter(map(_gist, found)) - Counter(map(_gist, _lint(context, collection)))
        tried = Tried(collection, version, [own for own in found if _gist(own) in grown][:LISTED], [])
        if tried.is_sound:
            fed = [name for name in datasets if folder.resources(folder.dataset(name))]
            tried.effects = [_effect(drafted, name) for name in fed]
    return tried


def _lint(context: Context, collection: str) -> list[Finding]:
    exists = any(own.name == collection for own in chosen_collections(context.folder))
    return lint(context, [collection]) if exists else []


def _gist(finding: Finding) -> tuple[str, str]:
    """Without the lines, which an edit moves."""
    return finding.file, re.sub(r"lines? [\d,]+", "", finding.problem)


def _effect(context: Context, dataset: str) -> Effect:
    found = diff(context, dataset)
    fields: Counter[str] = Counter()
    changes: list[dict[str, Any]] = []
    for batch in found.batches():
        fields.update(dict(batch["field"].drop_nulls().value_counts().iter_rows()))
        listed = batch.head(LISTED - len(changes))
        changes += listed.with_columns(pl.col("before", "after").str.slice(0, 300)).to_dicts()
    counts = found.added, found.changed, found.removed, found.unknown
    return Effect(dataset, *counts, dict(fields.most_common()), changes, found.issues.to_dicts())
