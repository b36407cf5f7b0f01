"""Reads the files that have arrived, and accepts, holds or refuses each."""

import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from headwater.datasets.build import with_categories
from headwater.datasets.plan import Plan
from headwater.model.errors import Place, UnreadableError
from headwater.model.profile import Profile
from headwater.model.resource import Resource
from headwater.providers import files, formats, naming, wording
from headwater.providers.desk import Desk, counted
from headwater.providers.maps import endpoint_of, is_plain_csv, mapped_columns
from headwater.providers.receiving import ACCEPTED
from headwater.providers.records import TAKEN, Column, Content, File, Outcome, Problem, Series
from headwater.providers.register import find_provider
from headwater.providers.series import fill_blanks
from headwater.providers.survey import Survey, date_ranges, survey
from headwater.providers.trial import OTHER_ORGANISATION, Trial, try_out
from headwater.read.lines import Reading
from headwater.stages.header import Mapper
from headwater.store.folder import Folder, folder_at
from headwater.store.originals import Originals
from headwater.workspace.profile import BASE, ENGLAND, load_profile

_LISTED_PROBLEMS = 1000


@dataclass
class _Finding:
    file: File
    content: Content | None = None
    # Why it is of no use at all.
    useless: str = ""
    problems: list[Problem] = field(default_factory=list)
    errors: int = 0
    warnings: int = 0
    needs_admin: bool = False
    flags: list[str] = field(default_factory=list)
    surveyed: Survey | None = None


def check_files(desk: Desk, series: Series, waiting: Sequence[File], executor: Executor) -> None:
    """Files of one series, all in one go."""
    findings = [_Finding(file) for file in waiting]
    if series.dataset:
        with originals_of(desk, waiting) as paths:
            profile = _try_in_dataset(desk, series, findings, paths, executor)
    else:
        usual = ENGLAND if desk.folder.specification.datasets else BASE
        profile = load_profile(
            desk.folder.root, desk.folder.settings.profile or usual, Place("headwater.toml")
        )
        names = mapped_columns(desk, series.key)
        for finding in findings:
            _survey(desk, finding, series.date_column, profile, names)
    if series.date_column:
        _add_dates(desk, findings, series.date_column, profile)
    with desk.store.catalogue.writing():
        first = True
        for finding in findings:
            file = _judged(finding, series)
            if first and file.outcome in TAKEN:
                fill_blanks(desk, file)
                first = False
            problems = finding.problems[:_LISTED_PROBLEMS]
            # Datasets and flows record their own arrivals.
            if files.move_on(desk, file, "checking", problems) and file.outcome == "kept":
                Originals(desk.store).record(series.url, "upload", [(file.hash, file.name, "")])


@contextmanager
def scratch_cache(desk: Desk) -> Iterator[Folder]:
    # In the cache, since the system's temporary folder may be in memory.
    (home := desk.store.scratch.path / "_uploads").mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=home, ignore_cleanup_errors=True) as scratch:
        yield folder_at(Path(scratch))


def borrow_lookups(desk: Desk, plan: Plan, cache: Folder) -> None:
    """The last build's index of lookup.csv, if it still stands. A million rows take a second to index."""
    built = desk.store.cache / plan.dataset.name
    with suppress(FileNotFoundError):
        for name in (name for name in built.names() if name.startswith(plan.lookup_key)):
            with built.opened(name) as path, cache.draft(name, durable=False) as draft:
                shutil.copyfile(path, draft)


@contextmanager
def originals_of(desk: Desk, wanted: Iterable[File]) -> Iterator[dict[str, Path]]:
    """On this machine, by their hashes."""
    with ExitStack() as stack:
        hashes = {file.hash for file in wanted}
        yield {name: stack.enter_context(desk.store.resources.opened(name)) for name in hashes}


def _survey(
    desk: Desk, finding: _Finding, date_column: str, profile: Profile, names: Mapping[str, str]
) -> None:
    reading = Reading(encodings=profile.encodings)
    try:
        with desk.store.resources.opened(finding.file.hash) as path:
            found = survey(path, reading, profile, date_column, names)
    except UnreadableError as error:
        finding.useless = f"The file cannot be read: {error}."
        return
    fields = {profile.fold(column): name for column, name in names.items()}
    finding.surveyed = found
    finding.content = Content(
        format=formats.found(finding.file.format, reading.member_mime_type or reading.mime_type),
        rows=found.rows,
        columns=tuple(Column(name, fields.get(profile.fold(name))) for name in found.columns),
        extent=found.extent,
        packed=bool(reading.member_mime_type),
    )
    noted = list(filter(None, (wording.problem(kind, row, "", value) for kind, value, row in reading.notes)))
    finding.problems, finding.errors = noted, sum(problem.severity == "error" for problem in noted)
    finding.warnings = len(noted) - finding.errors


