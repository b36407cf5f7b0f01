"""The scheduler, and what analysts may make the server reach."""

from headwater.server.running import api, pages
from headwater.server.running.scheduler import Scheduler
from headwater.server.subject import Link, Subject

subject = Subject(
    api=[api.router],
    pages=[pages.router],
    links=[
        Link("Schedule", "/schedule", "Process", "clock", "Collect, build and run flows at intervals."),
        Link(
            "Hosts and folders", "/allowed", "Admin", "lock", "What analysts' flows and endpoints may reach."
        ),
    ],
    services=[lambda server: Scheduler(server).running()],
)
