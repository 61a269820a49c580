"""From the driver's samples to tool states on a uniform time grid, with their validity."""
