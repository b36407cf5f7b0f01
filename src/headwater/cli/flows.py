"""The commands for flows."""
