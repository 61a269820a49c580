# Universal Robots UR5e with a Robotiq 2F-85, under Universal_Robots_ROS2_Driver.
# Metres, radians, kilograms, newtons. Link frames are ur_description's; the flange is tool0.
family: ur
base_frame: "{prefix}base_link"
flange_frame: "{prefix}tool0"
joints:
  - {name: shoulder_pan_joint, xyz: [0, 0, 0.1625], rpy: [0, 0, 3.1415926536],
     range: [-6.2832, 6.2832], speed: 3.1416, torque: 150, mass: 3.761}
  - {name: shoulder_lift_joint, rpy: [1.5707963268, 0, 0],
     range: [-6.2832, 6.2832], speed: 3.1416, torque: 150, mass: 8.058}
  - {name: elbow_joint, xyz: [-0.425, 0, 0],
     range: [-6.2832, 6.2832], speed: 3.1416, torque: 150, mass: 2.846}
  - {name: wrist_1_joint, xyz: [-0.3922, 0, 0.1333],
     range: [-6.2832, 6.2832], speed: 3.1416, torque: 28, mass: 1.37}
  - {name: wrist_2_joint, xyz: [0, -0.0997, 0], rpy: [1.5707963268, 0, 0],
     range: [-6.2832, 6.2832], speed: 3.1416, torque: 28, mass: 1.3}
  - {name: wrist_3_joint, xyz: [0, 0.0996, 0], rpy: [-1.5707963268, 0, 0],
     range: [-6.2832, 6.2832], speed: 3.1416, torque: 28, mass: 0.365}
home: [0, -1.5708, 1.5708, -1.5708, -1.5708, 0]
max_payload: 5
link_radius: 0.045
gripper: robotiq_2f85

wrench:
  # The driver reports at the pendant's TCP, taken here to be between the pads and not turned.
  frame: "{prefix}tool0_controller"
  xyz: [0, 0, 0.155]
  sign: 1
  noise: [0.3, 0.015]
  typical_bias: [1.5, 0.05]
  drift: [0.013, 0.0005]

topics:
  joints: joint_states
  wrench: force_torque_sensor_broadcaster/wrench
  command: scaled_joint_trajectory_controller/controller_state
  gripper: joint_states
  speed_scaling: speed_scaling_state_broadcaster/speed_scaling
  safety_mode: io_and_status_controller/safety_mode
  program_running: io_and_status_controller/robot_program_running
rates: {joints: 500, wrench: 500, command: 500, gripper: 100, speed_scaling: 100}
