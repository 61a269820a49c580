"""One trial's bodies in Bullet: the layout and the hand."""

from dataclasses import replace

import numpy as np

from robogate_ros.domain.robot import Profile
from robogate_ros.domain.robot.gripper import GripperConfig
from sim_bridge import poses
from sim_bridge.bullet.client import BulletClient
from sim_bridge.bullet.fingers import ParallelFingers, build_fingertips
from sim_bridge.bullet.gripper import ContactForces, SimulatedGripper, build_palm
from sim_bridge.bullet.hand import OBJECT, SimulatedHand, Stiffness
from sim_bridge.bullet.layout import SceneItem, SceneLayout
from sim_bridge.bullet.parameters import SceneParameters
from sim_bridge.bullet.suction_cups import MIN_SOLVER_ITERATIONS, SuctionCups, build_cups

# Inserting is done compliantly, as with UR's force mode or Franka's Cartesian impedance.
POSITION_CONTROL, COMPLIANT_CONTROL = Stiffness(2e4, 300.0), Stiffness(4e3, 60.0)


def build_hand_links(config: GripperConfig, width: float) -> list[SceneItem]:
    """Build the palm and the tips of `config`, open by `width` (m), in the tool frame."""
    tips = build_fingertips(config, width) if config.kind == "parallel" else build_cups(config)
    return [build_palm(config), *tips]


def compute_solver_iterations(parameters: SceneParameters) -> int:
    """Choose the solver's iteration count for the mass and grip force in `parameters`.

    With too few, a light object between heavy fingers vibrates out of the grasp.
    """
    return round(min(500, max(30, 0.03 * max(50.0, parameters.grip_force) / parameters.mass)))


class PhysicsWorld:
    """The bodies of one trial, added to a `BulletClient` whose world is empty."""

    def __init__(
        self,
        bullet: BulletClient,
        profile: Profile,
        parameters: SceneParameters,
        layout: SceneLayout,
    ) -> None:
        self.bullet, self.layout = bullet, layout
        iteration_count = compute_solver_iterations(parameters)
        if profile.gripper.kind == "vacuum":
            iteration_count = max(iteration_count, MIN_SOLVER_ITERATIONS)
        bullet.setPhysicsEngineParameter(numSolverIterations=iteration_count)
        self.stiffness = COMPLIANT_CONTROL if parameters.has_fixture else POSITION_CONTROL
        self.home_pose = poses.convert_to_poses(profile.chain.tool_poses(profile.home[None]))[0]
        arguments = bullet, profile.gripper, self.home_pose, parameters
        self.gripper: SimulatedGripper = (
            ParallelFingers(*arguments)
            if profile.gripper.kind == "parallel"
            else SuctionCups(*arguments, layout.target)
        )
        items = (layout.target, *layout.other_items, layout.table)
        self.items = {bullet.add_body(item): item for item in items}
        self.object_body = next(iter(self.items))
        self.hand = SimulatedHand(
            bullet, self.gripper, self.stiffness, self.home_pose, self.object_body
        )
        self.link_names = {(body, -1): item.name for body, item in self.items.items()}
        for link_index, name in enumerate(self.gripper.link_names, start=-1):
            self.link_names[self.gripper.body, link_index] = name

    def get_contact_forces(self) -> ContactForces:
        names = self.link_names
        forces: ContactForces = {}
        for point in self.bullet.getContactPoints():
            if point[9] > 0:
                first, second = names[point[1], point[3]], names[point[2], point[4]]
                pair = (first, second) if point[1] < point[2] else (second, first)
                forces[pair] = forces.get(pair, 0.0) + point[9]
        return forces

    def push_object(self) -> None:
        """Apply the push at the centre of mass of the object during the next step."""
        centre = self.hand.state_row[OBJECT][:3]
        self.bullet.applyExternalForce(
            self.object_body, -1, self.layout.push, centre, self.bullet.WORLD_FRAME
        )

    def compute_object_poses(self, rows: np.ndarray) -> np.ndarray:
        """Compute (N, 7) poses of the object's centre. State `rows` have its centre of mass."""
        centres = rows[:, OBJECT].copy()
        if self.layout.target.com:
            centres[:, :3] -= (
                self.layout.target.com * poses.convert_to_matrices(centres[:, 3:])[:, :, 0]
            )
        return centres

    def get_scene_items(self) -> list[SceneItem]:
        """Return the goal and the bodies of the layout, at their current poses."""
        scene = [self.layout.goal]
        for body, item in self.items.items():
            centre_of_mass = np.concatenate(self.bullet.getBasePositionAndOrientation(body))
            pose = poses.compose_poses(
                centre_of_mass, [-item.com, 0, 0, *poses.IDENTITY_QUATERNION]
            )
            scene.append(replace(item, pose=pose))
        return scene
