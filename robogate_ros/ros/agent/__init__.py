"""The node of the live driver, and its start-up."""
