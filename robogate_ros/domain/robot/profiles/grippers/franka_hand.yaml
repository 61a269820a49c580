# The Franka hand, under franka_gripper. Each finger's joint reads half the width.
tool: {xyz: [0, 0, 0.1034], rpy: [0, 0, -0.7853981634]}
mass: 0.73
com: [-0.01, 0, 0.03]
max_width: 0.08
force_range: [0, 70]
speed: 0.1
pad: [0.018, 0.018]
palm: [0.06, 0.2, 0.066]
finger_length: 0.0374
joint_names: [finger_joint1, finger_joint2]
joint_prefix: null  # the arm's
open_position: 0.04
closed_position: 0
