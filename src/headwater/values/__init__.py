"""Datatypes, one a file: a column of text in, a clean column and issues out."""
