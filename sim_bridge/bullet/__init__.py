"""The internals of the PyBullet simulator."""
