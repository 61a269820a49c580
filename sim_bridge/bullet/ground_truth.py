"""Evaluates a finished rollout from the object's pose and the contacts."""

import math
from functools import cached_property
from itertools import pairwise

import numpy as np

from robogate_ros.domain.signals import Stream
from robogate_ros.domain.trial import FailureMode, Termination
from robogate_ros.domain.units import GRAVITY, format_millimetres
from sim_bridge import poses
from sim_bridge.bullet.arm import TABLE_COLLISION_MESSAGE
from sim_bridge.bullet.hand import TOOL, WIDTH, WRENCH
from sim_bridge.bullet.layout import HOLE_DEPTH
from sim_bridge.bullet.link_contacts import LINK_NAME_PREFIX
from sim_bridge.bullet.parameters import SceneParameters
from sim_bridge.bullet.rollout import Rollout
from sim_bridge.bullet.stages import NOT_SEATED
from sim_bridge.bullet.suction_cups import SuctionCups
from sim_bridge.bullet.task_requirements import TaskRequirements
from sim_bridge.episode import ContactInterval, GroundTruth

GOAL_HEIGHT_TOLERANCE = 0.003  # m
MAX_GOAL_TILT = math.radians(10)
MAX_REST_SPEED = 0.05  # m/s
MAX_FALL_HEIGHT = 0.02  # m: a fall from higher fails the trial, wherever the object ends
COLLISION_FORCE = 5.0  # N on a body that must not be touched
IMPACT_FORCE = 40.0  # N along the fingers, on any body
SLIP_DISTANCE, SLIP_ANGLE = 0.008, math.radians(10)
JAM_FORCE, JAM_TIME, JAM_SPEED = 2.0, 0.2, 0.005
MAX_DONE_DELAY_S = 2.0  # between reaching the goal and reporting "done"
MAX_CONTACT_GAP = 3  # samples for which a pad may lose contact within one grasp
SEATING_FAILURE_MODES = ("jam", "slip", "misalignment")

ClassifiedFailure = tuple[FailureMode, str]


def evaluate_rollout(
    rollout: Rollout, parameters: SceneParameters, requirements: TaskRequirements, rows: np.ndarray
) -> GroundTruth:
    """Evaluate `rollout` by `requirements`. It ran with `parameters`, and logged `rows`."""
    return GroundTruthEvaluator(rollout, parameters, requirements, rows).build_truth()


