"""Where a flow's rows come from, one origin a file."""
