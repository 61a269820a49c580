"""One trial's bodies. The table top is the base frame's z = 0, and lengths are in m."""

import math
from dataclasses import dataclass, replace

import numpy as np

from robogate_ros.domain.robot import Profile
from robogate_ros.scoring.goal import Goal
from sim_bridge import poses
from sim_bridge.bullet.parameters import SceneParameters

HOLE_DEPTH = 0.02
CHAMFER_WIDTH = 0.002  # at 45 degrees around the hole's opening
# Each wall's top is set back from its chamfer, or a peg would catch on the seam.
WALL_RELIEF = 0.0006
WALL_THICKNESS = 0.03
FIXTURE_FLOOR_HEIGHT = 0.01
MIN_GRASP_HEIGHT = 0.014  # the fingertips must clear the table
MAX_GRASP_DEPTH = 0.028  # below the object's top: the palm must clear the object
PEG_GRASP_OFFSET = 0.014  # above the peg's centre
REGION_MARGIN = 0.01  # above a region's lower face, for a release that the policy is to aim at
# The object's own coefficient is 1 and Bullet multiplies the two, so these apply as they are.
TABLE_FRICTION = 0.5
FIXTURE_FRICTION = 0.25
# Offsets from the centre placement, in m for an arm that works 0.42 m or more from its base.
PLACEMENT_OFFSETS = {
    "center": (0.0, 0.0),
    "rotated": (0.0, 0.0),
    "left": (0.0, 0.08),
    "right": (0.0, -0.08),
    "near": (-0.08, 0.0),
    "far": (0.08, 0.0),
    "edge": (0.15, -0.05),
}


@dataclass(frozen=True)
class SceneItem:
    """A rigid body. `size` is its full extent along its own axes, and a cylinder's axis is z."""

    name: str
    shape: str
    size: np.ndarray
    pose: np.ndarray
    mass: float = 0.0  # kg; 0 for a fixed body
    friction: float = 1.0
    com: float = 0.0  # m along its own x


@dataclass(frozen=True)
class SceneLayout:
    table: SceneItem
    target: SceneItem
    goal: SceneItem  # the target object at its goal pose
    other_items: tuple[SceneItem, ...]  # fixture, obstacles and clutter
    perceived_goal: np.ndarray  # (7,)
    perception_error: np.ndarray  # (3,) of the object, until it is first held
    positioning_error: np.ndarray  # (3,) between each commanded and reached position
    push: np.ndarray  # (3,) N


def compute_working_distance(profile: Profile) -> float:
    """Compute the x (m, base frame) of the workspace's centre for the arm in `profile`."""
    return 0.45 * float(np.linalg.norm(profile.chain.origins[1:, :3, 3], axis=1).sum())


def build_table(profile: Profile) -> SceneItem:
    """Build the table for the arm in `profile`.

    Its far edge lies 1 cm beyond the centre of mass of an object with the placement `edge`.
    """
    distance = compute_working_distance(profile)
    near, far = (
        -0.25,
        distance + PLACEMENT_OFFSETS["edge"][0] * _compute_layout_scale(distance) + 0.01,
    )
    return _build_box("table", (far - near, 1.2, 0.1), ((near + far) / 2, 0, -0.05), TABLE_FRICTION)


def compute_grasp_offset(height: float, is_peg: bool, has_cup: bool) -> float:
    """Compute how far above an object's centre the tool point is, in a grasp from above.

    Args:
        height: The object's.
        is_peg: Whether the object is to be inserted, for which fingers hold it higher.
        has_cup: Whether a suction cup grasps it, on its top.
    """
    if has_cup:
        return height / 2
    if is_peg:
        return PEG_GRASP_OFFSET
    return max(0.0, MIN_GRASP_HEIGHT - height / 2, height / 2 - MAX_GRASP_DEPTH)


def sample_layout(
    profile: Profile,
    parameters: SceneParameters,
    rng: np.random.Generator,
    declared_goal: Goal | None = None,
) -> SceneLayout:
    """Sample the scene that `parameters` describe, with `rng`, for the arm in `profile`.

    The object's goal is on the table, under the centre of `declared_goal` if there is one.
    """
    # Drawn first and always, so that changing one condition does not change the other draws.
    positioning_noise, perception_noise = np.pad(rng.normal(size=(2, 2)), ((0, 0), (0, 1)))
    push_heading, hole_heading = rng.uniform(0, 2 * math.pi, 2)
    placement_uniforms = rng.uniform(-1, 1, 3)
    obstacle_uniforms, clutter_uniforms = rng.random((20, 5)), rng.random((12, 3))

    distance = compute_working_distance(profile)
    scale = _compute_layout_scale(distance)
    placement, yaw = parameters.parse_placement()
    if placement == "random":
        yaw += placement_uniforms[2] * math.pi / 4
    start = np.array([distance + parameters.object_x, -0.16 * scale + parameters.object_y])
    start += scale * np.array(PLACEMENT_OFFSETS.get(placement, 0.08 * placement_uniforms[:2]))
    end = np.array(declared_goal.position[:2] if declared_goal else [distance, 0.18 * scale])
    # A sphere rests with its centre of mass lowest, where the offset causes no torque.
    com = 0.0 if parameters.shape == "sphere" else parameters.com_offset * parameters.size
    if placement == "edge":
        start[0] -= com * math.cos(yaw)

    height = parameters.height
    target = SceneItem(
        "object",
        parameters.shape,
        np.array([parameters.size, parameters.size, height]),
        np.array([*start, height / 2, *poses.build_axis_quaternion(2, yaw)]),
        mass=parameters.mass,
        com=com,
    )
    other_items = [
        _build_obstacle(uniforms, start, end)
        for uniforms in obstacle_uniforms[: parameters.obstacles]
    ]
    other_items += [
        _build_clutter(uniforms, target, index / parameters.clutter)
        for index, uniforms in enumerate(clutter_uniforms[: parameters.clutter])
    ]
    goal = perceived = np.array([*end, height / 2, *poses.IDENTITY_QUATERNION])
    if parameters.has_fixture:
        floor = np.array(
            [
                *end,
                FIXTURE_FLOOR_HEIGHT,
                *poses.build_axis_quaternion(1, math.radians(parameters.tilt)),
            ]
        )
        other_items += _build_fixture(floor, parameters.size + parameters.clearance)
        goal = poses.compose_poses(floor, [0, 0, height / 2, *poses.IDENTITY_QUATERNION])
        opening_pose = poses.compose_poses(floor, [0, 0, HOLE_DEPTH, *poses.IDENTITY_QUATERNION])
        perceived_opening = opening_pose[:3] + parameters.misalignment * _compute_direction(
            hole_heading
        )
        perceived = np.array([*perceived_opening[:2], goal[2], *poses.IDENTITY_QUATERNION])
    elif declared_goal and declared_goal.half_size:
        # If the region is above a set-down, the policy is to release in the air, as over a bin.
        margin = max(0.0, declared_goal.half_size[2] - REGION_MARGIN)
        offset = compute_grasp_offset(height, False, profile.gripper.kind == "vacuum")
        perceived = goal.copy()
        perceived[2] = max(goal[2], declared_goal.position[2] - margin - offset)
    return SceneLayout(
        table=build_table(profile),
        target=target,
        goal=replace(target, name="goal", pose=goal),
        other_items=tuple(other_items),
        perceived_goal=perceived,
        perception_error=parameters.approach_noise * perception_noise,
        positioning_error=parameters.ik_noise * positioning_noise,
        push=parameters.push * _compute_direction(push_heading),
    )


