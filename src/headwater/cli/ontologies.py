"""The commands for ontologies and devices."""
