"""The `robogate` command line, one module a command."""
