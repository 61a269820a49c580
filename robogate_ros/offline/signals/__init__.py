"""Physical signals (tool, joints, gripper, wrench, object) extracted from a dataset's columns."""
