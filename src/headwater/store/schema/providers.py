"""Providers, their series and their files."""

FORMAT_1: tuple[str, ...] = ()
