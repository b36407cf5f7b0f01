"""Accounts, their tokens and sessions, and what is public."""

FORMAT_1: tuple[str, ...] = (
    """CREATE TABLE account (
        name TEXT PRIMARY KEY,
        role TEXT NOT NULL,
        organisation TEXT,
        created_at TEXT NOT NULL,
        password_hash TEXT
    )""",
    """CREATE TABLE credential (
        id TEXT PRIMARY KEY,
        account TEXT NOT NULL REFERENCES account (name),
        label TEXT NOT NULL,
        created_at TEXT NOT NULL,
        expires_at TEXT,
        used_at TEXT,
        kind TEXT NOT NULL,
        hash TEXT NOT NULL UNIQUE
    )""",
    """CREATE TABLE public_mark (
        kind TEXT NOT NULL,
        name TEXT NOT NULL,
        PRIMARY KEY (kind, name)
    )""",
)
