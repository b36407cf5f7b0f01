"""The user's CSV, YAML and TOML files, to and from the model."""
