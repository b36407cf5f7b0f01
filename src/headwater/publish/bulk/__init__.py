"""Publishing tables as a Geoconnex bulk container: one JSON-LD document a line."""