def _compute_layout_scale(distance: float) -> float:
    return min(1.0, distance / 0.42)


def _compute_direction(angle: float) -> np.ndarray:
    return np.array([math.cos(angle), math.sin(angle), 0.0])


def _build_box(name: str, size: tuple, position: tuple, friction: float = 1.0) -> SceneItem:
    pose = np.array([*position, *poses.IDENTITY_QUATERNION])
    return SceneItem(name, "box", np.array(size), pose, friction=friction)


def _build_obstacle(uniforms: np.ndarray, start: np.ndarray, end: np.ndarray) -> SceneItem:
    """Build a fixed post, 3 to 12 cm tall, on or beside the path from the object to its goal."""
    along, across, width, depth, height_fraction = uniforms
    path = end - start
    normal = np.array([path[1], -path[0]]) / max(float(np.hypot(*path)), 1e-6)
    centre = start + (0.4 + 0.2 * along) * path + 0.13 * (2 * across - 1) * normal
    size = (0.02 + 0.02 * width, 0.02 + 0.02 * depth, 0.03 + 0.09 * height_fraction)
    return _build_box("obstacle", size, (*centre, size[2] / 2))


def _build_clutter(uniforms: np.ndarray, target: SceneItem, ring_fraction: float) -> SceneItem:
    """Build a loose 50 g block on a ring around the object, 0.5 to 4.5 cm from its corners."""
    jitter, gap, height_fraction = uniforms
    radius = 0.71 * (target.size[0] + 0.02) + 0.005 + 0.04 * gap
    centre = target.pose[:3] + radius * _compute_direction(
        2 * math.pi * ring_fraction + 0.3 * jitter + 0.6
    )
    height = 0.015 + 0.02 * height_fraction
    return replace(
        _build_box("clutter", (0.02, 0.02, height), (*centre[:2], height / 2)), mass=0.05
    )


def _build_fixture(floor: np.ndarray, width: float) -> list[SceneItem]:
    """Build a square hole from a floor, four walls and four chamfers."""
    outer_width, chamfer_length = width + 2 * WALL_THICKNESS, CHAMFER_WIDTH * math.sqrt(2)
    wall_height = HOLE_DEPTH - CHAMFER_WIDTH
    wall_origin = np.array(
        [width / 2, 0, 0, *poses.build_axis_quaternion(1, WALL_RELIEF / wall_height)]
    )
    wall_pose = poses.compose_poses(
        wall_origin, [WALL_THICKNESS / 2, 0, wall_height / 2, *poses.IDENTITY_QUATERNION]
    )
    wall = SceneItem(
        "fixture", "box", np.array([WALL_THICKNESS, outer_width, wall_height]), wall_pose
    )
    rim_width = WALL_THICKNESS - CHAMFER_WIDTH
    rim_centre = ((outer_width - rim_width) / 2, 0, HOLE_DEPTH / 2)
    rim = _build_box("fixture", (rim_width, outer_width, HOLE_DEPTH), rim_centre)
    chamfer_pose = np.array(
        [width / 2 + CHAMFER_WIDTH, 0, wall_height, *poses.build_axis_quaternion(1, math.pi / 4)]
    )
    chamfer = SceneItem(
        "fixture", "box", np.array([chamfer_length, outer_width, chamfer_length]), chamfer_pose
    )
    bodies = [(_build_box("fixture", (outer_width, outer_width, 0.02), (0, 0, -0.01)), floor)]
    for quarter in range(4):
        side = poses.compose_poses(
            floor, [0, 0, 0, *poses.build_axis_quaternion(2, quarter * math.pi / 2)]
        )
        bodies += [(body, side) for body in (wall, rim, chamfer)]
    return [
        replace(body, pose=poses.compose_poses(frame, body.pose), friction=FIXTURE_FRICTION)
        for body, frame in bodies
    ]
