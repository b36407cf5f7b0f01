"""Ontologies, devices and their inbox."""

FORMAT_1 = (
    """CREATE TABLE ontology (
        name TEXT PRIMARY KEY,
        description TEXT NOT NULL,
        json_schema TEXT NOT NULL,
        layout TEXT NOT NULL,
        revision TEXT NOT NULL,
        created_at TEXT NOT NULL,
        documents BIGINT NOT NULL,
        last_insert_at TEXT
    )""",
    """CREATE TABLE inbox (
        id INTEGER PRIMARY KEY,
        ontology TEXT NOT NULL,
        stem TEXT NOT NULL,
        device TEXT NOT NULL,
        arrived_at TEXT NOT NULL,
        size BIGINT NOT NULL,
        documents TEXT NOT NULL
    )""",
    "CREATE INDEX inbox_ontology ON inbox (ontology, size, arrived_at)",
    """CREATE TABLE insert_key (
        device TEXT NOT NULL,
        ontology TEXT NOT NULL,
        name TEXT NOT NULL,
        digest TEXT NOT NULL,
        stem TEXT NOT NULL,
        arrived_at TEXT NOT NULL,
        PRIMARY KEY (device, ontology, name)
    )""",
    "CREATE INDEX insert_key_arrived_at ON insert_key (arrived_at)",
    """CREATE TABLE device (
        name TEXT PRIMARY KEY,
        description TEXT NOT NULL,
        created_at TEXT NOT NULL
    )""",
    """CREATE TABLE device_right (
        device TEXT NOT NULL,
        ontology TEXT NOT NULL,
        action TEXT NOT NULL,
        PRIMARY KEY (device, ontology, action)
    )""",
    """CREATE TABLE device_token (
        id TEXT PRIMARY KEY,
        device TEXT NOT NULL,
        digest TEXT NOT NULL UNIQUE,
        label TEXT NOT NULL,
        created_at TEXT NOT NULL,
        joined_at TEXT,
        revoked_at TEXT
    )""",
)
