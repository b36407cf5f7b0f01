"""Harvesting streams of JSON-LD documents into the graph."""
