"""Preflight checks of message timing: rates, gaps and clocks."""

from collections.abc import Iterator

from robogate_ros.domain.units import NS_PER_S, format_milliseconds
from robogate_ros.recordings.decoding.clocks import MAX_SKEW_NS
from robogate_ros.recordings.decoding.joint_states import match_joint_names
from robogate_ros.recordings.preflight.findings import PreflightFinding
from robogate_ros.recordings.preflight.statistics import (
    SMALL_SAMPLE_COUNT,
    PreflightStatistics,
    StreamStatistics,
)

MIN_RATE_HZ = 100.0  # An impact lasts about 20 ms.
MAX_GAP_S = 0.1
GAP_WARNING_S = 0.025
MAX_END_OFFSET_S = 0.5  # by which one topic may end before another when a recorder stops
SKEW_WARNING_S = 0.05
CLOCK_SKEW_FIX = "give all nodes one use_sim_time, and synchronise hosts (chrony)"
_FRANKA_RATE_FIX = (
    "raise `publish_rate` (franka_ros) or the broadcaster's `frequency` (multipanda_ros2) to 1000"
)
_MAX_SKEW_S = MAX_SKEW_NS / NS_PER_S


def check_rates(statistics: PreflightStatistics) -> Iterator[PreflightFinding]:
    """Yield findings on the rates and gaps of the joints, wrench and gripper in `statistics`."""
    for role in ("joints", "wrench", "gripper"):
        topic, samples = getattr(statistics.profile.topics, role), statistics.streams[role]
        if not topic or not statistics.topics[topic].count:
            continue
        if role == "gripper" and statistics.profile.gripper.kind == "vacuum":
            continue  # A grasp signal may be published only on change.
        is_required = role != "gripper"
        if samples.count < 2:
            if is_required:
                yield from _check_empty_stream(statistics, role, topic)
            continue
        expected_hz = statistics.profile.rates.get(role, samples.rate_hz)
        text = f"{role}: {samples.rate_hz:.0f} Hz on {topic}"
        if is_required and samples.rate_hz < min(MIN_RATE_HZ, expected_hz / 2):
            fix = "this is a downsampled copy: name the driver's own topic, or raise its rate"
            if "franka_state_controller" in topic or topic.endswith("/robot_state"):
                fix = _FRANKA_RATE_FIX
            yield PreflightFinding("fault", "rates", f"{text}, not {expected_hz:.0f}", fix)
        elif is_required and samples.rate_hz < 0.8 * expected_hz:
            fix = "messages are being dropped: use a wired link and a less loaded computer"
            yield PreflightFinding("warning", "rates", f"{text}, not {expected_hz:.0f}", fix)
        else:
            yield PreflightFinding("ok", "rates", text)
        if is_required and not _is_after_stop(statistics, samples.max_gap_start):
            yield _check_gaps(role, samples)
    if statistics.streams["command"].count or statistics.streams["twist"].count:
        yield PreflightFinding("ok", "commands", "commands are arriving")


def check_stream_ends(statistics: PreflightStatistics) -> Iterator[PreflightFinding]:
    """Yield a fault if the joints or the wrench in `statistics` end before the other.

    A stream that stops permanently has a normal rate and no gap between its samples.
    """
    for role, other_role in (("joints", "wrench"), ("wrench", "joints")):
        samples = statistics.streams[role]
        offset_s = statistics.streams[other_role].last_time - samples.last_time
        is_stopped = _is_after_stop(statistics, samples.last_time)
        if samples.count > 1 and offset_s > MAX_END_OFFSET_S and not is_stopped:
            text = f"{role}: nothing after {samples.last_time:.2f} s, for the last {offset_s:.1f} s"
            yield PreflightFinding("fault", "gaps", text, "check why its driver or sensor stopped")


def check_clocks(statistics: PreflightStatistics) -> Iterator[PreflightFinding]:
    """Yield findings on missing stamps and on clock offsets in `statistics`."""
    topics = statistics.profile.topics
    joints = statistics.topics[topics.joints]
    if not joints.count:
        return
    warnings = []
    if joints.has_stamps and abs(joints.latency_s) > _MAX_SKEW_S:
        latency = f"{joints.latency_s:.0f} s"
        text = f"the stamps on {topics.joints} are {latency} behind the receiver's clock"
        fix = "expected under simulated time; on hardware, synchronise the hosts (chrony)"
        warnings.append(PreflightFinding("warning", "clocks", text, fix))
    for topic in dict.fromkeys(filter(None, (topics.joints, topics.wrench, topics.gripper))):
        messages = statistics.topics[topic]
        skew_s = messages.latency_s - joints.latency_s
        are_stamped = messages.has_stamps and joints.has_stamps
        if messages.count and not messages.has_stamps and topic != topics.gripper:
            fix = "have its publisher fill header.stamp; until then the time of receipt is used"
            warnings.append(PreflightFinding("warning", "clocks", f"{topic} has no stamps", fix))
        elif are_stamped and SKEW_WARNING_S < abs(skew_s) <= _MAX_SKEW_S:
            text = f"the stamps on {topic} are {format_milliseconds(skew_s)} behind the joints'"
            warnings.append(PreflightFinding("warning", "clocks", text, CLOCK_SKEW_FIX))
        if messages.burst_period_s and topic in (topics.joints, topics.wrench):
            period = format_milliseconds(messages.burst_period_s)
            text = f"the stamps on {topic} come in bursts {period} apart, so are re-spaced evenly"
            fix = "give the driver a real-time kernel and a dedicated network link"
            warnings.append(PreflightFinding("warning", "clocks", text, fix))
    yield from warnings
    if not warnings and not any("clock" in text for text in statistics.fault_times):
        yield PreflightFinding("ok", "clocks", "all topics share one monotonic clock")


def _is_after_stop(statistics: PreflightStatistics, t: float) -> bool:
    """A Franka publishes nothing from a reflex until its recovery, which is no network fault."""
    return any(abs(t - stop_time) <= MAX_GAP_S for stop_time in statistics.stop_times)


def _check_empty_stream(
    statistics: PreflightStatistics, role: str, topic: str
) -> Iterator[PreflightFinding]:
    message_count = statistics.topics[topic].count
    if message_count <= SMALL_SAMPLE_COUNT:
        text = f"{topic} has almost no messages"
        yield PreflightFinding("fault", "rates", text, "start its broadcaster")
    elif _should_have_samples(statistics, role):
        text = f"{topic} has {message_count} messages, and none can be used"
        fix = "check that its stamps advance and its values are measured"
        yield PreflightFinding("fault", "rates", text, fix)


def _should_have_samples(statistics: PreflightStatistics, role: str) -> bool:
    """Return False if another finding already explains why the stream is empty."""
    profile = statistics.profile
    if role == "wrench":
        return statistics.streams["joints"].count > 0 and not profile.wrench.zero_is_missing
    names = tuple(statistics.topics[profile.topics.joints].joint_names)
    return not names or len(match_joint_names(profile, names)[0]) == profile.chain.dof


def _check_gaps(role: str, samples: StreamStatistics) -> PreflightFinding:
    text = f"{role}: longest gap {format_milliseconds(samples.max_gap)}"
    if samples.max_gap <= min(max(GAP_WARNING_S, 3 / samples.rate_hz), MAX_GAP_S):
        return PreflightFinding("ok", "gaps", text)
    return PreflightFinding(
        "fault" if samples.max_gap > MAX_GAP_S else "warning",
        "gaps",
        f"{text}, at {samples.max_gap_start:.2f} s",
        "look for load on the network or the driver's computer; long gaps void trials",
    )
