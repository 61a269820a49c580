"""Runs the spec's success detector beside a signal stream, without blocking the stream."""
