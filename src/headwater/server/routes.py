"""The table of who may call what, which is consulted before the app sees a request."""

import re
from typing import NamedTuple

from fastapi import FastAPI
from fastapi.routing import iter_route_contexts

from headwater.server.subject import Access


class Route(NamedTuple):
    # As declared, such as /users/{name}.
    path: str
    pattern: re.Pattern[str]
    methods: set[str]
    access: Access
    is_page: bool


class Routes:
    def __init__(self, app: FastAPI) -> None:
        self._routes = []
        for route in iter_route_contexts(app.routes):
            access = getattr(route.endpoint, "access", None)
            if not (isinstance(access, Access) and route.path and route.methods):
                raise TypeError(f"The route {route.path} does not say who may call it. Add @allow(...).")
            is_page = "page" in route.tags
            self._routes.append(Route(route.path, route.path_regex, route.methods, access, is_page))

    def find(self, method: str, path: str) -> Route | None:
        """The one that the app will choose."""
        for route in self._routes:
            if method in route.methods and route.pattern.match(path):
                return route
        return self.find("GET", path) if method == "HEAD" else None

    def at(self, path: str) -> list[Route]:
        return [route for route in self._routes if route.pattern.match(path)]
