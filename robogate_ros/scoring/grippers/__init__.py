"""Gripper models, which turn a gripper's signal into grasp events and a load margin."""
