"""Which collection's tables govern an entity."""

import re
from collections.abc import Iterator, Sequence

import polars as pl

from headwater.model.columns import ENTITY
from headwater.model.errors import UsageError
from headwater.store.store import Store
from headwater.workspace.collections import chosen_collections
from headwater.workspace.folder import WorkspaceFolder
from headwater.workspace.table import Table

_NAME = re.compile(r"(?:(.+)/)?(-?[0-9]{1,18})")

# An entity, a collection that has it, and what it is.
Sighting = tuple[int, str, str]


def old_entity_table(folder: WorkspaceFolder, collection: str) -> Table:
    return Table(folder.root, f"pipeline/{collection}/old-entity.csv", ["old-entity", "status"])


def homes_of(folder: WorkspaceFolder, store: Store, names: Sequence[str]) -> dict[str, dict[int, str]]:
    """By collection, the entities and what each is. A name is a number, or `collection/number`."""
    wanted = [_parsed(name) for name in names]
    numbers = {entity for _, entity in wanted}
    collections = [collection.name for collection in chosen_collections(folder)]
    seen = [*_redirected(folder, collections, numbers), *_published(folder, store, numbers)]
    # A lookup may only refer to another collection's entity, so lookups come last.
    unseen = {e for within, e in wanted if not _among(seen, within, e)}
    looked_up = list(_looked_up(folder, collections, unseen)) if unseen else []
    homes: dict[str, dict[int, str]] = {}
    for within, entity in wanted:
        found = _among(seen, within, entity) or _among(looked_up, within, entity)
        if not found:
            raise UsageError(
                f"There is no entity {entity}{f' in the collection {within}' if within else ''}."
            )
        if len(found) > 1:
            choices = " or ".join(f"{collection}/{entity}" for collection in found)
            raise UsageError(f"Several collections have an entity {entity}. Write {choices}.")
        for collection, about in found.items():
            homes.setdefault(collection, {})[entity] = about
    return homes


def _parsed(name: str) -> tuple[str | None, int]:
    if not (found := _NAME.fullmatch(name)):
        raise UsageError(f"'{name}' is not an entity. Give its number.")
    return found[1], int(found[2])


def _among(sightings: Sequence[Sighting], within: str | None, entity: int) -> dict[str, str]:
    return {home: about for seen, home, about in sightings if seen == entity and within in (None, home)}


def _published(folder: WorkspaceFolder, store: Store, entities: set[int]) -> Iterator[Sighting]:
    for name, publication in store.catalogue.publications().items():
        if name in folder.dataset_names:
            stored = store.scan(publication, "entity")
            about = pl.concat_str(pl.lit(name), "organisation", "reference", separator=" ", ignore_nulls=True)
            found = stored.filter(pl.col(ENTITY).is_in(entities)).select(ENTITY, about).collect()
            yield from ((entity, folder.dataset(name).collection, text) for entity, text in found.iter_rows())


def _redirected(
    folder: WorkspaceFolder, collections: Sequence[str], entities: set[int]
) -> Iterator[Sighting]:
    for collection in collections:
        listed = {row.integer("old-entity") for row in old_entity_table(folder, collection)}
        yield from ((entity, collection, "") for entity in entities & listed)


def _looked_up(folder: WorkspaceFolder, collections: Sequence[str], entities: set[int]) -> Iterator[Sighting]:
    for collection in collections:
        for row in Table(folder.root, f"pipeline/{collection}/lookup.csv", ["entity"]):
            if row["entity"] and (entity := row.integer("entity")) in entities:
                yield entity, collection, f"{row['organisation']} {row['reference']}".strip()
