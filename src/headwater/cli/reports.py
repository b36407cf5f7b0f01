"""What each command has to say, in words."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from headwater.cli.terminal import counted, say, shortened
from headwater.model.issues import SEVERITIES, describe
from headwater.model.rules import IGNORE

if TYPE_CHECKING:
    from headwater.datasets.check import Check
    from headwater.datasets.why import Candidate, Explanation
    from headwater.model.built import Summary
    from headwater.read.lines import Note

_COLOURS = {"error": "red", "warning": "yellow", "notice": "cyan", "info": None}
_UNUSED = (None, IGNORE)
_EXAMPLES = 5
_COMMONEST = 4
_UNREADABLE_SHOWN = 20


def summary(built: "Summary", *, say_work: bool = True) -> None:
    work = (f" ({built.redone:,} redone)" if built.changed else " (nothing changed)") * say_work
    counts = (
        f"{counted(built.entities, 'entity', 'entities')} from {counted(built.entries, 'entry', 'entries')}"
    )
    say(f"{built.dataset}: {counts} in {counted(built.resources, 'file')}{work}", "green", bold=True)
    for severity in SEVERITIES:
        issues = sorted(
            ((n, name) for name, n in built.issues.items() if describe(name).severity == severity),
            reverse=True,
        )
        if issues:
            commonest = ", ".join(f"{name} {n:,}" for n, name in issues[:_COMMONEST]) + ", …" * (
                len(issues) > _COMMONEST
            )
            say(f"  {sum(n for n, _ in issues):>9,} {severity:<8} {commonest}", _COLOURS[severity])
    if built.unreadable:
        say(f"  {counted(len(built.unreadable), 'file')} could not be read:")
    for file in built.unreadable[:_UNREADABLE_SHOWN]:
        say(f"    {file.resource[:12]} ({', '.join(file.organisations)}): {shortened(file.cause, 160)}")
    if len(built.unreadable) > _UNREADABLE_SHOWN:
        say("    … and more, whose causes are in the SQL table `resource`.")
    if unknown := built.issues.get("unknown entity"):
        waiting = counted(unknown, "entry has", "entries have")
        say(f"  {waiting} no entity yet: headwater assign {built.dataset}")


def check(checked: "Check", *, every: bool = False, omit: str = "") -> None:
    """`omit` is a type of issue that is about to be dealt with."""
    lines = checked.lines
    left_out = {
        "blank": lines.blank,
        "skipped by skip.csv": lines.skipped,
        "left out by filter.csv": lines.filtered,
    }
    notes = "".join(f", {number:,} {what}" for what, number in left_out.items() if number)
    say(f"{counted(lines.entries, 'entry', 'entries')} in {counted(lines.lines, 'line')}{notes}", bold=True)
    mapped = [
        name if name == field else f"{name} → {field}"
        for name, field in checked.columns.items()
        if field not in _UNUSED
    ]
    unused = [shortened(name, 40) for name, field in checked.columns.items() if field in _UNUSED]
    for title, names in (("Columns used", mapped), ("Columns not used", unused)):
        if names:
            say(f"{title}: {', '.join(names)}")
    groups = checked.issues.remove(issue_type=omit).partition_by("issue_type", "field", maintain_order=True)
    if not groups:
        say("No issues.", "green")
    for group in sorted(groups, key=lambda group: SEVERITIES.index(group["severity"][0])):
        issue_type, field, severity = group.select("issue_type", "field", "severity").row(0)
        count, where = checked.issue_counts[issue_type, field], f" in {field}" if field else ""
        heading = f"{severity}: {issue_type}{where} ({count:,})."
        say(f"{heading} {describe(issue_type).meaning}", _COLOURS[severity])
        shown = group if every else group.head(_EXAMPLES if severity in ("error", "warning") else 1)
        for line, value in shown.select("line_number", "value").iter_rows():
            say("    " + ": ".join(filter(None, [line and f"line {line}", shortened(value or "", 120)])))
        if count > shown.height:
            say(f"    … and {count - shown.height:,} more")


def note(noticed: "Note") -> None:
    where = f"line {noticed.line}: " if noticed.line else ""
    detail = shortened(noticed.value, 200) or describe(noticed.issue_type).meaning
    say(f"{where}{noticed.issue_type}: {detail}", "yellow")


def explanations(found: Sequence["Explanation"], *, in_full: bool) -> None:
    """For a whole entity, the entries that only agree with the winner are counted and not listed."""
    if found:
        say(f"{found[0].dataset} {found[0].entity}", bold=True, out=True)
    for explanation in found:
        say(
            f"\n{explanation.field} = {shortened(explanation.value or '(none)', 200)}",
            "green",
            bold=True,
            out=True,
        )
        if explanation.note:
            say(f"  {explanation.note}", out=True)
        shown = [c for c in explanation.candidates if in_full or c.outcome != "agrees"]
        for candidate in shown:
            _candidate(candidate)
        if agreeing := len(explanation.candidates) - len(shown):
            say(f"  {counted(agreeing, 'other entry agrees', 'other entries agree')}", out=True)


def _candidate(candidate: "Candidate") -> None:
    value = (
        ""
        if candidate.outcome in ("won", "agrees") or not candidate.value
        else f"{shortened(candidate.value)}: "
    )
    say(
        f"  {value}{candidate.outcome}",
        None if candidate.outcome in ("won", "agrees") else "yellow",
        out=True,
    )
    cell = (
        f'"{shortened(candidate.raw or "", 200)}" in the column {candidate.column}'
        if candidate.column
        else ""
    )
    facts = [
        ("from", ", ".join(filter(None, [candidate.organisation, candidate.entry_date, candidate.url]))),
        ("file", f"{candidate.file}, line {candidate.line}"),
        ("cell", cell),
        *(("rule", shortened(rule, 200)) for rule in candidate.rules),
        ("issue", ", ".join(candidate.issues)),
    ]
    for label, text in facts:
        if text:
            say(f"    {label:<6}{text}", out=True)
