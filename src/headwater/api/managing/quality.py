"""What is wrong with one organisation's current files, in words that can be sent to it."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from typing import Any
from urllib.parse import unquote

import polars as pl
from msgspec import Struct

from headwater.api.context import Context
from headwater.api.managing.overview import Listed, Overview
from headwater.datasets.manifest import Origin, Outcome
from headwater.datasets.published import Published
from headwater.model.dataset import Dataset
from headwater.model.resource import Resource
from headwater.providers.trial import Trial
from headwater.providers.wording import problems_of

_KIND = ("resource", "issue_type", "field")


class Example(Struct):
    line: int | None
    value: str


class Fault(Struct):
    """One kind of mistake in one column."""

    severity: str
    message: str
    column: str
    count: int
    examples: list[Example]


class FileReport(Struct):
    dataset: str
    resource: str
    urls: list[str]
    first_seen: str
    rows: int
    published_rows: int
    errors: int
    warnings: int
    faults: list[Fault]


class Unreachable(Struct):
    url: str
    datasets: list[str]
    since: str | None
    cause: str


class Report(Struct):
    organisation: str
    name: str
    day: date
    unreachable: list[Unreachable]
    files: list[FileReport]
    # Current files that no build has read yet.
    unchecked: int

    def total(self, figure: str) -> int:
        return sum(getattr(file, figure) for file in self.files)


class Standing(Struct):
    organisation: str
    name: str
    files: int
    rows: int
    errors: int
    warnings: int
    unreachable: int


def report(context: Context, known: Overview, curie: str, most: int | None) -> Report:
    """`most` bounds the examples of each fault."""
    current = known.current.get(curie, {})
    own = [endpoint for endpoint in known.endpoints if curie in endpoint.organisations]
    urls = {endpoint.endpoint: _address(endpoint) for endpoint in own}
    files = [file for name in sorted(current) for file in _files(context, name, current[name], urls, most)]
    files.sort(key=lambda file: (-file.errors, -file.warnings))
    unreachable = [
        Unreachable(endpoint.url, endpoint.datasets, endpoint.troubles[0].since, endpoint.troubles[0].cause)
        for endpoint in own
        if _is_unreachable(endpoint)
    ]
    unchecked = sum(map(len, current.values())) - len(files)
    return Report(curie, known.names.get(curie, curie), context.folder.today, unreachable, files, unchecked)


def standings(context: Context, known: Overview) -> list[Standing]:
    """Each organisation that has a current file or a failing endpoint, the most errors first."""
    by_dataset: dict[str, dict[str, Resource]] = {}
    for name, resources in (pair for own in known.current.values() for pair in own.items()):
        by_dataset.setdefault(name, {}).update({resource.hash: resource for resource in resources})
    files = {
        (name, file.resource): file
        for name, resources in by_dataset.items()
        for file in _files(context, name, list(resources.values()), {}, 0)
    }
    failing = Counter(curie for e in known.endpoints if _is_unreachable(e) for curie in e.organisations)
    found = []
    for curie in known.current.keys() | failing.keys():
        keys = [(name, r.hash) for name, own in known.current.get(curie, {}).items() for r in own]
        read = [files[key] for key in keys if key in files]
        rows, errors, warnings = (
            sum(getattr(f, name) for f in read) for name in ("rows", "errors", "warnings")
        )
        found.append(
            Standing(curie, known.names.get(curie, curie), len(keys), rows, errors, warnings, failing[curie])
        )
    return sorted(found, key=lambda own: (-own.errors, -own.unreachable, own.name))


def _is_unreachable(endpoint: Listed) -> bool:
    return endpoint.state == "failing" and endpoint.is_remote


def _address(endpoint: Listed) -> str:
    """Where a file lies on the server is not for sending out."""
    is_file = endpoint.url.startswith("file:")
    return unquote(endpoint.url.partition("#")[0][5:].rpartition("/")[2]) if is_file else endpoint.url


def _files(
    context: Context, name: str, resources: Sequence[Resource], urls: Mapping[str, str], most: int | None
) -> Iterator[FileReport]:
    if name not in context.folder.dataset_names or not (published := Published.of(context.store, name)):
        return
    dataset, own = context.folder.dataset(name), pl.col("resource").is_in([r.hash for r in resources])
    issues = published.scan("issue").filter(own, pl.col("severity") != "info")
    read, grouped, columns, origins = pl.collect_all([
        published.scan("resource").filter(own).select("resource", "entry_count", "unknown_count"),
        kinds_of(issues, most),
        published.scan("column_field").filter(own),
        published.scan("origin").filter(own),
    ])  # fmt: skip
    counts, kinds = read.rows_by_key("resource", unique=True), grouped.rows_by_key("resource", named=True)
    mapped, made = columns.rows_by_key("resource"), origins.rows_by_key("resource")
    for resource in (resource for resource in resources if resource.hash in counts):
        key, (entries, unknown) = resource.hash, counts[resource.hash]
        sources = [Origin(field, read_as, column, ()) for field, read_as, column, _ in made.get(key, [])]
        faults = faults_of(dataset, kinds.get(key, []), mapped.get(key, []), sources)
        errors = sum(fault.count for fault in faults if fault.severity == "error")
        yield FileReport(
            name,
            key,
            [urls[endpoint] for endpoint in resource.endpoints if urls.get(endpoint)],
            resource.start_date,
            entries + unknown,
            entries,
            errors,
            sum(fault.count for fault in faults) - errors,
            faults,
        )


def kinds_of(issues: pl.LazyFrame, most: int | None) -> pl.LazyFrame:
    """The `count` of each type of issue in each field of each file, and the first few lines and values."""
    examples = pl.col("line_number", "value")
    return (
        issues.sort("line_number", maintain_order=True)
        .group_by(_KIND, maintain_order=True)
        .agg(examples if most is None else examples.head(most), count=pl.len())
    )


def faults_of(
    dataset: Dataset,
    kinds: Sequence[Mapping[str, Any]],
    columns: Sequence[tuple[str, str | None]],
    origins: Sequence[Origin] = (),
) -> list[Fault]:
    """From one file's rows of `kinds_of`, in the words that an uploader reads. Errors come first."""
    named = {field: column for column, field in columns}
    # A point's issues belong to both of its coordinates.
    pairs = [(f"{named.get(p.x, p.x)}, {named.get(p.y, p.y)}", f"{p.x},{p.y}") for p in dataset.pairs]
    outcome = Outcome("", date.min, columns=[*columns, *pairs], origins=list(origins))
    counts = Counter({(kind["issue_type"], kind["field"]): kind["count"] for kind in kinds})
    faults = []
    for kind in kinds:
        lines = list(zip(kind["line_number"], kind["value"], strict=True))
        issues = [(kind["issue_type"], kind["field"], *example) for example in lines or [(None, None)]]
        if problems := problems_of(Trial(outcome, None, counts, issues), dataset)[0]:
            first, examples = problems[0], [Example(own.row, own.value) for own in problems[: len(lines)]]
            faults.append(Fault(first.severity, first.message, first.column, kind["count"], examples))
    return sorted(faults, key=lambda fault: (fault.severity, -fault.count))
