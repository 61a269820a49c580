"""The ROS 2 adapters: nodes, message conversion and QoS. The logic is in the core packages."""
