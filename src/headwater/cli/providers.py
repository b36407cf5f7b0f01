"""The commands for providers, their series and their files."""
