"""What data managers do through the server: the commands, in steps that a person can look at in between."""
