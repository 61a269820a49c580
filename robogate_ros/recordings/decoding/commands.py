"""Multiplexing several command topics into one stream of commanded joint positions.

A cell loads several controllers and switches between them, so an advertised topic may be unused.
A topic's commands are used while no topic of higher priority has published recently.
"""

from collections import defaultdict, deque
from collections.abc import Sequence

import numpy as np

from robogate_ros.domain.bursts import MIN_TIME_NS
from robogate_ros.domain.robot import Profile
from robogate_ros.domain.units import NS_PER_S
from robogate_ros.recordings.decoding.clocks import TopicClock
from robogate_ros.recordings.decoding.joint_states import match_joint_names
from robogate_ros.recordings.decoding.routes import get_command_topics
from robogate_ros.recordings.decoding.samples import DecodedSamples, merge_samples
from robogate_ros.recordings.decoding.trajectories import TrajectoryInterpolator
from robogate_ros.recordings.decoding.wire import MessageBlock

PRIORITY_TIMEOUT_NS = NS_PER_S // 2  # how long a message masks the topics of lower priority
_GOALS_SOURCE, _SCALING_SOURCE = "goals", "scaling"

# (N,) times on the timeline in ns, (N,) receipt times in ns, and (N, dof) positions in rad.
TimedPositions = tuple[np.ndarray, np.ndarray, np.ndarray]


class CommandMultiplexer:
    """Selects among the command topics of `profile`."""

    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        self._topics_by_priority = get_command_topics(profile)
        self._interpolator: TrajectoryInterpolator | None = None
        self._pending: dict[str, TimedPositions] = {}  # by topic
        # The receipt times and values of each source's last batches. The value of a command
        # source is its receipt time.
        self._history: dict[str, deque[tuple[np.ndarray, np.ndarray]]] = defaultdict(
            lambda: deque(maxlen=3)
        )
        self._latest_time_ns = MIN_TIME_NS  # of the commands
        self._latest_joint_time_ns: int | None = None

    def add_positions(
        self, topic: str, blocks: Sequence[MessageBlock], received_ns: np.ndarray, clock: TopicClock
    ) -> None:
        """Add a batch of controller states, position arrays or JointState targets.

        Args:
            topic: The batch's topic.
            blocks: The blocks of the batch.
            received_ns: The receipt time of each message in the batch.
            clock: The clock of `topic`.
        """
        samples = merge_samples(
            [group for block in blocks if (group := self._decode_positions(block, received_ns))]
        )
        if samples:
            self._history[topic].append((samples.received_ns, samples.received_ns))
            times_ns, accepted = clock.assign_times(samples.stamps_ns, samples.received_ns)
            self._pending[topic] = times_ns, samples.received_ns[accepted], samples.values[accepted]

    def add_trajectories(
        self, blocks: Sequence[MessageBlock], received_ns: np.ndarray, clock: TopicClock
    ) -> None:
        """Add a batch of JointTrajectory messages.

        Args:
            blocks: The blocks of the batch.
            received_ns: The receipt time of each message in the batch.
            clock: The clock of the batch's topic.
        """
        self._interpolator = self._interpolator or TrajectoryInterpolator(self._profile)
        self._interpolator.enqueue_goals(blocks, received_ns, clock)
        self._history[_GOALS_SOURCE].append((received_ns, received_ns))

    def add_speed_scaling(self, samples: DecodedSamples) -> None:
        """Add `samples` of the speed scaling, as fractions from 0 to 1."""
        self._history[_SCALING_SOURCE].append((samples.received_ns, samples.values[:, 0]))

    def pop_commands(self, measured: TimedPositions | None) -> tuple[np.ndarray, np.ndarray] | None:
        """Return the commands since the last call.

        Args:
            measured: The arm's new joint states, at which trajectories are evaluated.

        Returns:
            (N,) increasing times in ns and (N, dof) positions in rad, or None if there are none.
        """
        segments = []
        higher_topics: list[str] = []
        for topic in self._topics_by_priority:
            if topic in self._pending:
                times_ns, received_ns, positions = self._pending.pop(topic)
                if higher_topics:
                    masked_ns = self._find_last_receipts(higher_topics, received_ns)
                    is_active = masked_ns < received_ns - PRIORITY_TIMEOUT_NS
                    times_ns, positions = times_ns[is_active], positions[is_active]
                segments.append((times_ns, positions))
            if topic in self._history:
                higher_topics.append(topic)
        if measured and self._interpolator:
            times_ns, received_ns, _ = measured
            speed_scaling = self._find_last_values(_SCALING_SOURCE, received_ns, 1.0).clip(0)
            positions = self._interpolator.compute_references(
                *measured, speed_scaling, self._latest_joint_time_ns
            )
            is_active = ~np.isnan(positions[:, 0])
            if higher_topics:
                masked_ns = self._find_last_receipts(higher_topics, received_ns)
                goals_ns = self._find_last_receipts([_GOALS_SOURCE], received_ns)
                is_active &= masked_ns < goals_ns - PRIORITY_TIMEOUT_NS
            segments.append((times_ns[is_active], positions[is_active]))
        if measured:
            self._latest_joint_time_ns = measured[0][-1]
        return self._merge_segments([segment for segment in segments if len(segment[0])])

    def _decode_positions(
        self, block: MessageBlock, received_ns: np.ndarray
    ) -> DecodedSamples | None:
        if "stamp" in block.layout.fields:
            if not block.layout.names:  # The message has no position for each joint.
                return None
            columns = match_joint_names(self._profile, block.layout.names)[1]
            stamps_ns = block.read_times_ns()
            positions = block.read_field("positions").take(columns, axis=1)
        else:  # An array has no joint names, and is in the profile's order.
            stamps_ns, positions = None, block.read_field("positions").copy()
        if positions.shape[1] != self._profile.chain.dof:
            return None
        # A controller's reference is NaN until it has a goal, which is no fault.
        samples = DecodedSamples(block.rows, stamps_ns, received_ns[block.rows], positions)
        return samples.drop_nonfinite()[0]

    def _find_last_values(self, source: str, query_ns: np.ndarray, default: float) -> np.ndarray:
        """Return the last value received from `source` at or before each of `query_ns`."""
        batches = [(np.array([MIN_TIME_NS]), np.array([default])), *self._history.get(source, ())]
        received_ns, values = map(np.concatenate, zip(*batches, strict=True))
        return values[received_ns.searchsorted(query_ns, side="right") - 1]

    def _find_last_receipts(self, sources: Sequence[str], query_ns: np.ndarray) -> np.ndarray:
        receipts_ns = [self._find_last_values(source, query_ns, MIN_TIME_NS) for source in sources]
        return np.max(receipts_ns, axis=0)

    def _merge_segments(
        self, segments: list[tuple[np.ndarray, np.ndarray]]
    ) -> tuple[np.ndarray, np.ndarray] | None:
        """Sort by time, preferring the earlier segment on a tie, and drop times already output."""
        if not segments:
            return None
        times_ns, positions = segments[0]
        if len(segments) > 1 or times_ns[0] <= self._latest_time_ns:
            times_ns, positions = map(np.concatenate, zip(*segments, strict=True))
            times_ns, rows = np.unique(times_ns, return_index=True)
            is_new = times_ns > self._latest_time_ns
            times_ns, positions = times_ns[is_new], positions[rows[is_new]]
        if len(times_ns):
            self._latest_time_ns = int(times_ns[-1])
        return times_ns, positions
