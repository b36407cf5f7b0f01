"""The stages between a flow's origins and its destinations, one a file."""
