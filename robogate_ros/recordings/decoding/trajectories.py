"""Reconstructing a trajectory controller's reference positions from JointTrajectory messages."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from robogate_ros.domain.robot import Profile
from robogate_ros.domain.units import NS_PER_S
from robogate_ros.recordings.decoding.clocks import TopicClock
from robogate_ros.recordings.decoding.joint_states import match_joint_names
from robogate_ros.recordings.decoding.wire import MessageBlock

_MAX_QUEUED_GOALS = 100_000  # bounds the memory if the joint states stop


@dataclass(slots=True)
class _TrajectoryGoal:
    received_ns: int
    start_ns: int  # on the joints' timeline
    joint_indices: np.ndarray  # (joints,) in the profile
    times: np.ndarray  # (points,) s from the start
    positions: np.ndarray  # (points, joints) rad
    velocities: np.ndarray | None  # (points, joints) rad/s


class TrajectoryInterpolator:
    """Interpolates each goal for the arm of `profile`, until the next goal replaces it.

    A goal starts from the current reference. Interpolation is linear, or cubic if the goal has
    velocities, and the last point is held. Time advances at the speed scaling, as it does in UR's
    controller.
    """

    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        self._queue: list[_TrajectoryGoal] = []
        # The times, positions and velocities of the active goal, for all joints.
        self._knots: tuple[np.ndarray, np.ndarray, np.ndarray | None] | None = None
        self._progress_ns = 0  # scaled time since the start of the active goal
        self._reference: np.ndarray | None = None

    def enqueue_goals(
        self, blocks: Sequence[MessageBlock], received_ns: np.ndarray, clock: TopicClock
    ) -> None:
        """Queue the valid JointTrajectory messages of one batch.

        Args:
            blocks: The blocks of the batch.
            received_ns: The receipt time of each message in the batch.
            clock: The clock of the batch's topic.
        """
        goals = []
        for block in blocks:
            joint_indices, columns = match_joint_names(self._profile, block.layout.names)
            if not len(joint_indices):
                continue
            receipts_ns = received_ns[block.rows]
            shape = len(receipts_ns), -1, len(block.layout.names)
            starts_ns = clock.compute_start_times(block.read_times_ns(), receipts_ns)
            times = block.read_times_ns("times").reshape(len(receipts_ns), -1) / NS_PER_S
            positions = block.read_field("positions").reshape(shape)[..., columns]
            velocities = None
            if "velocities" in block.layout.fields:
                velocities = block.read_field("velocities").reshape(shape)[..., columns]
            # The controller rejects a goal whose times do not increase.
            is_valid = (np.diff(times) > 0).all(axis=1) & np.isfinite(positions).all(axis=(1, 2))
            batch_rows = np.arange(len(received_ns))[block.rows]
            for row in np.flatnonzero(is_valid):
                slopes = None if velocities is None else np.nan_to_num(velocities[row])
                goal = _TrajectoryGoal(
                    receipts_ns[row],
                    starts_ns[row],
                    joint_indices,
                    times[row],
                    positions[row],
                    slopes,
                )
                goals.append((batch_rows[row], goal))
        self._queue += [goal for _, goal in sorted(goals, key=lambda pair: pair[0])]
        del self._queue[:-_MAX_QUEUED_GOALS]

    def compute_references(
        self,
        times_ns: np.ndarray,
        received_ns: np.ndarray,
        measured: np.ndarray,
        speed_scaling: np.ndarray,
        previous_ns: int | None,
    ) -> np.ndarray:
        """Advance over a batch of joint states.

        Args:
            times_ns: (N,) their times on the timeline.
            received_ns: (N,) their receipt times.
            measured: (N, dof) their positions in rad.
            speed_scaling: (N,) the rate of the controller's time, where 1 is real time.
            previous_ns: The time of the joint state before the batch, if there was one.

        Returns:
            (N, dof) reference positions in rad, which are NaN before the first goal.
        """
        steps_ns = np.diff(times_ns, prepend=times_ns[0] if previous_ns is None else previous_ns)
        scaled_steps_ns = np.rint(steps_ns * speed_scaling).astype(np.int64)
        references = np.full(measured.shape, np.nan)
        # A goal takes effect at the first joint state that is received after it.
        goal_rows = received_ns.searchsorted([goal.received_ns for goal in self._queue], "right")
        start = 0
        while self._queue and (row := max(goal_rows[0], start)) < len(times_ns):
            self._interpolate_goal(scaled_steps_ns[start:row], references[start:row])
            goal, goal_rows, start = self._queue.pop(0), goal_rows[1:], row
            self._start_goal(goal, int(times_ns[row] - steps_ns[row]), measured[row])
        self._interpolate_goal(scaled_steps_ns[start:], references[start:])
        return references

    def _start_goal(self, goal: _TrajectoryGoal, now_ns: int, measured: np.ndarray) -> None:
        self._progress_ns = now_ns - goal.start_ns
        initial_positions = measured if self._reference is None else self._reference
        is_future = goal.times > self._progress_ns / NS_PER_S
        is_future[-1] = True
        times = np.concatenate([[self._progress_ns / NS_PER_S], goal.times[is_future]])
        times[-1] = max(times[-1], times[-2] + 1e-9)
        positions = np.tile(initial_positions, (len(times), 1))
        positions[1:, goal.joint_indices] = goal.positions[is_future]
        velocities = None
        if goal.velocities is not None:
            velocities = np.zeros_like(positions)
            velocities[1:, goal.joint_indices] = goal.velocities[is_future]
            velocities[0] = (positions[1] - positions[0]) / (times[1] - times[0])
            if self._reference is None:
                velocities[0] = 0.0
        self._knots = times, positions, velocities

    def _interpolate_goal(self, steps_ns: np.ndarray, out: np.ndarray) -> None:
        """Advance the active goal by each of `steps_ns`, and write the references to `out`."""
        if self._knots is None or not len(steps_ns):
            return
        progress_ns = self._progress_ns + steps_ns.cumsum()
        self._progress_ns = int(progress_ns[-1])
        times, positions, velocities = self._knots
        t = np.minimum(progress_ns / NS_PER_S, times[-1])
        left = np.minimum(times.searchsorted(t, side="right") - 1, len(times) - 2)
        duration = (times[left + 1] - times[left])[:, None]
        fraction = (t - times[left])[:, None] / duration
        chord = positions[left + 1] - positions[left]
        out[:] = positions[left] + fraction * chord
        if velocities is not None:  # the cubic Hermite spline, as a correction to the chord
            correction = (1 - fraction) * (velocities[left] * duration - chord)
            correction -= fraction * (velocities[left + 1] * duration - chord)
            out += fraction * (1 - fraction) * correction
        self._reference = out[-1].copy()
