"""Stages, one a file: a batch and settings in, a batch and its issues out. None does I/O.

Many small resources share a batch, each with settings of its own, so a stage takes a sequence of
settings and an entry's `@scope` says which are its own.
"""
