"""Readers of bags, trial tables and demonstration datasets, and the writer of trial recordings."""
