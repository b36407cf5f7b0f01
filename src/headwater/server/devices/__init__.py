"""Ontologies, devices and their protocol."""

from headwater.server.subject import Subject

subject = Subject()
