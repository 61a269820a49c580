"""The version of robogate_ros. package.xml repeats it."""

__version__ = "0.2.0"
