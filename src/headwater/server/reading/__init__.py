"""Queries, entities, downloads and catalogues."""

from headwater.server.subject import Subject

subject = Subject()
