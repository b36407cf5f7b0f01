"""Templates, and what all of them can use."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, get_args

from jinja2 import ChoiceLoader, Environment, FileSystemLoader, PrefixLoader, StrictUndefined

from headwater.server import assets, charts, wording
from headwater.server.routes import Routes
from headwater.server.subject import Link, Section, Subject
from headwater.server.visit import Visit

_HERE = Path(__file__).parent


class Pages:
    def __init__(self, subjects: Sequence[Subject], routes: Routes) -> None:
        self.subjects, self._routes = subjects, routes
        own = {folder.parent.name: FileSystemLoader(folder) for folder in _HERE.glob("*/templates")}
        self._templates = Environment(
            loader=ChoiceLoader([FileSystemLoader(_HERE / "templates"), PrefixLoader(own)]),
            autoescape=True,
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        self._templates.filters.update(wording.FILTERS)
        self._templates.globals.update(static=assets.static, bundled=assets.bundled, plot=charts.plot)

    def render(self, visit: Visit, template: str, values: Mapping[str, Any]) -> str:
        context = {"visit": visit, "me": visit.caller, "pages": self, "values": {}, "errors": {}, **values}
        context["ui"] = self._templates.get_template("ui.html").make_module(context)
        return self._templates.get_template(template).render(context)

    def may_open(self, visit: Visit, path: str) -> bool:
        route = self._routes.find("GET", path)
        return route is not None and route.access.admits(visit.caller)

    def navigation(self, visit: Visit) -> dict[Section, list[Link]]:
        links = [
            link
            for subject in self.subjects
            for link in subject.links
            if self.may_open(visit, link.path) and (not link.roles or visit.caller.role in link.roles)
        ]
        order = sorted(
            get_args(Section), key=lambda name: visit.caller.role == "provider" and name != "Uploads"
        )
        sections = {name: [link for link in links if link.section == name] for name in order}
        return {name: links for name, links in sections.items() if links}

    def current(self, visit: Visit) -> str:
        """The path of the link that this page is under."""
        here = visit.request.scope["path"] + "/"
        paths = (link.path for subject in self.subjects for link in subject.links)
        return max((path for path in paths if here.startswith(path + "/")), key=len, default=here[:-1])
