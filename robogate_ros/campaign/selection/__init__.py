"""Certifies one of several checkpoints, under one error rate for the whole selection."""
