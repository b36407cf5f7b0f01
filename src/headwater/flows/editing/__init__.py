"""What the flow editor does to a flow's YAML. It knows nothing of HTTP."""
