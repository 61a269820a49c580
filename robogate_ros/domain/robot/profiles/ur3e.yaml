# Universal Robots UR3e with a Robotiq 2F-85. The driver and frames are the UR5e's.
extends: ur5e
joints:
  - {name: shoulder_pan_joint, xyz: [0, 0, 0.15185], rpy: [0, 0, 3.1415926536],
     range: [-6.2832, 6.2832], speed: 3.1416, torque: 54, mass: 1.98}
  - {name: shoulder_lift_joint, rpy: [1.5707963268, 0, 0],
     range: [-6.2832, 6.2832], speed: 3.1416, torque: 54, mass: 3.4445}
  - {name: elbow_joint, xyz: [-0.24355, 0, 0],
     range: [-6.2832, 6.2832], speed: 3.1416, torque: 28, mass: 1.437}
  - {name: wrist_1_joint, xyz: [-0.2132, 0, 0.13105],
     range: [-6.2832, 6.2832], speed: 6.2832, torque: 9, mass: 0.871}
  - {name: wrist_2_joint, xyz: [0, -0.08535, 0], rpy: [1.5707963268, 0, 0],
     range: [-6.2832, 6.2832], speed: 6.2832, torque: 9, mass: 0.805}
  - {name: wrist_3_joint, xyz: [0, 0.0921, 0], rpy: [-1.5707963268, 0, 0],
     range: [-1000, 1000], speed: 6.2832, torque: 9, mass: 0.261}
max_payload: 3
link_radius: 0.035
wrench:
  noise: [0.2, 0.008]
