"""PostgreSQL, MySQL and SQLite, to write to and to query. The logic is shared, and each has one dialect."""

from headwater.publish.database.database import Database, open_database

__all__ = ["Database", "open_database"]
