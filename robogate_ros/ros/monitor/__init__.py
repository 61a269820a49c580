"""The ROS adapters of the monitor process of `live`, most of which `watch` uses too."""
