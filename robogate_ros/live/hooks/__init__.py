"""Runs the hooks of a cell that has no operator, and pauses it when a person is needed."""
