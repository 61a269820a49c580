"""Operating-system services. This is the lowest layer: it imports no other part of the project."""
