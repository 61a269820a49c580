"""Grasps, contacts and time limits of a running trial, for any gripper and any task."""
