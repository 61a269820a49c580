"""The preflight check of a live cell, which only subscribes."""

import time
from collections.abc import Callable, Collection, Iterator

from robogate_ros.domain.robot import Profile
from robogate_ros.domain.robot.driver_topics import resolve_driver_topics
from robogate_ros.domain.signals import Signals
from robogate_ros.domain.spec import Spec
from robogate_ros.recordings.decoding.assembler import SignalAssembler
from robogate_ros.recordings.decoding.levels import (
    SIGNAL_KEYS,
    collect_boolean_signals,
    is_event_signal,
)
from robogate_ros.recordings.decoding.raw import RawBatch
from robogate_ros.recordings.preflight.findings import PreflightFinding
from robogate_ros.recordings.preflight.graph_checks import (
    GraphReader,
    build_missing_type_finding,
    check_endpoints,
)
from robogate_ros.recordings.preflight.signal_checks import check_signals
from robogate_ros.recordings.preflight.spec_checks import check_spec_topics, resolve_topic

FIRST_MESSAGE_TIMEOUT_S = 5.0  # For the first joint state and the first wrench.
_POLL_PERIOD_S = 0.02


class PreflightListener:
    """Samples a cell's topics.

    Args:
        profile: The expected robot and topics.
        graph: The cell's ROS graph.
        drain_batches: Returns the messages that have arrived since its last call.
        spec: The topics that it names are checked too. `drain_batches` must include its Boolean
            signals.
    """

    def __init__(
        self,
        profile: Profile,
        graph: GraphReader,
        drain_batches: Callable[[], list[RawBatch]],
        spec: Spec | None = None,
    ) -> None:
        self._spec = spec
        self._profile, self._graph, self._drain_batches = profile, graph, drain_batches
        self._stream_topics = list(filter(None, (profile.topics.joints, profile.topics.wrench)))
        self._transient_local_batches: list[RawBatch] = []

    def wait_for_discovery(self, duration_s: float) -> None:
        """Wait for `duration_s` seconds, or up to `FIRST_MESSAGE_TIMEOUT_S` for a silent topic."""
        silent_topics = set(self._stream_topics)
        start_time = time.monotonic()
        while time.monotonic() - start_time < (
            FIRST_MESSAGE_TIMEOUT_S if silent_topics else duration_s
        ):
            for batch in self._collect_batches(_POLL_PERIOD_S):
                silent_topics.discard(batch.topic)
                if batch.is_transient_local:  # It is delivered only once.
                    self._transient_local_batches.append(batch)

    def collect_findings(self, duration_s: float) -> list[PreflightFinding]:
        """Sample the topics for `duration_s` seconds, and check the graph and the signals."""
        batches = self._transient_local_batches + self._collect_batches(duration_s)
        topic_types = self._graph.list_published_types()
        findings = check_endpoints(self._graph, resolve_driver_topics(self._profile, topic_types))
        if self._spec:
            findings += check_spec_topics(self._profile, self._spec, topic_types)
        received_topics = {batch.topic for batch in batches}
        for topic in self._stream_topics:
            if topic not in received_topics and self._graph.list_publishers(topic):
                text = f"{topic} has a publisher, but nothing arrived in {duration_s:g} s"
                fix = "activate its broadcaster (ros2 control list_controllers); check the firewall"
                findings.append(PreflightFinding("fault", "rates", text, fix))
        findings += self._check_signal_publishers(received_topics, duration_s)
        return findings + check_signals(self._profile, batches, self._spec)

    def read_described_profile(self) -> Profile:
        """Return the profile, with the kinematics and mounting of the cell's description."""
        assembler = SignalAssembler(self._profile)
        assembler.assemble_signals(self._transient_local_batches)
        return assembler.geometry.profile

    def collect_signals(self, duration_s: float) -> Signals:
        """Return the signals of the next `duration_s` seconds, discarding any queued messages."""
        self._drain_batches()
        return SignalAssembler(self._profile).assemble_signals(self._collect_batches(duration_s))

    def _check_signal_publishers(
        self, received_topics: Collection[str], duration_s: float
    ) -> Iterator[PreflightFinding]:
        for name, signal in collect_boolean_signals(self._profile, self._spec).items():
            topic = resolve_topic(signal.topic)
            publishers = self._graph.list_publishers(topic)
            if not publishers or topic in received_topics:
                continue
            key, type_name = SIGNAL_KEYS[name], publishers[0].type_name
            if not self._graph.is_type_installed(type_name):
                yield build_missing_type_finding("fault", topic, type_name)
            elif not is_event_signal(signal):
                text = f"{key}: {topic} has a publisher, but nothing arrived in {duration_s:g} s"
                fix = "expected if it is sent only on change; otherwise check its publisher"
                yield PreflightFinding("warning", "signals", text, fix)

    def _collect_batches(self, duration_s: float) -> list[RawBatch]:
        batches: list[RawBatch] = []
        deadline = time.monotonic() + duration_s
        while time.monotonic() < deadline:
            time.sleep(_POLL_PERIOD_S)
            batches += self._drain_batches()
        return batches


def list_signal_topics(profile: Profile, spec: Spec | None) -> dict[str, bool]:
    """Map each topic of a Boolean signal of `profile` or `spec` to whether it is a level."""
    return {
        topic: not is_event_signal(signal)
        for signal in collect_boolean_signals(profile, spec).values()
        if (topic := resolve_topic(signal.topic)) != profile.topics.joints
    }
