"""Streaming, read-only readers of MCAP, sqlite3 and ROS 1 bags, which tolerate damaged files."""
