"""Published tables as SQL, and as files: one export format a file."""
