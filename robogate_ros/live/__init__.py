"""The event-driven driver of an experiment at a cell, and its operator interfaces. No rclpy."""
