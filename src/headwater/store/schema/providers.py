"""Providers, their series and their files. `details` is a record of providers/records.py, as JSON."""

FORMAT_1: tuple[str, ...] = (
    """CREATE TABLE provider (
        id TEXT PRIMARY KEY,
        folded_name TEXT NOT NULL UNIQUE,
        organisation TEXT NOT NULL UNIQUE,
        details TEXT NOT NULL
    )""",
    """CREATE TABLE series (
        id TEXT PRIMARY KEY,
        provider TEXT NOT NULL REFERENCES provider (id),
        folded_name TEXT NOT NULL,
        details TEXT NOT NULL,
        UNIQUE (provider, folded_name)
    )""",
    """CREATE TABLE series_file (
        id INTEGER PRIMARY KEY,
        series TEXT NOT NULL REFERENCES series (id),
        name TEXT NOT NULL,
        resource TEXT NOT NULL,
        loaded_on TEXT NOT NULL,
        outcome TEXT NOT NULL,
        attempts BIGINT NOT NULL,
        details TEXT NOT NULL,
        problems TEXT NOT NULL
    )""",
    "CREATE INDEX series_file_name ON series_file (series, name)",
    "CREATE INDEX series_file_outcome ON series_file (outcome, series, loaded_on)",
    "CREATE INDEX series_file_resource ON series_file (resource)",
    """CREATE TABLE data_map (
        id INTEGER PRIMARY KEY,
        series TEXT NOT NULL REFERENCES series (id),
        details TEXT NOT NULL
    )""",
    # The file that each row of an FTP manifest took, and which sending of the manifest that was.
    """CREATE TABLE manifest_row (
        provider TEXT NOT NULL REFERENCES provider (id),
        fingerprint TEXT NOT NULL,
        sending TEXT NOT NULL,
        file BIGINT NOT NULL REFERENCES series_file (id),
        PRIMARY KEY (provider, fingerprint)
    )""",
)
