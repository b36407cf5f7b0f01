"""Arrivals, what flows have done, and what the server is to run and may reach."""

FORMAT_1 = (
    """CREATE TABLE arrival (
        id INTEGER PRIMARY KEY,
        owner TEXT NOT NULL,
        origin TEXT NOT NULL,
        resource TEXT NOT NULL,
        file TEXT NOT NULL,
        member TEXT NOT NULL,
        arrived_at TEXT NOT NULL
    )""",
    "CREATE INDEX arrival_resource ON arrival (resource)",
    # The arrivals whose original has been deleted on purpose.
    "CREATE TABLE expired (arrival BIGINT PRIMARY KEY)",
    """CREATE TABLE mark (
        flow TEXT NOT NULL,
        subject TEXT NOT NULL,
        name TEXT NOT NULL,
        value TEXT NOT NULL,
        PRIMARY KEY (flow, subject, name)
    )""",
    """CREATE TABLE job (
        kind TEXT NOT NULL,
        name TEXT NOT NULL,
        details TEXT NOT NULL,
        PRIMARY KEY (kind, name)
    )""",
    """CREATE TABLE allowed (
        name TEXT PRIMARY KEY,
        kind TEXT NOT NULL,
        secrets TEXT NOT NULL
    )""",
    """CREATE TABLE run (
        id INTEGER PRIMARY KEY,
        flow TEXT NOT NULL,
        details TEXT NOT NULL
    )""",
)
