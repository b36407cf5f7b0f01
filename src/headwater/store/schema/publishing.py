"""Which version of each table is published."""

FORMAT_1 = (
    """CREATE TABLE publication (
        name TEXT PRIMARY KEY,
        kind TEXT NOT NULL,
        fingerprint TEXT NOT NULL,
        published_at TEXT NOT NULL,
        details TEXT NOT NULL
    )""",
    """CREATE TABLE table_version (
        publication TEXT NOT NULL REFERENCES publication (name),
        name TEXT NOT NULL,
        version BIGINT NOT NULL,
        PRIMARY KEY (publication, name)
    )""",
)
