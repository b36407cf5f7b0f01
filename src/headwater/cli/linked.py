"""The `validate` and `bulk` commands."""
