"""Demonstrations that vary in free space as a person's do, and are precise near the object.

The expert of `record_demonstrations` plans each episode. The two moves between its critical
intervals, the reach and the carry, are varied, and the plan is replayed in the simulator.

The magnitudes were measured on 71 teleoperated pick-and-place episodes of a real SO-101 arm
(github.com/wangpengyu-123/so101-round4-dataset at 8130d5d). Commanded joints were converted to tool
positions with the arm's URDF, taking one normalized unit as one degree, which holds to about 10%.
A hesitation is 0.25 s or more under a quarter of the move's median speed.

    Measure                                                Reach    Carry
    Horizontal length, mean                                19 cm    29 cm
    Lateral offset at mid-move, standard deviation         2.0 cm   3.8 cm
    Height at mid-move, standard deviation                 1.6 cm   2.1 cm
    Log of the mean speed, standard deviation              0.25     0.22
    Hesitations in a move, mean                            1.1      0.17
    Duration of a hesitation, mean                         0.42 s   0.33 s
    Overshoot, mean                                        7 mm     7 mm
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy.interpolate import PchipInterpolator, make_interp_spline
from scipy.ndimage import find_objects, label

from benchmarks.demonstrations import PlaybackPolicy, build_pose_dataset
from robogate_ros.domain.robot import load_profile
from robogate_ros.domain.spec import Spec
from robogate_ros.offline.critical_frames import detect_critical_frames
from robogate_ros.offline.signals.layout_inference import infer_layout
from sim_bridge.cell import Cell
from sim_bridge.datasets import convert_to_demonstration
from sim_bridge.episode import DemonstrationStep
from sim_bridge.expert import ScriptedExpert
from sim_bridge.policies.expert_demonstrations import (
    ATTEMPTS_PER_DEMONSTRATION,
    PerturbedExpert,
    sample_demonstration_conditions,
)
from sim_bridge.policy import ACTION_PERIOD

MAX_STANDARD_SCORE = 2.5  # Normal draws are clipped, so that the carry clears the table.
MIN_HESITATION_S = 0.25
ARRIVAL_RADIUS_M = 0.01  # horizontal distance from a move's end, at which the overshoot peaks


@dataclass(frozen=True)
class MoveVariation:
    """The distribution of the variation of one move through free space."""

    lateral_std: float  # as a fraction of the move's horizontal length
    height_std_m: float
    log_speed_std: float
    mean_hesitation_count: float  # of a Poisson distribution
    mean_hesitation_s: float
    mean_overshoot_m: float  # of an exponential distribution


REACH = MoveVariation(0.105, 0.016, 0.25, 1.1, 0.42, 0.007)
# No overshoot: the carry arrives above the goal inside the release's critical interval.
CARRY = MoveVariation(0.13, 0.021, 0.22, 0.17, 0.33, 0.0)


def record_varied_demonstrations(
    spec: Spec, count: int, seed: int
) -> Iterator[tuple[DemonstrationStep, ...]]:
    """Yield `count` successful episodes, on the scenes of `record_demonstrations` for `seed`."""
    scene_rng, variation_rng = np.random.default_rng(seed), np.random.default_rng([seed, 1])
    expert, success_count = PerturbedExpert(ScriptedExpert(spec.task, horizon=4)), 0
    with Cell(load_profile(spec.robot), spec.task) as cell:
        for _ in range(ATTEMPTS_PER_DEMONSTRATION * count):
            scene = sample_demonstration_conditions(scene_rng), int(scene_rng.integers(2**31))
            planned = cell.run(*scene, expert, record=True)
            if not planned.truth.success:
                continue
            actions = perturb_free_space_moves(planned.steps, variation_rng)
            replayed = cell.run(*scene, PlaybackPolicy(actions), record=True)
            if replayed.truth.success:
                yield replayed.steps
                success_count += 1
                if success_count == count:
                    return
    raise RuntimeError(f"{success_count} varied demonstrations succeeded, expected {count}")


def perturb_free_space_moves(steps: tuple[DemonstrationStep, ...], rng: Generator) -> np.ndarray:
    """Return the (T, 8) actions of `steps`, with the critical frames unchanged."""
    dataset = build_pose_dataset([convert_to_demonstration(steps, "", "")])
    [is_critical] = detect_critical_frames(dataset, infer_layout(dataset))
    actions = dataset.episodes[0].actions.astype(float)
    [reach], [carry], *_ = find_objects(label(~is_critical)[0])
    return np.concatenate(
        [
            _perturb_move(actions[reach], REACH, rng),
            actions[reach.stop : carry.start],
            _perturb_move(actions[carry], CARRY, rng),
            actions[carry.stop :],
        ]
    )


def _perturb_move(actions: np.ndarray, variation: MoveVariation, rng: Generator) -> np.ndarray:
    """Return a move with the same first and last action, and another route and timing."""
    if len(actions) < 3:
        return actions
    routed = actions.copy()
    routed[:, :3] += _sample_route_offsets(actions[:, :3], variation, rng)
    indices = _sample_frame_indices(len(actions), variation, rng)
    return make_interp_spline(np.arange(len(actions)), routed, k=1)(indices)


def _sample_route_offsets(
    positions: np.ndarray, variation: MoveVariation, rng: Generator
) -> np.ndarray:
    """Return (T, 3) offsets in m from `positions`, which are zero at both ends."""
    step_lengths = np.linalg.norm(np.diff(positions, axis=0), axis=1)
    progress = np.append(0, np.cumsum(step_lengths)) / step_lengths.sum()
    x, y, _ = positions[-1] - positions[0]
    lateral = variation.lateral_std * _sample_clipped_normal(rng) * np.array([-y, x, 0])
    vertical = np.array([0, 0, variation.height_std_m * _sample_clipped_normal(rng)])
    overshoot = rng.exponential(variation.mean_overshoot_m) * np.array([x, y, 0]) / np.hypot(x, y)
    has_arrived = np.linalg.norm(positions[:, :2] - positions[-1, :2], axis=1) < ARRIVAL_RADIUS_M
    arrival_progress = min(progress[np.argmax(has_arrived)], progress[-2])
    route_offsets = np.outer(_compute_window(progress, 0.5), lateral + vertical)
    return route_offsets + np.outer(_compute_window(progress, arrival_progress), overshoot)


def _sample_frame_indices(frame_count: int, variation: MoveVariation, rng: Generator) -> np.ndarray:
    """Return the fractional source index of each frame of the retimed move."""
    speed_ratio = np.exp(variation.log_speed_std * _sample_clipped_normal(rng))
    durations_s = np.full(frame_count - 1, ACTION_PERIOD / speed_ratio)
    for index in rng.integers(len(durations_s), size=rng.poisson(variation.mean_hesitation_count)):
        excess_s = rng.exponential(variation.mean_hesitation_s - MIN_HESITATION_S)
        durations_s[index] += MIN_HESITATION_S + excess_s
    times = np.append(0, np.cumsum(durations_s))
    new_times = np.linspace(0, times[-1], round(times[-1] / ACTION_PERIOD) + 1)
    return PchipInterpolator(times, np.arange(frame_count))(new_times)


def _compute_window(progress: np.ndarray, peak: float) -> np.ndarray:
    """Return a Hann window that is 0 at `progress` 0 and 1, and 1 at `peak`."""
    return np.sin(np.interp(progress, [0, peak, 1], [0, np.pi / 2, np.pi])) ** 2


def _sample_clipped_normal(rng: Generator) -> float:
    return float(np.clip(rng.normal(), -MAX_STANDARD_SCORE, MAX_STANDARD_SCORE))
