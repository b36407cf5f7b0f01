"""Accounts, tokens and rights."""