def _try_in_dataset(
    desk: Desk, series: Series, findings: list[_Finding], paths: Mapping[str, Path], executor: Executor
) -> Profile:
    whole = with_categories(Plan.of(desk.folder, series.dataset), desk.store)
    curie, endpoint = find_provider(desk, series.provider).organisation, endpoint_of(series)
    known = {
        resource.hash: resource for resource in desk.folder.collection(whole.dataset.collection).resources
    }
    resources = {
        f.file.hash: Resource(
            f.file.hash,
            str(paths[f.file.hash]),
            (endpoint,),
            (curie,),
            start_date=f.file.as_of,
        )
        for f in findings
    }
    plan = replace(whole, resources=list(resources.values()))
    with scratch_cache(desk) as cache:
        borrow_lookups(desk, plan, cache)
        trials = try_out(plan, cache, executor)
    with desk.store.catalogue.reading():
        for finding in findings:
            _note_trial(finding, trials[finding.file.hash], plan)
            _note_sharing(desk, finding, known.get(finding.file.hash), curie)
    names = mapped_columns(desk, series.key)
    for finding in (finding for finding in findings if finding.content and series.date_column):
        resource, origins = resources[finding.file.hash], trials[finding.file.hash].outcome.origins
        rules, profile = plan.book.for_resource(resource), plan.dataset.profile
        reading = Reading(rules.convert, profile.encodings, Mapper(plan.dataset, rules).names_fields)
        column = (
            next((o.column for o in origins if o.field == series.date_column), None) or series.date_column
        )
        finding.surveyed = survey(Path(resource.path), reading, profile, column, names)
    return plan.dataset.profile


def _note_trial(finding: _Finding, trial: Trial, plan: Plan) -> None:
    outcome = trial.outcome
    if outcome.unreadable:
        finding.useless = f"The file cannot be read: {outcome.unreadable}."
        return
    finding.content = Content(
        format=formats.found(finding.file.format, outcome.member_mime_type or outcome.mime_type),
        rows=outcome.tally.entries + outcome.tally.filtered,
        columns=tuple(Column(*column) for column in outcome.columns),
        extent=trial.extent,
        packed=bool(outcome.member_mime_type),
    )
    if ("no known columns", None) in trial.counts:
        wanted = [field.name for field in plan.dataset.fields.values() if field.required or field.matched]
        finding.useless = (
            f"None of the file's columns is one that {plan.dataset.name} knows ({', '.join(wanted[:30])}). "
            "Rename them, or add a data map to the series."
        )
        return
    finding.problems, finding.errors, finding.warnings = wording.problems_of(trial, plan.dataset)
    finding.needs_admin = (OTHER_ORGANISATION, "organisation") in trial.counts
    if outcome.tally.filtered:
        finding.flags.append(f"The dataset's filters leave out {counted(outcome.tally.filtered, 'row')}.")


def _note_sharing(desk: Desk, finding: _Finding, known: Resource | None, curie: str) -> None:
    """A resource is its bytes, so this series' rules would reach whoever else has sent the same ones."""
    twins = files.selected(desk, "resource = ? AND outcome = 'accepted'", finding.file.hash)
    if known and known.retired:
        finding.useless = "This very file has been withdrawn from the dataset."
    elif (known and curie not in known.organisations) or any(
        twin.dataset and twin.provider != finding.file.provider for twin in twins
    ):
        message = "Another organisation has published this very file, so only an admin can accept it."
        finding.problems.insert(0, Problem("error", message))
        finding.errors, finding.needs_admin = finding.errors + 1, True


def _add_dates(desk: Desk, findings: list[_Finding], column: str, profile: Profile) -> None:
    days = {f.file.id: f.surveyed.days for f in findings if f.surveyed and f.surveyed.days is not None}
    ranges = date_ranges(days, profile, desk.folder.today)
    for finding in findings:
        if finding.content and (found := ranges.get(finding.file.id)):
            finding.content = replace(finding.content, first_date=found[0], last_date=found[1])
        elif finding.content and finding.content.rows:
            finding.flags.append(f"No dates could be read from a column named “{column}”.")


def _judged(finding: _Finding, series: Series) -> File:
    file, flags = finding.file, [*_flags(finding, series), *finding.flags]
    outcome: Outcome
    if not file.size:
        outcome, message = "refused", "The file is empty."
    elif not (series.dataset or series.flow):
        outcome, message = "kept", "The file was accepted, and is kept as it came."
        flags += [finding.useless] * bool(finding.useless and formats.FORMATS[file.format].found_as)
    elif finding.useless:
        outcome, message = "refused", finding.useless
    elif finding.needs_admin or (finding.errors and not (file.accept_errors or series.accept_errors)):
        outcome = "held"
        message = f"The file has {counted(finding.errors, 'error')}, so none of it has been published."
    else:
        outcome, message = "accepted", ACCEPTED
    return replace(
        file,
        outcome=outcome,
        message=message,
        flags=tuple(flags),
        content=finding.content,
        errors=finding.errors,
        warnings=finding.warnings,
        needs_admin=finding.needs_admin,
        dataset=series.dataset,
        flow=series.flow,
    )


def _flags(finding: _Finding, series: Series) -> Iterator[str]:
    file, content = finding.file, finding.content
    if not naming.follows(file.name, series):
        yield f"The name breaks the naming convention, by which a name {naming.convention_of(series)}."
    if content and content.format != file.format and formats.FORMATS[file.format].found_as:
        found, said = formats.label_of(content.format), formats.label_of(file.format)
        yield f"The file's format is {found}, not {said} as was said."
    if series.flow and content and any(c.field for c in content.columns) and not is_plain_csv(content):
        yield "The data map was not applied: for a flow, that takes a CSV file that is not in an archive."
    if content and not content.rows:
        yield "The file has no rows below its header."
