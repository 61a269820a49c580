"""The baseline for the simulator's speed: a pick-and-place written directly against PyBullet."""

from itertools import pairwise

import numpy as np
import pybullet_data

from sim_bridge.bullet.client import BulletClient

RATE_HZ = 240
TOOL_LINK, FINGER_JOINTS, ARM_JOINTS = 11, [9, 10], list(range(7))
HOME = (0, -0.785, 0, -2.356, 0, 1.571, 0.785, 0.04, 0.04)
START, GOAL = (0.45, -0.16), (0.45, 0.18)
# Each segment's duration (s), final tool position (m) and finger opening (m). The total is 3.9 s.
WAYPOINTS = (
    (0.0, (0.307, 0, 0.485), 0.04),
    (0.7, (*START, 0.15), 0.04),
    (0.5, (*START, 0.025), 0.04),
    (0.3, (*START, 0.025), 0.0),
    (0.5, (*START, 0.15), 0.0),
    (0.8, (*GOAL, 0.15), 0.0),
    (0.5, (*GOAL, 0.027), 0.0),
    (0.3, (*GOAL, 0.027), 0.04),
    (0.3, (*GOAL, 0.1), 0.04),
)


def run_plain_trial(world: BulletClient) -> bool:
    """Rebuild the world, move the cube, and return whether it reached the goal."""
    world.resetSimulation()
    world.setGravity(0, 0, -9.81)
    world.setPhysicsEngineParameter(fixedTimeStep=1 / RATE_HZ, numSolverIterations=50)
    world.setAdditionalSearchPath(pybullet_data.getDataPath())
    world.loadURDF("plane.urdf")
    robot = world.loadURDF("franka_panda/panda.urdf", useFixedBase=True)
    cube = world.loadURDF("cube_small.urdf", (*START, 0.025))
    for joint, angle in zip(ARM_JOINTS + FINGER_JOINTS, HOME, strict=True):
        world.resetJointState(robot, joint, angle)
    for (_, start, _), (duration_s, end, opening) in pairwise(WAYPOINTS):
        world.setJointMotorControlArray(
            robot, FINGER_JOINTS, world.POSITION_CONTROL, [opening] * 2, forces=[20] * 2
        )
        for target in np.linspace(start, end, round(duration_s * RATE_HZ)).tolist():
            angles = world.calculateInverseKinematics(robot, TOOL_LINK, target, (1, 0, 0, 0))
            world.setJointMotorControlArray(robot, ARM_JOINTS, world.POSITION_CONTROL, angles[:7])
            world.stepSimulation()
            world.getJointStates(robot, ARM_JOINTS + FINGER_JOINTS)
            world.getContactPoints()
    position = world.getBasePositionAndOrientation(cube)[0]
    return bool(np.hypot(position[0] - GOAL[0], position[1] - GOAL[1]) < 0.03)
