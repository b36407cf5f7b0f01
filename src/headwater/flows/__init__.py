"""Flows: YAML to a graph of stages, and the runner."""
