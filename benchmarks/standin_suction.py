"""The simulator's suction cups against the scorer's closed form, which they do not use.

**Breaking load.** A held object is loaded by a wrench that grows until the seal breaks, or the
object has moved 1 mm on the cups. The figure is the closed form's margin at that load, which is 1
if the two agree: 30 random wrenches of each kind, with friction from 0.3 to 1, on one cup of 24 or
30 mm and on two. **Picks.** The expert moves 200 objects, whose static margin is from 0.5 to 0.95
or from 1.5 to 3, by their mass and the offset of their centre of mass.
"""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace

import numpy as np

from benchmarks.figures import BenchmarkFigure, publish_figures
from benchmarks.standin import run_trials
from robogate_ros.domain.conditions import Conditions
from robogate_ros.domain.robot import Profile, load_profile
from robogate_ros.domain.robot.files import read_profile
from robogate_ros.domain.units import GRAVITY
from robogate_ros.scoring.grippers.suction import SuctionCupModel
from sim_bridge import poses
from sim_bridge.bullet.client import BulletClient
from sim_bridge.bullet.hand import OBJECT, TOOL
from sim_bridge.bullet.layout import sample_layout
from sim_bridge.bullet.parameters import SceneParameters
from sim_bridge.bullet.world import PhysicsWorld
from sim_bridge.cell import TIME_STEP, Cell

SETTLING_STEPS, RAMP_STEPS = 60, 600
RAMP_RANGE = (0.5, 1.5)  # of the load at which the closed form's margin is 1
MAX_SLIP = 0.001  # m
# The components of each kind of wrench, in the tool frame. Torques are scaled by the cup's radius.
LOAD_AXES = {
    "pull-off": (2,),
    "shear": (0, 1),
    "peel": (3, 4),
    "torsion": (5,),
    "combined": (0, 1, 2, 3, 4, 5),
}


def build_cup_profile(**gripper: object) -> Profile:
    """Return a UR5e with one cup of 24 mm at 60 kPa, and the further keys in `gripper`."""
    parent = read_profile("ur5e")["gripper"]
    tool = {key: parent[key] for key in ("tool", "mass", "com", "palm", "finger_length")}
    cups = {"cup_diameter": 0.024, "pressure": 60_000, "grasp_signal": {"topic": "part_present"}}
    return load_profile("ur5e", gripper={"kind": "vacuum", **tool, **cups, **gripper})


def build_closed_form(profile: Profile) -> SuctionCupModel:
    gripper = profile.gripper
    assert gripper.suction_force and gripper.cup_diameter
    return SuctionCupModel(
        gripper.suction_force, gripper.cup_diameter / 2, gripper.friction, gripper.cup_positions
    )


