"""A service's URL, whose parameters can be changed without touching the publisher's spelling of the rest."""

from collections import Counter
from urllib.parse import parse_qsl, quote, unquote_plus, urlencode


class Address:
    def __init__(self, url: str) -> None:
        self.url = url.partition("#")[0]
        self.base, _, self._query = self.url.partition("?")
        self._pairs = parse_qsl(self._query, keep_blank_values=True)

    def get(self, *names: str) -> str:
        """The first of these parameters to have a value. Services ignore the case of names."""
        values = {name.lower(): value.strip() for name, value in self._pairs}
        return next(filter(None, (values.get(name.lower()) for name in names)), "")

    def number(self, *names: str) -> int:
        value = self.get(*names)
        return int(value) if value.isdecimal() else 0

    def but(self, /, **changes: object) -> "Address":
        """With these parameters set, or left out where None."""
        changed = {name.lower() for name in changes}
        kept = [
            pair
            for pair in self._query.split("&")
            if pair and unquote_plus(pair.partition("=")[0]).lower() not in changed
        ]
        new = {name: value for name, value in changes.items() if value is not None}
        query = "&".join(filter(None, [*kept, urlencode(new, quote_via=quote, safe=",*")]))
        return Address(f"{self.base}?{query}" if query else self.base)

    def as_post(self) -> tuple[str, dict[str, str]]:
        """A URL and a form. A form holds one value for a name, so repeated names stay in the URL."""
        times = Counter(name.lower() for name, _ in self._pairs)
        form = {name: value for name, value in self._pairs if times[name.lower()] == 1}
        return self.but(**dict.fromkeys(form)).url, form

    def at(self, base: str) -> "Address":
        return Address(f"{base}?{self._query}")
