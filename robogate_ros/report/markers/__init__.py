"""The geometry of the RViz markers, as plain data. `ros/marker_publisher.py` publishes it."""
