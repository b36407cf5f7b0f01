"""Ontologies, devices and their inbox."""
