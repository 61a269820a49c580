"""One trial in progress: query the policy, execute its chunks, and make protective stops."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from robogate_ros.domain.errors import BadInput
from robogate_ros.domain.robot import Profile
from robogate_ros.domain.signals import Event, EventKind
from sim_bridge import poses
from sim_bridge.bullet.arm import ArmController, compute_joint_deltas
from sim_bridge.bullet.gripper import ContactForces
from sim_bridge.bullet.hand import COLUMN_COUNT, OBJECT, TOOL, WIDTH, WIDTH_RATE, WRENCH
from sim_bridge.bullet.link_contacts import LinkContact, LinkContactDetector
from sim_bridge.bullet.parameters import SceneParameters
from sim_bridge.bullet.sensors import compute_measured_joints
from sim_bridge.bullet.stages import StageMarker
from sim_bridge.bullet.world import PhysicsWorld
from sim_bridge.episode import DemonstrationStep
from sim_bridge.policy import ActionChunk, Observation, Policy, PolicyFault, validate_chunk
from sim_bridge.vacuum_gauge import compute_grasp_signal

TIME_LIMIT_S = 15.0  # unless the spec sets a timeout
MIN_JOINT_MOTION = 0.005  # rad from the home position, at which a timeout starts
SETTLING_TIME_S = 0.25  # simulated after "done", a fault or a stop
MIN_OBJECT_HEIGHT = -0.3  # m: the trial ends when the object has fallen this far
CONTACT_SAMPLE_PERIOD_S = 0.02
IMPACT_FORCE_STEP = 2.0  # N of change within one step, at which contacts are sampled at once
STOP_FORCE = 150.0  # N at the tool or on a link: UR's default force limit
PUSH_DELAY_S, PUSH_DURATION_S = 0.7, 0.15  # the delay is from the grasp, at speed 1
POSITIONING_ERROR_RAMP_S = 0.5  # so that the positioning error causes no jump

RenderFunction = Callable[[Mapping[str, tuple[int, int]]], dict[str, np.ndarray]]


class Rollout:
    """The state of one trial. It does not depend on how many steps each call advances."""

    def __init__(
        self,
        world: PhysicsWorld,
        profile: Profile,
        parameters: SceneParameters,
        policy: Policy,
        render_images: RenderFunction,
        rng: np.random.Generator,
        record: bool,
        timeout_s: float | None = None,
    ) -> None:
        self.world, self._profile, self._parameters, self._policy = (
            world,
            profile,
            parameters,
            policy,
        )
        self._render_images, self._record = render_images, record
        self.time_step = time_step = world.bullet.time_step
        self._arm = ArmController(profile, time_step)
        self._link_detector = LinkContactDetector(profile, world.layout.other_items)
        self._noise = rng.normal(size=(251, 6)) * np.repeat(profile.wrench.noise, 3) / 2
        self.contact_stride = max(1, round(CONTACT_SAMPLE_PERIOD_S / time_step))

        self.step_count = 0
        self._time_limit_s = max(TIME_LIMIT_S, timeout_s or 0.0)
        self._last_step = round(self._time_limit_s / time_step)
        self._pending_timeout_s = timeout_s  # None once it has started
        self.log: list[float] = list(world.hand.state_row)
        self.joint_references = [profile.home[None]]
        self.contact_samples: list[ContactForces] = [{}]  # each `contact_stride` steps
        self.closing, self.gripping = [False], [False]  # the gripper's state at the same steps
        self.impact_contacts: dict[int, ContactForces] = {}  # by step, at impacts between samples
        self._link_contacts: dict[int, LinkContact] = {}  # by step, to the end of the chunk
        self.events: list[Event] = []
        self._has_ended = False  # by "done", a fault or a stop
        self._stage_marker = StageMarker(self.events) if parameters.task == "tending" else None
        self.recorded_steps: list[DemonstrationStep] = []

        self._grasp_step: int | None = None
        self._push_steps = range(0)
        self._force = (0.0, 0.0, 0.0)
        self._feedforward: list[list[float]] = []
        self._chunk_step_index = 0  # steps of `_feedforward`
        self._started_action_count = 0  # actions of `_chunk`
        # Row i + 1 holds action i, and row 0 the action before the chunk.
        self._tool_targets, self._openings = (
            world.home_pose[None],
            np.array([profile.gripper.max_width]),
        )
        self._velocities = np.zeros((1, 3))

    @property
    def time(self) -> float:
        return self.step_count * self.time_step

    @property
    def finished(self) -> bool:
        return self.step_count >= self._last_step

    def get_log_rows(self, first_step: int = 0) -> np.ndarray:
        """Return the state rows from `first_step` on, (N, COLUMN_COUNT)."""
        values = self.log[first_step * COLUMN_COUNT :]
        return np.fromiter(values, float, len(values)).reshape(-1, COLUMN_COUNT)

    def get_link_torques(self, first_step: int = 0) -> np.ndarray | None:
        """Return (N, dof) joint torques of link contacts from `first_step` on, or None for none."""
        if not self._link_contacts:
            return None
        torques = np.zeros((self.step_count + 1 - first_step, self._profile.chain.dof))
        for step in self._link_contacts.keys() & range(first_step, self.step_count + 1):
            torques[step - first_step] = self._link_contacts[step].joint_torques
        return torques

    def reset_policy(self, seed: int) -> None:
        """Reset the policy with `seed`. An exception other than `BadInput` fails the trial."""
        try:
            self._policy.reset(seed)
        except BadInput:
            raise  # such as an unreachable server: no trial can be run
        except Exception as error:
            self._record_policy_fault(error)

    def advance_steps(self, step_count: int) -> None:
        """Simulate `step_count` physics steps, or fewer if the trial ends."""
        end_step = self.step_count + step_count
        while self.step_count < min(end_step, self._last_step):
            if self._chunk_step_index == len(self._feedforward):
                self._request_chunk()
            end = min(
                len(self._feedforward),
                self._chunk_step_index + min(end_step, self._last_step) - self.step_count,
            )
            if self._record and not self._has_ended:
                end = min(end, self._record_action())
            first, self._overload = self._chunk_step_index, ""
            self.world.hand.run_steps(self._feedforward[first:end], self.log, self._process_step)
            self.joint_references.append(self._trajectory.joints[first : self._chunk_step_index])
            if self._overload:
                self._arm.hold_position(self._trajectory.joints[self._chunk_step_index - 1])
                self._record_final_event("stop", f"protective stop: {self._overload}")
            elif self._chunk_step_index == len(self._feedforward) and self._chunk.done:
                self._record_final_event("done", "")

    def build_observation(self, action_index: int = -1) -> Observation:
        """Observe without images. `action_index` is the row of the last executed action."""
        rows = np.array([self.world.hand.state_row])
        layout, row = self.world.layout, rows[0]
        # The arm does not know its positioning error, nor that of a grasped object.
        error = layout.positioning_error * min(1.0, self.time / POSITIONING_ERROR_RAMP_S)
        tool, target = row[TOOL], self.world.compute_object_poses(rows)[0]
        tool[:3] -= error
        tool[3:] *= math.copysign(1.0, tool[3:] @ self.world.home_pose[3:])
        target[:3] += layout.perception_error if self._grasp_step is None else -error
        gripper = self._profile.gripper
        has_cup = gripper.kind == "vacuum"
        return Observation(
            t=self.time,
            joints=compute_measured_joints(
                self._profile, self.joint_references[-1][-1:], tool[None]
            )[0],
            tool_pose=tool,
            tool_target=self._tool_targets[action_index].copy(),
            tool_velocity=self._velocities[action_index].copy(),
            gripper_width=max(0.0, float(row[WIDTH])),
            gripper_target=float(self._openings[action_index]),
            gripper_velocity=float(row[WIDTH_RATE]),
            wrench=row[WRENCH] + self._noise[self.step_count % len(self._noise)],
            object_pose=target,
            object_size=self._parameters.size,
            goal_pose=layout.perceived_goal.copy(),
            grasp_signal=bool(compute_grasp_signal(gripper, row[WIDTH])) if has_cup else None,
        )

    def _build_observation_with_images(self, action_index: int) -> Observation:
        observation = self.build_observation(action_index)
        cameras = getattr(self._policy, "cameras", None)
        return replace(observation, images=self._render_images(cameras)) if cameras else observation

    def _request_chunk(self) -> None:
        if not self._has_ended:
            observation = self._build_observation_with_images(-1)
            try:
                chunk = validate_chunk(self._policy.act(observation), self._profile.chain.dof)
            except Exception as error:
                self._record_policy_fault(error)
            else:
                speed = 1.0 if self._grasp_step is None else self._parameters.speed
                self._load_chunk(
                    chunk, self._compute_joint_targets(chunk, chunk.period / speed), speed
                )
                return
        opening = np.array([self.world.gripper.commanded_width])
        hold_chunk = ActionChunk(
            self._arm.joint_target[None], opening, "joints", period=SETTLING_TIME_S
        )
        self._load_chunk(hold_chunk, hold_chunk.targets, 1.0)

    def _compute_joint_targets(self, chunk: ActionChunk, period: float) -> np.ndarray:
        """Compute the joints that each action reaches, and store the commanded tool poses."""
        chain, action_count = self._profile.chain, len(chunk.targets)
        times = self.time + period * np.arange(1, action_count + 1)
        errors = (
            np.minimum(1.0, times / POSITIONING_ERROR_RAMP_S)[:, None]
            * self.world.layout.positioning_error
        )
        if chunk.space == "tool":
            commanded_poses = chunk.targets.copy()
            reached_poses = np.concatenate(
                [commanded_poses[:, :3] + errors, commanded_poses[:, 3:]], axis=1
            )
            joints = self._arm.solve_inverse_kinematics(reached_poses)
        else:
            tools, jacobians = chain.compute_tool_poses_and_jacobian(chunk.targets)
            commanded_poses = poses.convert_to_poses(tools)
            joints = chunk.targets + compute_joint_deltas(
                jacobians, np.pad(errors, ((0, 0), (0, 3)))
            )
        commanded_poses[:, 3:] *= np.copysign(
            1.0, commanded_poses[:, 3:] @ self.world.home_pose[3:]
        )[:, None]
        self._tool_targets = np.concatenate([self._tool_targets[-1:], commanded_poses])
        displacements = self._tool_targets[1:, :3] - self._tool_targets[:-1, :3]
        self._velocities = np.concatenate([self._velocities[-1:], displacements / chunk.period])
        self._openings = np.concatenate([self._openings[-1:], chunk.gripper])
        return joints

    def _load_chunk(self, chunk: ActionChunk, joints: np.ndarray, speed: float) -> None:
        trajectory = self._arm.plan_trajectory(
            joints, chunk.period / speed, self._time_limit_s + SETTLING_TIME_S
        )
        self._start_timeout(trajectory.joints)
        action_indices = np.searchsorted(
            trajectory.action_end_steps, np.arange(len(trajectory.joints)), "right"
        )
        widths = np.minimum(np.maximum(chunk.gripper, 0.0), self._profile.gripper.max_width)
        self._feedforward = self.world.stiffness.compute_feedforward(
            trajectory.tool_poses, widths[action_indices], self.time_step
        )
        self._chunk, self._trajectory, self._chunk_step_index, self._started_action_count = (
            chunk,
            trajectory,
            0,
            0,
        )
        safe_load = min(STOP_FORCE, self._arm.compute_safe_load(trajectory))
        for index, contact in self._link_detector.find_contacts(trajectory.link_poses).items():
            self._link_contacts[self.step_count + 1 + index] = contact
            safe_load = -1.0
        self._safe_load_squared = (
            math.inf if self._has_ended else math.copysign(safe_load**2, safe_load)
        )

    def _start_timeout(self, joints: np.ndarray) -> None:
        """Count the spec's timeout from the arm's first motion, if that is in the next `joints`."""
        if self._pending_timeout_s is None or self._has_ended:
            return
        has_moved = (np.abs(joints - self._profile.home) > MIN_JOINT_MOTION).any(axis=1)
        if has_moved.any():
            timeout_steps = round(self._pending_timeout_s / self.time_step)
            self._last_step = self.step_count + int(has_moved.argmax()) + max(1, timeout_steps)
            self._pending_timeout_s = None

    def _record_action(self) -> int:
        """Record each action that starts now, and return the step at which the current one ends."""
        chunk, end_steps = self._chunk, self._trajectory.action_end_steps
        while self._started_action_count < len(end_steps) and (
            not self._started_action_count
            or end_steps[self._started_action_count - 1] <= self._chunk_step_index
        ):
            action_index = self._started_action_count
            self._started_action_count += 1
            done = chunk.done and self._started_action_count == len(end_steps)
            self.recorded_steps.append(
                DemonstrationStep(
                    self._build_observation_with_images(action_index),
                    chunk.targets[action_index],
                    float(chunk.gripper[action_index]),
                    done,
                )
            )
        return int(end_steps[self._started_action_count - 1])

    def _process_step(self, row: tuple) -> bool:
        """Sample contacts and check the load after one step. True stops the motion."""
        self.step_count += 1
        self._chunk_step_index += 1
        fx, fy, fz, tx, ty, tz = row[WRENCH]
        previous_force, self._force = self._force, (fx, fy, fz)
        if not self.step_count % self.contact_stride:
            self._sample_contacts(row)
        elif math.dist(previous_force, self._force) > IMPACT_FORCE_STEP:
            self.impact_contacts[self.step_count] = self._get_contact_forces()
        if self.step_count in self._push_steps:
            self.world.push_object()
        force = fx * fx + fy * fy + fz * fz
        if max(force, 100 * (tx * tx + ty * ty + tz * tz)) <= self._safe_load_squared:
            return self.step_count >= self._last_step
        if self.step_count in self._link_contacts:
            self.impact_contacts[self.step_count] = self._get_contact_forces()
        self._overload = self._find_overload(np.array(row[WRENCH]))
        return bool(self._overload) or self.step_count >= self._last_step

    def _find_overload(self, wrench: np.ndarray) -> str:
        """Return the cause of a protective stop at this step, or "" if there is none."""
        if (force := math.hypot(*wrench[:3])) > STOP_FORCE:
            return f"{force:.0f} N at the tool, over {STOP_FORCE:g} N"
        contact = self._link_contacts.get(self.step_count)
        if contact and contact.force > STOP_FORCE:
            return f"{contact.force:.0f} N on {contact.pair[0]}, over {STOP_FORCE:g} N"
        return self._arm.find_overload(
            self._trajectory,
            self._chunk_step_index - 1,
            wrench,
            contact.joint_torques if contact else 0.0,
        )

    def _get_contact_forces(self) -> ContactForces:
        contact_forces = self.world.get_contact_forces()
        if contact := self._link_contacts.get(self.step_count):
            contact_forces[contact.pair] = contact.force
        return contact_forces

    def _sample_contacts(self, row: tuple) -> None:
        contact_forces = self._get_contact_forces()
        gripper = self.world.gripper
        closing, gripping = gripper.is_closing(), gripper.is_gripping(contact_forces)
        self.contact_samples.append(contact_forces)
        self.closing.append(closing)
        self.gripping.append(gripping)
        if self._stage_marker:
            self._stage_marker.update_stage(self.time, closing, gripping)
        if row[OBJECT][2] < MIN_OBJECT_HEIGHT:
            self._last_step = min(self._last_step, self.step_count)
        if self._grasp_step is None and closing and gripping:
            self._grasp_step = self.step_count
            if self._parameters.push:
                start = self.step_count + round(
                    PUSH_DELAY_S / self._parameters.speed / self.time_step
                )
                self._push_steps = range(start, start + round(PUSH_DURATION_S / self.time_step))

    def _record_policy_fault(self, error: Exception) -> None:
        is_policy_fault = isinstance(error, PolicyFault)
        self._record_final_event(
            "fault", str(error) if is_policy_fault else f"the policy raised {error!r}"
        )

    def _record_final_event(self, kind: EventKind, text: str) -> None:
        if self._stage_marker:
            self._stage_marker.close_stage(self.time)
        self.events.append(Event(self.time, kind, text))
        self._has_ended = True
        self._last_step = self.step_count + round(SETTLING_TIME_S / self.time_step)
        self._feedforward, self._chunk_step_index = [], 0
        self._link_contacts = {
            step: contact
            for step, contact in self._link_contacts.items()
            if step <= self.step_count
        }
