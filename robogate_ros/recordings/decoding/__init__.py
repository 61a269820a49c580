"""Decoding serialized messages into signals, for both live topics and bags."""
