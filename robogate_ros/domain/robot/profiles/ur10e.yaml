# Universal Robots UR10e with a Robotiq 2F-85. The driver and frames are the UR5e's.
extends: ur5e
joints:
  - {name: shoulder_pan_joint, xyz: [0, 0, 0.1807], rpy: [0, 0, 3.1415926536],
     range: [-6.2832, 6.2832], speed: 2.0944, torque: 330, mass: 7.369}
  - {name: shoulder_lift_joint, rpy: [1.5707963268, 0, 0],
     range: [-6.2832, 6.2832], speed: 2.0944, torque: 330, mass: 13.051}
  - {name: elbow_joint, xyz: [-0.6127, 0, 0],
     range: [-6.2832, 6.2832], speed: 3.1416, torque: 150, mass: 3.989}
  - {name: wrist_1_joint, xyz: [-0.57155, 0, 0.17415],
     range: [-6.2832, 6.2832], speed: 3.1416, torque: 54, mass: 2.1}
  - {name: wrist_2_joint, xyz: [0, -0.11985, 0], rpy: [1.5707963268, 0, 0],
     range: [-6.2832, 6.2832], speed: 3.1416, torque: 54, mass: 1.98}
  - {name: wrist_3_joint, xyz: [0, 0.11655, 0], rpy: [-1.5707963268, 0, 0],
     range: [-6.2832, 6.2832], speed: 3.1416, torque: 54, mass: 0.615}
max_payload: 12.5
link_radius: 0.055
wrench:
  noise: [0.4, 0.02]
