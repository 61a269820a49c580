"""The simulator's physics, with its default settings throughout.

**Slip law.** With `r = 2 friction grip_force / (mass g)`, each arm runs 150 trials with `r` from
0.5 to 0.95 and 150 with `r` from 1.5 to 3: friction 0.05 to 1.2, mass 0.05 to 2 kg, 5 to 70 N,
size 2 to 7 cm, all three shapes, any placement. **Time step:** 500 picks with `r` from 0.7 to 2,
speed up to 2.5, an offset centre of mass and positioning error, and 200 insertions misaligned by
up to 8 mm, each run at 5 ms and at 2.5 ms. Both sets straddle the boundary on purpose. **Weight:**
the published wrench over 3 s at rest, with the object less without it, on all five arms.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from benchmarks.figures import BenchmarkFigure, publish_figures
from robogate_ros.domain.conditions import Conditions
from robogate_ros.domain.robot import load_profile
from robogate_ros.domain.robot.files import BUILTIN_PROFILES
from robogate_ros.domain.units import GRAVITY
from sim_bridge.bullet.parameters import SHAPES
from sim_bridge.cell import TIME_STEP, Cell
from sim_bridge.expert import ScriptedExpert
from sim_bridge.policy import ActionChunk, Observation

REST_DURATION_S = 3.0


class WeighingPolicy(ScriptedExpert):
    """Rests with an empty hand, lifts the object, and rests again."""

    def act(self, observation: Observation) -> ActionChunk:
        lifted = observation.object_pose[2] > observation.object_size / 2 + 0.02
        if observation.t and not lifted:
            return super().act(observation)
        opening = np.array([observation.gripper_target])
        return ActionChunk(
            observation.tool_target[None], opening, done=lifted, period=REST_DURATION_S + 0.3
        )


def measure_held_load(cell: Cell, conditions: Conditions, seed: int) -> np.ndarray:
    """(6,): by how much the held object changes the published wrench."""
    wrench = cell.run(conditions, seed, WeighingPolicy()).signals.wrench
    empty, loaded = (
        wrench.between(0, REST_DURATION_S),
        wrench.between(wrench.t[-1] - REST_DURATION_S, np.inf),
    )
    return loaded.values.mean(axis=0) - empty.values.mean(axis=0)


def sample_grasp_conditions(
    rng: np.random.Generator, low: float, high: float, count: int
) -> Iterator[Conditions]:
    """Conditions whose ratio `r` lies between `low` and `high`."""
    while count:
        ratio, mass = np.exp(rng.uniform(np.log([low, 0.05]), np.log([high, 2.0])))
        grip_force = rng.uniform(5, 70)
        friction = ratio * mass * GRAVITY / (2 * grip_force)
        if 0.05 <= friction <= 1.2:
            count -= 1
            yield {
                "friction": friction,
                "mass": mass,
                "grip_force": grip_force,
                "size": rng.uniform(0.02, 0.07),
                "shape": str(rng.choice(SHAPES["pick_place"])),
                "placement": "random",
            }


def run_trials(cell: Cell, trials: list[Conditions]) -> np.ndarray:
    expert = ScriptedExpert(cell.task)
    return np.array(
        [cell.run(conditions, seed, expert).truth.success for seed, conditions in enumerate(trials)]
    )


def check_slip_law(rng: np.random.Generator) -> Iterator[BenchmarkFigure]:
    for arm in BUILTIN_PROFILES:
        with Cell(load_profile(arm)) as cell:
            failed = 1 - run_trials(cell, list(sample_grasp_conditions(rng, 0.5, 0.95, 150))).mean()
            held = run_trials(cell, list(sample_grasp_conditions(rng, 1.5, 3.0, 150))).mean()
        yield BenchmarkFigure(
            f"{arm}: fail where r < 0.95, succeed where r > 1.5",
            f"{failed:.1%}, {held:.1%}",
            "98% each",
            min(failed, held) >= 0.98,
        )


def check_time_step(rng: np.random.Generator) -> Iterator[BenchmarkFigure]:
    def sample_pick() -> Conditions:
        perturbations = {
            "speed": rng.uniform(1, 2.5),
            "com_offset": rng.uniform(0, 0.3),
            "ik_noise": 0.003,
        }
        return next(sample_grasp_conditions(rng, 0.7, 2.0, 1)) | perturbations

    def sample_insertion() -> Conditions:
        return {
            "clearance": rng.uniform(0.0005, 0.003),
            "misalignment": rng.uniform(0, 0.008),
            "shape": str(rng.choice(SHAPES["insert"])),
        }

    for task, sample_conditions, count in (
        ("pick_place", sample_pick, 100),
        ("insert", sample_insertion, 40),
    ):
        outcomes, changed = [], []
        for arm in BUILTIN_PROFILES:
            profile, trials = load_profile(arm), [sample_conditions() for _ in range(count)]
            with (
                Cell(profile, task) as cell,
                Cell(profile, task, time_step=TIME_STEP / 2) as fine_cell,
            ):
                outcomes.append(run_trials(cell, trials))
                changed.append(outcomes[-1] != run_trials(fine_cell, trials))
        yield BenchmarkFigure(
            f"{task}: outcomes changed by halving the time step",
            f"{np.mean(changed):.1%} ({np.mean(outcomes):.0%} succeed)",
            "at most 5%",
            np.mean(changed) <= 0.05,
        )


def check_held_weight() -> Iterator[BenchmarkFigure]:
    ideal_sensor = {"noise": (0.0, 0.0), "drift": (0.0, 0.0)}
    for sensor, update, masses in (
        ("without noise or drift, 0.05 to 2 kg", ideal_sensor, (0.05, 0.2, 0.5, 1.0, 2.0)),
        ("with each sensor's noise and drift, 0.5 to 2 kg", {}, (0.5, 1.0, 2.0)),
    ):
        errors = []
        for profile in map(load_profile, BUILTIN_PROFILES):
            with Cell(replace(profile, wrench=profile.wrench.model_copy(update=update))) as cell:
                for mass in masses:
                    force = measure_held_load(cell, {"mass": mass, "grip_force": 40}, len(errors))[
                        2
                    ]
                    errors.append(abs(profile.wrench.sign * force / (mass * GRAVITY) - 1))
        figure = BenchmarkFigure(f"Held weight, worst error {sensor}", f"{max(errors):.2%}")
        yield replace(figure, target="2%", met=max(errors) <= 0.02) if update else figure


def main() -> None:
    rng = np.random.default_rng(0)
    publish_figures("standin", [*check_slip_law(rng), *check_time_step(rng), *check_held_weight()])


if __name__ == "__main__":
    main()
