"""Providers, their series and their files."""
