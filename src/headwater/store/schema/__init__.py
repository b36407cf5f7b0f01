"""The catalogue's tables, in SQL that SQLite and PostgreSQL both take."""

from headwater.store.schema import access, editing, flows, ontologies, providers, publishing

# The store's format version is the number of these that have run. Released ones never change.
MIGRATIONS: tuple[tuple[str, ...], ...] = (
    (
        *publishing.FORMAT_1,
        *flows.FORMAT_1,
        *access.FORMAT_1,
        *providers.FORMAT_1,
        *ontologies.FORMAT_1,
        *editing.FORMAT_1,
    ),
)
