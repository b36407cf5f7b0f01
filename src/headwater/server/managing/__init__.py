"""The data managers' pages."""

from headwater.server.subject import Subject

subject = Subject()
