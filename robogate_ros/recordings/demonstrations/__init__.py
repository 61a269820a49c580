"""Read-only readers of demonstration datasets: LeRobot, robomimic-style HDF5 and bags."""
