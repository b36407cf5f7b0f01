"""Providers, series and files, by web and by FTP."""

from headwater.providers.files import count_outcomes
from headwater.server.subject import Figure, Link, Subject
from headwater.server.uploads import api, file_pages, provider_pages, series_pages
from headwater.server.uploads.ftp import dropping
from headwater.server.uploads.rights import Rights
from headwater.server.uploads.worker import working
from headwater.server.visit import Visit


def _figures(visit: Visit) -> list[Figure]:
    if visit.caller.role in ("public", "device") or not (series := (asking := Rights(visit)).all_series()):
        return []
    outcomes, overdue = count_outcomes(asking.desk, asking.own), sum(one.overdue for one in series)
    troubled = outcomes["held"] + outcomes["refused"] + outcomes["failed"]
    return [
        Figure("Uploads with problems", troubled, "/files?show=problems", "bad" if troubled else ""),
        Figure("Overdue series", overdue, "/series?overdue=1", "warn" if overdue else ""),
    ]


subject = Subject(
    api=[api.router],
    pages=[provider_pages.router, series_pages.router, file_pages.router],
    links=[
        Link(
            "Upload",
            "/upload",
            "Uploads",
            "upload",
            "Send a file, and see at once what to fix.",
            ("provider",),
        ),
        Link("Providers", "/providers", "Uploads", "organisation", "The organisations that send files."),
        Link("Series", "/series", "Uploads", "series", "Runs of related files, and which are overdue."),
        Link("Files", "/files", "Uploads", "file", "Every file that was sent, and what became of it."),
        Link("Bulk upload", "/ftp", "Uploads", "plug", "Send many files by FTP, with a manifest."),
        Link("Contacts", "/contacts", "Uploads", "users", "Keep your contacts up to date.", ("provider",)),
    ],
    services=[working, dropping],
    figures=_figures,
)