def measure_breaking_margin(profile: Profile, direction: np.ndarray) -> float:
    """Return the closed form's margin when a load along `direction` (6,) breaks the grasp."""
    model = build_closed_form(profile)
    limit_load = direction * model.compute_load_margin(direction)
    parameters = SceneParameters.from_conditions("pick_place", {"mass": 0.1}, profile)
    layout = sample_layout(profile, parameters, np.random.default_rng(0))
    home = poses.convert_to_poses(profile.chain.tool_poses(profile.home[None]))[0]
    centre = poses.compose_poses(home, [0, 0, parameters.size / 2, *poses.IDENTITY_QUATERNION])
    layout = replace(layout, target=replace(layout.target, pose=centre))
    factors = np.r_[
        np.linspace(0, RAMP_RANGE[0], SETTLING_STEPS), np.linspace(*RAMP_RANGE, RAMP_STEPS)
    ]
    with closing(BulletClient()) as bullet:
        bullet.reset_world(TIME_STEP)
        world = PhysicsWorld(bullet, profile, parameters, layout)
        hold = world.stiffness.compute_feedforward(np.tile(home, (3, 1)), np.zeros(1), TIME_STEP)
        # Weightless, so that the ramp is the whole load.
        lift, corner = (0, 0, parameters.mass * GRAVITY), [model.radius, 0, -parameters.size / 2]
        start_corner = None
        for step, factor in enumerate(np.r_[np.zeros(SETTLING_STEPS), factors]):
            row = np.array(world.hand.state_row)
            rotation = poses.convert_to_matrices(row[TOOL][3:])
            force, torque = factor * limit_load.reshape(2, 3) @ rotation.T
            body, frame = world.object_body, bullet.WORLD_FRAME
            bullet.applyExternalForce(body, -1, lift, row[OBJECT][:3], frame)
            bullet.applyExternalForce(body, -1, force, row[TOOL][:3], frame)
            bullet.applyExternalTorque(body, -1, torque, frame)
            world.hand.run_steps(hold, [], lambda _: False)
            on_object = poses.compose_poses(row[OBJECT], [*corner, *poses.IDENTITY_QUATERNION])
            on_cup = (on_object[:3] - row[TOOL][:3]) @ rotation
            if step <= SETTLING_STEPS:
                start_corner = on_cup
            elif (
                not world.gripper.is_gripping({})
                or np.linalg.norm(on_cup - start_corner) > MAX_SLIP
            ):
                break
    return float(1 / factor)


def sample_direction(rng: np.random.Generator, kind: str, radius: float) -> np.ndarray:
    """Sample a wrench (6,) of `kind` that pulls, if at all, away from a cup of `radius` (m)."""
    direction = np.zeros(6)
    direction[list(LOAD_AXES[kind])] = rng.normal(size=len(LOAD_AXES[kind]))
    direction[2] = abs(direction[2])
    return 100 * direction / np.linalg.norm(direction) * np.repeat([1, radius], 3)


def sample_pick(rng: np.random.Generator, profile: Profile, low: float, high: float) -> Conditions:
    """Sample conditions whose margin at rest is between `low` and `high`."""
    size, com_offset = rng.uniform(0.04, 0.07), rng.uniform(0, 0.3)
    unit_load = GRAVITY * np.array([0, 0, 1, 0, com_offset * size, 0])
    mass = float(build_closed_form(profile).compute_load_margin(unit_load)) / rng.uniform(low, high)
    return {"size": size, "com_offset": com_offset, "mass": mass, "placement": "random"}


def check_breaking_load(rng: np.random.Generator) -> Iterator[BenchmarkFigure]:
    layouts = [{}, {"cup_diameter": 0.03}, {"cup_positions": [[-0.015, 0], [0.015, 0]]}]
    for kind in LOAD_AXES:
        margins = []
        for index in range(30):
            profile = build_cup_profile(friction=rng.uniform(0.3, 1), **layouts[index % 3])
            direction = sample_direction(rng, kind, build_closed_form(profile).radius)
            margins.append(measure_breaking_margin(profile, direction))
        yield BenchmarkFigure(
            f"{kind}: closed-form margin at the breaking load",
            f"{min(margins):.2f} to {max(margins):.2f}",
            "0.75 to 1.25",
            min(margins) >= 0.75 and max(margins) <= 1.25,
        )


def check_picks(rng: np.random.Generator) -> BenchmarkFigure:
    profile = build_cup_profile()
    with Cell(profile) as cell:
        weak, strong = (
            run_trials(cell, [sample_pick(rng, profile, *bounds) for _ in range(100)]).mean()
            for bounds in ((0.5, 0.95), (1.5, 3.0))
        )
    return BenchmarkFigure(
        "Picks fail at a margin under 0.95, and succeed over 1.5",
        f"{1 - weak:.1%}, {strong:.1%}",
        "98% each",
        min(1 - weak, strong) >= 0.98,
    )


def main() -> None:
    rng = np.random.default_rng(0)
    publish_figures("standin_suction", [*check_breaking_load(rng), check_picks(rng)])


if __name__ == "__main__":
    main()
