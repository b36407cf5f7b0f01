"""The data managers' pages: endpoints, quality reports, rules and entities."""

from headwater.model.errors import ConfigError
from headwater.server.managing import adding, declaring, drafts, endpoints, progress, quality, review, rules
from headwater.server.managing.manager import Known
from headwater.server.managing.tasks import Tasks
from headwater.server.subject import Figure, Link, Subject
from headwater.server.visit import Visit

# Those with a fixed word in their paths come before those with a name there.
_PARTS = (adding, endpoints, quality, declaring, drafts, rules, review, progress)


def _figures(visit: Visit) -> list[Figure]:
    try:
        endpoints = visit.server.service(Known).overview.endpoints if visit.caller.is_staff else []
    except ConfigError:
        return [Figure("Endpoints", "Unreadable", "/endpoints", "bad")]
    failing = sum(own.state == "failing" for own in endpoints)
    return [Figure("Failing endpoints", failing, "/endpoints?state=failing", "bad" * bool(failing))] * bool(
        endpoints
    )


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
