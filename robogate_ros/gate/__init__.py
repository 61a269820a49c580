"""Anytime-valid sequential tests, which keep their error rate however often they are read."""
