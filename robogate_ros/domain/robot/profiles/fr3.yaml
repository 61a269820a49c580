# Franka Research 3 with the Franka hand, under franka_ros2.
# Metres, radians, kilograms, newtons. Link frames are franka_description's; the flange is link8.
family: franka
joint_prefix: fr3_
base_frame: "{prefix}link0"
flange_frame: "{prefix}link8"
joints:
  - {name: joint1, xyz: [0, 0, 0.333],
     range: [-2.7437, 2.7437], speed: 2.62, torque: 87, mass: 2.927}
  - {name: joint2, rpy: [-1.5707963268, 0, 0],
     range: [-1.7837, 1.7837], speed: 2.62, torque: 87, mass: 2.936}
  - {name: joint3, xyz: [0, -0.316, 0], rpy: [1.5707963268, 0, 0],
     range: [-2.9007, 2.9007], speed: 2.62, torque: 87, mass: 2.245}
  - {name: joint4, xyz: [0.0825, 0, 0], rpy: [1.5707963268, 0, 0],
     range: [-3.0421, -0.1518], speed: 2.62, torque: 87, mass: 2.616}
  - {name: joint5, xyz: [-0.0825, 0.384, 0], rpy: [-1.5707963268, 0, 0],
     range: [-2.8065, 2.8065], speed: 5.26, torque: 12, mass: 2.327}
  - {name: joint6, rpy: [1.5707963268, 0, 0],
     range: [0.5445, 4.5169], speed: 4.18, torque: 12, mass: 1.817}
  - {name: joint7, xyz: [0.088, 0, 0], rpy: [1.5707963268, 0, 0],
     range: [-3.0159, 3.0159], speed: 5.26, torque: 12, mass: 0.627}
flange: {xyz: [0, 0, 0.107]}
home: [0, -0.7854, 0, -2.3562, 0, 1.5708, 0.7854]
max_payload: 3
link_radius: 0.05
gripper: franka_hand

wrench:
  # Estimated from joint torques, in the stiffness frame, which is the hand's TCP unless changed.
  frame: "{prefix}hand_tcp"
  xyz: [0, 0, 0.1034]
  rpy: [0, 0, -0.7853981634]
  sign: -1
  zero_is_missing: true  # near a singularity
  noise: [0.15, 0.02]
  typical_bias: [1.2, 0.1]
  drift: [0.005, 0.0005]

topics:
  joints: franka/joint_states  # plain joint_states is a 30 Hz copy
  wrench: franka_robot_state_broadcaster/external_wrench_in_stiffness_frame
  command: fr3_arm_controller/controller_state
  gripper: franka_gripper/joint_states
  robot_state: franka_robot_state_broadcaster/robot_state
rates: {joints: 1000, wrench: 1000, command: 1000, gripper: 15}
best_effort: [wrench]
