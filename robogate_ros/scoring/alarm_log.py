"""The alarms of one trial."""

import math
from collections.abc import Iterable
from dataclasses import replace

from robogate_ros.domain.assessment import Alarm
from robogate_ros.domain.trial import SafetyViolation, ViolationKind

_VIOLATION_KINDS: dict[str, ViolationKind] = {"stop": "stop", "collision": "collision"}


def get_violation_kind(alarm: Alarm) -> ViolationKind:
    """Return the kind of safety violation that the hard `alarm` reports."""
    return _VIOLATION_KINDS.get(alarm.name, "limit")


def build_violation(alarm: Alarm) -> SafetyViolation:
    """Return the safety violation that the hard `alarm` reports. A collision is inferred."""
    kind = get_violation_kind(alarm)
    return SafetyViolation(kind, alarm.text, alarm.t, is_inferred=kind == "collision")


class AlarmLog:
    """Keeps the first alarm of each name.

    A limit can be exceeded before the trial's origin, its first joint stamp, is known. Such an
    alarm keeps its stamp, and is converted to trial time whenever it is read.
    """

    def __init__(self) -> None:
        self._alarms: dict[str, Alarm] = {}
        self._stamped_names: set[str] = set()

    def add_alarms(self, alarms: Iterable[Alarm]) -> list[Alarm]:
        """Add `alarms`, whose times are s since the origin, and return those that are new."""
        return [alarm for alarm in alarms if self._add_alarm(alarm)]

    def add_stamped_alarms(self, alarms: Iterable[Alarm], origin: float | None) -> list[Alarm]:
        """Add `alarms`, whose times are stamps, and return the new ones relative to `origin`."""
        new_alarms = self.add_alarms(alarms)
        self._stamped_names.update(alarm.name for alarm in new_alarms)
        return [self._convert_time(alarm, origin) for alarm in new_alarms]

    def list_alarms(self, origin: float | None) -> tuple[Alarm, ...]:
        """Return all alarms in order, with times in s since the stamp `origin`."""
        alarms = [self._convert_time(alarm, origin) for alarm in self._alarms.values()]
        return tuple(sorted(alarms, key=lambda alarm: (alarm.t, alarm.name)))

    def list_violations(self, origin: float | None) -> tuple[SafetyViolation, ...]:
        """Return the hard alarms in order, with times in s since the stamp `origin`."""
        return tuple(build_violation(alarm) for alarm in self.list_alarms(origin) if alarm.hard)

    def _add_alarm(self, alarm: Alarm) -> bool:
        """Return whether `alarm` is new. A hard alarm replaces a warning of the same name."""
        existing = self._alarms.get(alarm.name)
        if is_new := existing is None or (alarm.hard and not existing.hard):
            self._alarms[alarm.name] = alarm
        return is_new

    def _convert_time(self, alarm: Alarm, origin: float | None) -> Alarm:
        if alarm.name not in self._stamped_names:
            return alarm
        t = 0.0 if origin is None else alarm.t - origin
        return replace(alarm, t=t if math.isfinite(t) else 0.0)
