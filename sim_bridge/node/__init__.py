"""The ROS 2 node that presents the PyBullet simulator as a robot driver."""
