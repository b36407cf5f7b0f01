"""Signing in, users, tokens, what is public, and connections."""

from headwater.server.accounts import signing_in
from headwater.server.subject import Subject

subject = Subject(pages=[signing_in.router])
