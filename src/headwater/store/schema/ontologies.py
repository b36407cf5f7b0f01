"""Ontologies, devices and their inbox."""

FORMAT_1: tuple[str, ...] = ()
