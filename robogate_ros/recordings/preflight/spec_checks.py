"""Preflight checks of the topics that a spec names, and of the levels of Boolean signals."""

from collections.abc import Iterator, Mapping

from robogate_ros.domain.robot import Profile
from robogate_ros.domain.spec import Spec
from robogate_ros.recordings.decoding.levels import (
    SIGNAL_KEYS,
    collect_boolean_signals,
    is_event_signal,
)
from robogate_ros.recordings.preflight.findings import PreflightFinding
from robogate_ros.recordings.preflight.statistics import PreflightStatistics
from robogate_ros.recordings.preflight.topic_checks import suggest_signal_topic

# By the name of the signal's stream: the consequence of its absence, and of a constant "true".
_ABSENCE_EFFECTS = {"busy": "no cycle can start", "outcome": "each outcome is unknown"}
_STUCK_EFFECTS = {
    "busy": "a cycle starts only when it turns true",
    "outcome": "it reports a success only after it has been false",
    "gripper": "it should be false while nothing is held",
}


def check_spec_topics(
    profile: Profile, spec: Spec, topic_types: Mapping[str, str]
) -> Iterator[PreflightFinding]:
    """Check that the topics of `cycle`, `success_detector` and `recording` exist.

    Args:
        profile: The robot.
        spec: Names the topics.
        topic_types: The message type of each topic that has a publisher, or messages in a bag.
    """
    for name, signal in collect_boolean_signals(profile, spec).items():
        if name not in _ABSENCE_EFFECTS:
            continue
        key, topic = SIGNAL_KEYS[name], resolve_topic(signal.topic)
        if topic in topic_types:
            yield PreflightFinding("ok", "topics", f"{key}: {topic} ({topic_types[topic]})")
        else:
            fix = suggest_signal_topic(f"{key}.topic", topic, topic_types)
            text = f"no {key} on {topic}: {_ABSENCE_EFFECTS[name]}"
            yield PreflightFinding("fault", "topics", text, fix)
    for topic in map(resolve_topic, spec.recording.topics if spec.recording else ()):
        if topic in topic_types:
            yield PreflightFinding("ok", "recording", f"{topic} ({topic_types[topic]})")
        else:
            fix = suggest_signal_topic("recording.topics", topic, topic_types)
            text = f"nothing on {topic}, which recording.topics names"
            yield PreflightFinding("warning", "recording", text, fix)


def check_levels(statistics: PreflightStatistics, spec: Spec | None) -> Iterator[PreflightFinding]:
    """Yield a finding for each Boolean signal of the profile and `spec` in `statistics`."""
    for name, signal in collect_boolean_signals(statistics.profile, spec).items():
        key, levels = SIGNAL_KEYS[name], statistics.streams[name]
        if error := statistics.signal_errors.get(key):
            fix = f"correct the `field`, `values` or `threshold` of {key}"
            yield PreflightFinding("fault", "signals", f"{key} cannot be read: {error}", fix)
        elif not levels.count:
            continue
        elif levels.unknown_count:
            text = f"{key}: {signal.topic} falls silent, or has unreadable messages"
            yield PreflightFinding("fault", "signals", text, "check its publisher and its link")
        elif levels.min_values.item() > 0 and not is_event_signal(signal):
            text = f"{key}: {signal.topic} is true throughout, and {_STUCK_EFFECTS[name]}"
            fix = "reset it, or set `invert: true` if it is active low"
            yield PreflightFinding("warning", "signals", text, fix)
        else:
            values = sorted({levels.min_values.item(), levels.max_values.item()})
            names = " and ".join("true" if value else "false" for value in values)
            yield PreflightFinding("ok", "signals", f"{key}: {signal.topic} reads {names}")


def resolve_topic(topic: str) -> str:
    """Return the absolute name of a spec's `topic`, in the root namespace."""
    return "/" + topic.lstrip("/")
