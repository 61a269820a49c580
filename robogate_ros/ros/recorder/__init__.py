"""The recorder process, which keeps `recording.topics` away from the monitor."""
