"""The data managers' pages: endpoints, quality reports, rules and entities."""

from headwater.datasets.build import details_of
from headwater.model.errors import ConfigError
from headwater.server.managing import adding, declaring, drafts, endpoints, progress, quality, review, rules
from headwater.server.managing.manager import Known
from headwater.server.managing.tasks import Tasks
from headwater.server.subject import Figure, Link, Subject
from headwater.server.visit import Visit

# Those with a fixed word in their paths come before those with a name there.
_PARTS = (adding, endpoints, quality, declaring, drafts, rules, review, progress)


def _figures(visit: Visit) -> list[Figure]:
    if not visit.caller.is_staff:
        return []
    known = Known.of(visit)
    try:
        endpoints, errors = known.overview.endpoints, sum(own.errors for own in known.standings)
    except ConfigError:
        return [Figure("Endpoints", "Unreadable", "/endpoints", "bad")]
    failing = sum(own.state == "failing" for own in endpoints)
    built = map(details_of, visit.store.catalogue.publications().values())
    waiting = sum(own.summary.issues.get("unknown entity", 0) for own in built)
    figures = [
        Figure("Failing endpoints", failing, "/endpoints?state=failing", "bad" if failing else ""),
        Figure("Errors in current files", errors, "/quality", "bad" if errors else ""),
        Figure("Rows to review", waiting, "/review", "warn" if waiting else ""),
    ]
    return figures if endpoints else []


subject = Subject(
    api=[part.api for part in _PARTS],
    pages=[part.pages for part in _PARTS],
    links=[
        Link(
            "Endpoints",
            "/endpoints",
            "Manage",
            "health",
            "Add publishers' addresses, and see which are failing.",
        ),
        Link("Quality", "/quality", "Manage", "chart", "What to fix in each file, by line and column."),
        Link("Rules", "/rules", "Manage", "rules", "Declare datasets, edit rules, and see the diff first."),
        Link("Review", "/review", "Manage", "map", "Decide on new entities and duplicates."),
    ],
    services=[lambda server: Tasks(server).running(), lambda server: Known(server).warmed()],
    figures=_figures,
)
