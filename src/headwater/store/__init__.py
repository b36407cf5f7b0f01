"""Where results are kept: Delta tables, the catalogue that publishes them, and the cache."""
