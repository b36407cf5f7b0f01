"""The `harvest` and `sparql` commands."""
