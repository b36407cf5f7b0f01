"""Accounts, tokens and rights."""

FORMAT_1: tuple[str, ...] = ()
