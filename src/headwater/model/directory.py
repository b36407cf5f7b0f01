"""Every spelling by which an organisation is known."""

import re
from collections.abc import Iterable

from headwater.model.profile import Aliases
from headwater.model.resource import Organisation
from headwater.model.settings import Settings


class Directory(Settings, frozen=True):
    curies: dict[str, str]
    entities: dict[str, int]
    rewrites: tuple[tuple[str, str], ...]

    @classmethod
    def of(
        cls, organisations: Iterable[Organisation], aliases: Aliases, others: Iterable[str] = ()
    ) -> "Directory":
        """`others` are CURIEs that sources use, which count even if organisation.csv lacks them."""
        listed = list(organisations)
        curies: dict[str, str] = {}
        for organisation in listed:
            names = [organisation.cells.get(column, "") for column in aliases.columns]
            names += [
                organisation.cells.get(c, "").rstrip("/").rpartition("/")[2] for c in aliases.last_segment_of
            ]
            curies |= {name.lower(): organisation.curie for name in names if name}
        curies |= {organisation.curie.lower(): organisation.curie for organisation in listed}
        entities = {o.curie: o.entity for o in listed if o.entity is not None}
        directory = cls(curies, entities, aliases.rewrites)
        curies |= {curie.lower(): curie for curie in others if not directory.resolve(curie)}
        return directory

    def resolve(self, name: str) -> str | None:
        """The CURIE, trying the name as it is and then after each rewrite."""
        key = name.lower()
        for pattern, replacement in self.rewrites:
            if key in self.curies:
                break
            key = re.sub(pattern, replacement, key)
        return self.curies.get(key)
