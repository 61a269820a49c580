# A UR5e with a Robotiq EPick. The low rates make the simulation faster: delete them at a real cell.
extends: ur5e
gripper: robotiq_epick
rates: {joints: 125, wrench: 125, command: 125, gripper: 30, speed_scaling: 10}
