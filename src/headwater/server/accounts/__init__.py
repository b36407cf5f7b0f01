"""Signing in, the home page, users, tokens, what is public, and connections."""

from headwater.server.accounts import account, api, home, sharing, signing_in, users
from headwater.server.subject import Link, Subject

subject = Subject(
    api=[api.own, api.admin],
    pages=[home.router, signing_in.router, account.router, users.router, sharing.router],
    links=[
        Link("API", "/reference", "Explore", "book", "Do all of this from your own programs."),
        Link("Users", "/users", "Admin", "users", "Who can sign in, and what they may do."),
        Link("Public access", "/public", "Admin", "globe", "Choose what anyone may read without signing in."),
        Link("Connections", "/connections", "Admin", "plug", "The databases that flows and exports can use."),
    ],
)
