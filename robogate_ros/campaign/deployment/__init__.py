"""Checks a policy in production against the campaign that certified it."""
