# Robotiq 2F-85 on its coupling, under ros2_robotiq_gripper.
# Its fingers close along the flange's x, so the tool frame is a quarter turn from the flange.
tool: {xyz: [0, 0, 0.155], rpy: [0, 0, 1.5707963268]}
mass: 0.925
com: [0, 0, 0.058]
max_width: 0.085
force_range: [20, 235]
speed: 0.15
pad: [0.022, 0.0375]
palm: [0.075, 0.09, 0.09]
finger_length: 0.065
joint_names: [robotiq_85_left_knuckle_joint]
open_position: 0
closed_position: 0.7929
