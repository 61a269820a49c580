"""Experiments: the event store, the trial scheduler and the verdict."""
