"""Simulators, and the batch driver that runs experiments on them."""
