"""The PyBullet cell: one arm and one task, on which any number of trials are run."""

import math
import sys
import time
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from robogate_ros.domain.errors import Refused
from robogate_ros.domain.robot import Profile
from robogate_ros.domain.signals import Signals
from robogate_ros.domain.spec import Spec
from sim_bridge import poses
from sim_bridge.bullet.client import BulletClient
from sim_bridge.bullet.ground_truth import evaluate_rollout
from sim_bridge.bullet.hand import TOOL, WIDTH
from sim_bridge.bullet.homing import HomingMotion
from sim_bridge.bullet.layout import SceneItem, SceneLayout, build_table, sample_layout
from sim_bridge.bullet.parameters import SceneParameters, get_supported_conditions
from sim_bridge.bullet.remote_control import RemoteControl
from sim_bridge.bullet.renderer import SceneRenderer
from sim_bridge.bullet.rollout import Rollout
from sim_bridge.bullet.sensors import OFFLINE_RATE_HZ, SensorModel, compute_measured_joints
from sim_bridge.bullet.spec_validation import validate_scene
from sim_bridge.bullet.task_requirements import TaskRequirements
from sim_bridge.bullet.world import PhysicsWorld, build_hand_links
from sim_bridge.episode import GroundTruth, SimulatedEpisode
from sim_bridge.policy import Observation, Policy

TIME_STEP = 0.005  # s
FRAME_PERIOD_S, MAX_FRAME_PERIOD_S = 0.02, 0.25  # simulated time between GUI frames


