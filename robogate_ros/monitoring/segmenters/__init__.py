"""The `CycleSegmenter` protocol, and one module for each implementation."""
