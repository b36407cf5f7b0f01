"""Flows and the scheduler."""

from headwater.server.subject import Subject

subject = Subject()
