"""Providers, series and files, by web and by FTP."""

from headwater.server.subject import Subject

subject = Subject()