class Cell:
    """A simulated cell. A trial's result depends only on its conditions, seed and policy.

    `run` simulates a whole trial. `begin`, `advance` and `finish` give the same trial in steps.

    Args:
        profile: The arm and gripper.
        task: "pick_place", "insert" or "tending".
        spec: Gives the goal, the timeout and the failure modes. By default, the cell's own.
        driver_rates: Sample at the profile's rates, not at 100 Hz at most.
        gui: Show `run` in a window, in real time.
        time_step: Physics step in s.
    """

    def __init__(
        self,
        profile: Profile,
        task: str = "pick_place",
        *,
        spec: Spec | None = None,
        driver_rates: bool = False,
        gui: bool = False,
        time_step: float = TIME_STEP,
    ) -> None:
        validate_scene(profile, spec)
        get_supported_conditions(task)
        self._spec = spec
        self.profile, self.task, self._gui, self._time_step = profile, task, gui, time_step
        rates = dict.fromkeys(("joints", "wrench", "command", "gripper"), OFFLINE_RATE_HZ)
        max_rate = math.inf if driver_rates else OFFLINE_RATE_HZ
        self._rates = {
            role: min(rate, max_rate) for role, rate in (rates | dict(profile.rates)).items()
        }
        self._renderer = SceneRenderer(profile, window=True) if gui else None
        self._bullet = BulletClient()
        self._sensors = SensorModel(profile, self._rates, time_step, np.random.SeedSequence(0), 0.0)
        self._homing = HomingMotion(profile, time_step, profile.home, profile.gripper.max_width)
        self._rollout: Rollout | None = None
        self._remote = RemoteControl(profile)
        self._idle_items = [build_table(profile)]  # the scene between trials
        self._emitted_event_count = 0  # events that `advance` has returned
        self._residual_time = 0.0  # s, less than one step, that `advance` has yet to simulate

    def __enter__(self) -> "Cell":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._bullet.close()
        if self._renderer:
            self._renderer.close()

    def run(
        self, conditions: Mapping[str, Any], seed: int, policy: Policy, record: bool = False
    ) -> SimulatedEpisode:
        """Simulate one trial, with timestamps from 0.

        Args:
            conditions: Values of `SceneParameters` by name. Other names are ignored.
            seed: Seeds the scene, the sensor noise and the policy.
            policy: The policy that drives the arm.
            record: Keep an observation for each action, in the episode's `steps`.
        """
        rollout = self._start_rollout(conditions, seed, policy, record, 0.0)
        while self._gui and not rollout.finished:
            frame_start = time.monotonic()
            self._draw_scene()
            time.sleep(max(0.0, frame_start + FRAME_PERIOD_S - time.monotonic()))
            frame_duration = min(time.monotonic() - frame_start, MAX_FRAME_PERIOD_S)
            rollout.advance_steps(math.ceil(frame_duration / self._time_step))
        rollout.advance_steps(sys.maxsize)
        rows = rollout.get_log_rows()
        signals = self._sensors.sample_signals(
            rows, np.concatenate(rollout.joint_references), rollout.get_link_torques()
        )
        signals = replace(signals, events=tuple(rollout.events))
        return SimulatedEpisode(signals, self._end_rollout(rows), tuple(rollout.recorded_steps))

    def begin(
        self,
        conditions: Mapping[str, Any],
        seed: int,
        policy: Policy | None = None,
        *,
        keep_bias: bool = False,
    ) -> None:
        """Start a trial with `conditions` and `seed`, with the arm at its home position.

        Without a `policy`, the arm follows `command_joints`. With `keep_bias`, the wrench keeps its
        bias and drift instead of drawing new ones, for a consumer that may have tared already.
        """
        previous_sensors = self._sensors
        self._start_rollout(conditions, seed, policy, False, self.time)
        if keep_bias:
            self._sensors.copy_bias(previous_sensors)

    def advance(self, seconds: float) -> Signals:
        """Simulate `seconds`, and return their signals. A finished trial gives none."""
        step_count = math.floor((self._residual_time + seconds) / self._time_step + 1e-6)
        self._residual_time += seconds - step_count * self._time_step
        rollout = self._rollout
        if rollout is None:
            return self._sensors.sample_signals(*self._homing.advance_steps(step_count))
        first_step, segment_count = rollout.step_count, len(rollout.joint_references)
        start_time = self.time - rollout.time
        rollout.advance_steps(step_count)
        reference = [
            rollout.joint_references[segment_count - 1][-1:],
            *rollout.joint_references[segment_count:],
        ]
        signals = self._sensors.sample_signals(
            rollout.get_log_rows(first_step),
            np.concatenate(reference),
            rollout.get_link_torques(first_step),
        )
        events = rollout.events[self._emitted_event_count :]
        self._emitted_event_count = len(rollout.events)
        return replace(
            signals, events=tuple(replace(event, t=start_time + event.t) for event in events)
        )

    def finish(self) -> GroundTruth:
        """End and evaluate the trial. `advance` then returns the arm to its home position."""
        return self._end_rollout(self._get_rollout().get_log_rows())

    @property
    def time(self) -> float:
        """Seconds on the clock that stamps the samples of `advance`."""
        return self._sensors.time

    @property
    def finished(self) -> bool:
        return self._rollout is not None and self._rollout.finished

    @property
    def at_home(self) -> bool:
        """Whether `begin` would leave no jump in the joints."""
        return self._rollout is None and self._homing.at_home

    @property
    def joints(self) -> np.ndarray:
        if self._rollout is None:
            return self._homing.joints
        tool = np.array([self._rollout.world.hand.state_row[TOOL]])
        reference = self._rollout.joint_references[-1][-1:]
        return compute_measured_joints(self.profile, reference, tool)[0]

    def observe(self) -> Observation:
        """Return the current observation, without images."""
        return self._get_rollout().build_observation()

    def command_joints(self, positions: ArrayLike, times: ArrayLike | None = None) -> None:
        """Replace the trajectory by `positions` (rad) at `times` (s from now)."""
        self._remote.follow_trajectory(positions, times)

    def command_gripper(self, width: float) -> None:
        """Command the gripper to `width` (m)."""
        self._remote.set_gripper_width(width)

    def declare_done(self) -> None:
        self._remote.declare_done()

    def scene(self) -> list[SceneItem]:
        """Return all bodies except the arm's links, in the base frame."""
        if self._rollout is None:
            items, width = self._idle_items, self._homing.width
        else:
            world = self._rollout.world
            items, width = world.get_scene_items(), world.hand.state_row[WIDTH]
        tool = poses.convert_to_poses(self.profile.chain.tool_poses(self.joints[None]))[0]
        hand_links = build_hand_links(self.profile.gripper, width)
        return items + [
            replace(link, pose=poses.compose_poses(tool, link.pose)) for link in hand_links
        ]

    def render_images(self, cameras: Mapping[str, tuple[int, int]]) -> dict[str, np.ndarray]:
        """Render the current scene as RGB. `cameras` maps `front` or `wrist` to (height, width)."""
        return self._draw_scene().render_images(cameras)

    def preview_scene(self, conditions: Mapping[str, Any], seed: int) -> None:
        """Show the bodies of the trial with `conditions` and `seed` in `scene`, until it begins.

        Raises:
            BadInput: No trial can run with `conditions`.
        """
        layout = self._sample_trial(conditions, seed)[2]
        self._idle_items = [layout.goal, layout.target, *layout.other_items, layout.table]

    def clear_scene(self) -> None:
        """Remove the last trial's bodies, which otherwise stay in `scene` as it left them."""
        self._idle_items = [build_table(self.profile)]

    def _sample_trial(
        self, conditions: Mapping[str, Any], seed: int
    ) -> tuple[SceneParameters, TaskRequirements, SceneLayout]:
        parameters = SceneParameters.from_conditions(self.task, conditions, self.profile)
        requirements = TaskRequirements.from_spec(self._spec, conditions)
        rng = np.random.default_rng(np.random.SeedSequence(seed).spawn(1)[0])
        return (
            parameters,
            requirements,
            sample_layout(self.profile, parameters, rng, requirements.goal),
        )

    def _start_rollout(
        self,
        conditions: Mapping[str, Any],
        seed: int,
        policy: Policy | None,
        record: bool,
        start_time: float,
    ) -> Rollout:
        parameters, requirements, layout = self._sample_trial(conditions, seed)
        self._parameters, self._requirements = parameters, requirements
        _, perception_seed, sensor_seed = np.random.SeedSequence(seed).spawn(3)
        self._remote = RemoteControl(self.profile)
        self._bullet.reset_world(self._time_step)
        self._rollout = Rollout(
            PhysicsWorld(self._bullet, self.profile, parameters, layout),
            self.profile,
            parameters,
            self._remote if policy is None else policy,
            self.render_images,
            np.random.default_rng(perception_seed),
            record,
            requirements.timeout_s,
        )
        self._sensors = SensorModel(
            self.profile, self._rates, self._time_step, sensor_seed, start_time
        )
        self._emitted_event_count, self._residual_time = 0, 0.0
        self._rollout.reset_policy(seed)
        return self._rollout

    def _end_rollout(self, rows: np.ndarray) -> GroundTruth:
        truth = evaluate_rollout(self._get_rollout(), self._parameters, self._requirements, rows)
        self._idle_items = self._get_rollout().world.get_scene_items()
        self._homing = HomingMotion(self.profile, self._time_step, self.joints, rows[-1, WIDTH])
        self._rollout = None
        return truth

    def _draw_scene(self) -> SceneRenderer:
        if self._renderer and not self._renderer.is_open:
            self._renderer.close()
            self._renderer, self._gui = None, False
        self._renderer = self._renderer or SceneRenderer(self.profile, window=False)
        self._renderer.draw_scene(self.scene(), self.joints)
        return self._renderer

    def _get_rollout(self) -> Rollout:
        if self._rollout is None:
            raise Refused("no trial is running: call begin() first")
        return self._rollout
