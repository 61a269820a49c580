"""Conversion between plain values and ROS messages."""

from collections.abc import Mapping

from builtin_interfaces.msg import Duration, Time
from diagnostic_msgs.msg import DiagnosticStatus, KeyValue

from robogate_ros.domain.units import NS_PER_S
from robogate_ros.domain.verdict import Verdict
from robogate_ros.live.verdict_values import build_verdict_values

OK, WARN = DiagnosticStatus.OK, DiagnosticStatus.WARN
ERROR, STALE = DiagnosticStatus.ERROR, DiagnosticStatus.STALE
DECISION_LEVELS = {"GO": OK, "UNDECIDED": WARN, "NO_GO": ERROR}


def build_status(
    name: str, message: str, values: Mapping[str, object], level: bytes = OK
) -> DiagnosticStatus:
    """Build a status with this `name`, `message` and `level`, and with `values` as text.

    A number keeps all of its digits, a Boolean becomes `true` or `false`, and None is empty.
    """
    pairs = [KeyValue(key=key, value=_format_value(value)) for key, value in values.items()]
    return DiagnosticStatus(level=level, name=name, message=message, values=pairs)


def read_status_values(message: DiagnosticStatus) -> dict[str, str]:
    """Return the keys and values of `message`."""
    return {pair.key: pair.value for pair in message.values}


def build_verdict_status(verdict: Verdict) -> DiagnosticStatus:
    """Build the message that publishes `verdict`."""
    values, level = build_verdict_values(verdict), DECISION_LEVELS[verdict.decision]
    return build_status("verdict", verdict.summary, values, level)


def to_time_message(stamp_ns: int) -> Time:
    """Convert `stamp_ns`, in nanoseconds, to a message."""
    seconds, nanoseconds = divmod(stamp_ns, NS_PER_S)
    return Time(sec=seconds, nanosec=nanoseconds)


def to_nanoseconds(message: Time | Duration) -> int:
    """Convert `message` to nanoseconds."""
    return message.sec * NS_PER_S + message.nanosec


def _format_value(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return "" if value is None else str(value)