class GroundTruthEvaluator:
    """Each index and mask counts periodic contact samples. A `step` is a physics step."""

    def __init__(
        self,
        rollout: Rollout,
        parameters: SceneParameters,
        requirements: TaskRequirements,
        rows: np.ndarray,
    ) -> None:
        self.requirements, self.gripper = requirements, rollout.world.gripper
        self.has_cup = isinstance(self.gripper, SuctionCups)
        self.parameters, self.layout = parameters, rollout.world.layout
        self.contact_samples, self.closing = rollout.contact_samples, np.array(rollout.closing)
        self.events = {event.kind: event for event in rollout.events}
        self.duration = rollout.time
        self.peak_force = float(np.linalg.norm(rows[:, WRENCH][:, :3], axis=1).max())
        self.rows = rows[:: rollout.contact_stride]
        self.stride, self.vertical_force_by_step = rollout.contact_stride, rows[:, WRENCH][:, 2]
        self.contacts_by_step = {
            index * self.stride: contact_forces
            for index, contact_forces in enumerate(self.contact_samples)
        }
        self.contacts_by_step |= rollout.impact_contacts
        self.period = rollout.contact_stride * rollout.time_step
        self.object_poses = rollout.world.compute_object_poses(self.rows)
        self.vertical_force = self.rows[:, WRENCH][:, 2]
        self.lift_height = self.object_poses[:, 2] - self.object_poses[0, 2]
        displacements = np.diff(self.object_poses[:, :3], axis=0, prepend=self.object_poses[:1, :3])
        self.speed = np.linalg.norm(displacements, axis=1) / self.period

        self.grasp_intervals = [
            run
            for run in _find_runs(np.array(rollout.gripping), MAX_CONTACT_GAP)
            if self.closing[slice(*run)].any()
        ]
        self.held = np.zeros(len(self.rows), bool)
        for start, end in self.grasp_intervals:
            self.held[start:end] = True
        ends = [end for _, end in self.grasp_intervals if end < len(self.rows)]
        self.loss_indices = [end for end in ends if self.closing[end]]
        self.release_indices = [end for end in ends if not self.closing[end]]

    def build_truth(self) -> GroundTruth:
        failure = self._classify_failure()
        if failure and failure[0] in SEATING_FAILURE_MODES and self.requirements.reports_seating:
            failure = NOT_SEATED, failure[1]
        carried = np.logical_or.accumulate(self.held & (self.lift_height > MAX_FALL_HEIGHT))
        supported = self._get_contact_mask("object", "table") | self._get_contact_mask(
            "object", "fixture"
        )
        goal_time = self._find_first_time(self.at_goal)
        done = self.events.get("done")
        return GroundTruth(
            failure_mode=failure[0] if failure else None,
            cause=failure[1] if failure else "",
            termination=self._classify_termination(goal_time),
            duration=self.duration,
            grasp_time=self._find_first_time(self.held),
            lift_time=self._find_first_time(self.held & (self.lift_height > 0.001)),
            contact_time=self._find_first_time(carried & self.held & supported),
            release_time=self.release_indices[0] * self.period if self.release_indices else None,
            loss_time=self.loss_indices[0] * self.period if self.loss_indices else None,
            goal_time=goal_time,
            done_time=done.t if done else None,
            object_poses=Stream(
                np.arange(len(self.rows), dtype=float) * self.period, self.object_poses
            ),
            contacts=self.contacts,
            peak_force=self.peak_force,
        )

    @cached_property
    def contacts(self) -> tuple[ContactInterval, ...]:
        intervals = [
            ContactInterval(
                start * self.period, end * self.period, *pair, float(forces[start:end].max())
            )
            for pair, forces in self.forces.items()
            for start, end in _find_runs(forces > 0, MAX_CONTACT_GAP)
        ]
        return tuple(sorted(intervals, key=lambda contact: contact.start))

    @cached_property
    def forces(self) -> dict[tuple[str, str], np.ndarray]:
        pairs = sorted(set().union(*self.contact_samples))
        return {
            pair: np.array([sample.get(pair, 0.0) for sample in self.contact_samples])
            for pair in pairs
        }

    @cached_property
    def at_goal(self) -> np.ndarray:
        offset = self.object_poses[:, :3] - self.layout.goal.pose[:3]
        radius = self.requirements.goal_tolerance
        is_at_rest = ~self.held & (self.speed < MAX_REST_SPEED)
        if region := self.requirements.region:
            for start, end in pairwise([*self.release_indices, len(self.rows)]):
                is_at_rest[start:end] &= self._is_released_in_region(start)
        if self.parameters.has_fixture:
            radius = self.parameters.clearance + 0.002
        elif region:  # As in a bin, the object may land in any orientation.
            overhang = np.maximum(np.abs(offset[:, :2]) - region[1][:2], 0.0)
            is_on_table = np.abs(offset[:, 2]) < self.parameters.size
            return is_at_rest & is_on_table & (np.hypot(*overhang.T) < radius)
        is_placed = (np.hypot(*offset[:, :2].T) < radius) & (
            np.abs(offset[:, 2]) < GOAL_HEIGHT_TOLERANCE
        )
        if self.parameters.shape != "sphere":
            axis = poses.convert_to_matrices(self.layout.goal.pose[3:])[:, 2]
            is_placed &= poses.convert_to_matrices(self.object_poses[:, 3:])[
                :, :, 2
            ] @ axis > math.cos(MAX_GOAL_TILT)
        return is_placed & is_at_rest

    def _is_released_in_region(self, index: int) -> bool:
        return self.requirements.is_in_region(self.rows[index, TOOL][:3])

    def _classify_failure(self) -> ClassifiedFailure | None:
        """Safety violations come first; then the first stage that failed, if any did."""
        if collision := self._describe_first_collision():
            return "collision", collision
        if "stop" in self.events:
            return "stop", self.events["stop"].text
        if "fault" in self.events:
            return "policy_error", self.events["fault"].text
        is_at_goal, causes = self.at_goal[-1], self.gripper.causes
        height_above_rest = self.lift_height - max(
            0.0, self.layout.goal.pose[2] - self.object_poses[0, 2]
        )
        for end in self.loss_indices:
            if height_above_rest[end] > MAX_FALL_HEIGHT or not is_at_goal:
                cause = f"{causes.drop} at {end * self.period:.2f} s"
                if self._is_pried_off(end):
                    return "jam", f"{cause}, against the fixture"
                return "drop", cause
        for end in self.release_indices:
            if height_above_rest[end] > MAX_FALL_HEIGHT and not self._is_released_in_region(end):
                return (
                    "early_release",
                    f"{causes.early_release} {100 * height_above_rest[end]:.0f} cm too high",
                )
        return None if is_at_goal else self._classify_missed_goal()

    def _classify_missed_goal(self) -> ClassifiedFailure:
        has_closed = (
            self.closing.any()
            if self.has_cup
            else self.rows[:, WIDTH].min() < self.parameters.size / 2
        )
        if not self.grasp_intervals and has_closed:
            return "miss", self.gripper.causes.miss
        if self.object_poses[-1, 2] < 0:
            return "drop" if self.grasp_intervals else "miss", "the object fell off the table"
        if self._has_jammed():
            return "jam", "the peg pressed on the fixture without going in"
        if self._has_slipped():
            return "slip", f"{self.gripper.causes.slip} and did not end at its goal"
        if self.release_indices and not self.held[-1]:
            if self.requirements.region and not self._is_released_in_region(
                self.release_indices[-1]
            ):
                return "misalignment", "the object was released outside the goal region"
            offset = self.object_poses[-1, :3] - self.layout.goal.pose[:3]
            distance = format_millimetres(float(np.linalg.norm(offset)))
            return ("misalignment", f"the object ended tipped or out of place, {distance} off")
        if "done" in self.events:
            return "false_done", "the policy said it was done before the object was at its goal"
        return "timeout", f"the object was not at its goal after {self.duration:.1f} s"

    def _describe_first_collision(self) -> str:
        """Describe the first collision, or return "" if there is none."""
        peak_forces: dict[tuple[str, str], float] = {}
        for step, contact_forces in sorted(self.contacts_by_step.items()):
            for pair, force in contact_forces.items():
                if force > COLLISION_FORCE and self._is_collision(pair, force, step):
                    peak_forces[pair] = max(force, peak_forces.get(pair, 0.0))
        if peak_forces:
            (first, second), force = next(iter(peak_forces.items()))
            return f"the {first} hit the {second} with {force:.0f} N"
        stop = self.events["stop"].text if "stop" in self.events else ""
        from_contact = (
            TABLE_COLLISION_MESSAGE in stop
            or self.peak_force > IMPACT_FORCE + GRAVITY * self.parameters.mass
        )
        return stop if from_contact else ""

    def _is_collision(self, pair: tuple[str, str], force: float, step: int) -> bool:
        if pair == ("object", "obstacle"):
            return any(
                (tip, "object") in self.contacts_by_step[step]
                for tip in self.gripper.link_names[1:]
            )
        if pair[0] not in self.gripper.link_names:
            return pair[0].startswith(LINK_NAME_PREFIX)
        if pair[1] in ("table", "obstacle", "fixture"):
            return True
        if pair == ("cup", "object"):  # Pressing on its object is how a cup works.
            return False
        sample_index = step // self.stride
        held = self.held[sample_index : sample_index + 1 + (step % self.stride > 0)].any()
        return min(force, self.vertical_force_by_step[step]) > IMPACT_FORCE and not held

    def _is_pried_off(self, index: int) -> bool:
        """Whether the fixture touched the object just before a cup lost it, at sample `index`."""
        is_on_fixture = self._get_contact_mask("object", "fixture")
        return self.has_cup and is_on_fixture[max(0, index - MAX_CONTACT_GAP) : index + 1].any()

    def _has_jammed(self) -> bool:
        height_to_goal = self.object_poses[:, 2] - self.layout.goal.pose[2]
        stuck = (
            self._get_contact_mask("object", "fixture")
            & (self.vertical_force > JAM_FORCE)
            & (self.speed < JAM_SPEED)
            & (height_to_goal > 0.001)
            & (height_to_goal < 2 * HOLE_DEPTH)
        )
        return any((end - start) * self.period >= JAM_TIME for start, end in _find_runs(stuck, 1))

    def _has_slipped(self) -> bool:
        for start, end in self.grasp_intervals:
            tool, held = self.rows[start:end, TOOL], self.object_poses[start:end]
            to_tool = poses.convert_to_matrices(tool[:, 3:]).swapaxes(1, 2)
            relative_positions = (to_tool @ (held[:, :3] - tool[:, :3])[..., None])[..., 0]
            relative_rotations = to_tool @ poses.convert_to_matrices(held[:, 3:])
            cosines = ((relative_rotations * relative_rotations[0]).sum(axis=(1, 2)) - 1) / 2
            slip_distances = np.linalg.norm(relative_positions - relative_positions[0], axis=1)
            if slip_distances.max() > SLIP_DISTANCE or cosines.min() < math.cos(SLIP_ANGLE):
                return True
        return False

    def _classify_termination(self, goal_time: float | None) -> Termination:
        if "done" not in self.events:
            return "never"
        if goal_time is None or not self.at_goal[-1]:
            return "early"
        return "late" if self.events["done"].t > goal_time + MAX_DONE_DELAY_S else "right"

    def _get_contact_mask(self, first: str, second: str) -> np.ndarray:
        return self.forces.get((first, second), np.zeros(len(self.rows))) > 0

    def _find_first_time(self, mask: np.ndarray) -> float | None:
        return float(mask.argmax() * self.period) if mask.any() else None


def _find_runs(mask: np.ndarray, max_gap: int) -> list[tuple[int, int]]:
    """Find the half-open runs where `mask` is true, bridging gaps of up to `max_gap` entries."""
    indices = np.flatnonzero(mask)
    if not len(indices):
        return []
    gap_indices = np.flatnonzero(indices[1:] - indices[:-1] > max_gap + 1)
    starts, ends = indices[[0, *(gap_indices + 1)]], indices[[*gap_indices, -1]] + 1
    return list(zip(starts.tolist(), ends.tolist(), strict=True))
