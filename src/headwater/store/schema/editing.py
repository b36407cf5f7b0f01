"""Each text that a flow or a fragment has been saved with."""

FORMAT_1 = (
    """CREATE TABLE flow_version (
        kind TEXT NOT NULL,
        name TEXT NOT NULL,
        number BIGINT NOT NULL,
        author TEXT NOT NULL,
        saved_at TEXT NOT NULL,
        note TEXT NOT NULL,
        yaml TEXT NOT NULL,
        PRIMARY KEY (kind, name, number)
    )""",
)
