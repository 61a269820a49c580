"""Stream monitoring for `live`, `watch` and bags: segmentation, scoring and the interlock.

Nothing here imports rclpy. The ROS adapters supply a `MessageSource` and a `MonitorOutputs`.
"""
