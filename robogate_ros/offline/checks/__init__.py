"""The checks of the default audit scorer. Each compares the episodes of one task."""
