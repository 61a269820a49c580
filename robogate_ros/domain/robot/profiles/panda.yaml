# Franka Emika Panda with the Franka hand. The driver and frames are the FR3's.
extends: fr3
joint_prefix: panda_
other_prefixes: [fer_]
joints:
  - {name: joint1, xyz: [0, 0, 0.333],
     range: [-2.8973, 2.8973], speed: 2.175, torque: 87, mass: 4.971}
  - {name: joint2, rpy: [-1.5707963268, 0, 0],
     range: [-1.7628, 1.7628], speed: 2.175, torque: 87, mass: 0.647}
  - {name: joint3, xyz: [0, -0.316, 0], rpy: [1.5707963268, 0, 0],
     range: [-2.8973, 2.8973], speed: 2.175, torque: 87, mass: 3.229}
  - {name: joint4, xyz: [0.0825, 0, 0], rpy: [1.5707963268, 0, 0],
     range: [-3.0718, -0.0698], speed: 2.175, torque: 87, mass: 3.588}
  - {name: joint5, xyz: [-0.0825, 0.384, 0], rpy: [-1.5707963268, 0, 0],
     range: [-2.8973, 2.8973], speed: 2.61, torque: 12, mass: 1.226}
  - {name: joint6, rpy: [1.5707963268, 0, 0],
     range: [-0.0175, 3.7525], speed: 2.61, torque: 12, mass: 1.667}
  - {name: joint7, xyz: [0.088, 0, 0], rpy: [1.5707963268, 0, 0],
     range: [-2.8973, 2.8973], speed: 2.61, torque: 12, mass: 0.736}
topics:
  command: panda_arm_controller/controller_state
