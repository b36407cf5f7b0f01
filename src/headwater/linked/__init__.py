"""JSON-LD and SHACL."""
