# Robotiq EPick with one cup, under ros2_epick_gripper. The lengths, the cup and the pressure are
# that package's defaults. The mass and its centre are estimates.
kind: vacuum
tool: {xyz: [0, 0, 0.1173]}
mass: 0.71
com: [0, 0, 0.05]
palm: [0.088, 0.088, 0.1023]
finger_length: 0.015
cup_diameter: 0.024
pressure: 60000
# 1 and 2 mean an object. 0 is "still regulating", and 3 is "no object".
grasp_signal: {topic: object_detection_status, field: status, values: [1, 2]}
