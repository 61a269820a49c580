"""The node of `robogate watch`, and `Watcher`, its Python interface."""
