"""A watchdog for each input. It uses a monotonic clock, never the cell's timestamps."""

import math

from robogate_ros.domain.robot import Profile
from robogate_ros.domain.signals import Signals

# From the last poll that returned a sample. It makes `go` false within 0.2 s of that sample.
STALE_TIMEOUT_S = 0.13
MAX_MISSED_SAMPLES = 4  # extends the timeout of a stream with fewer samples than this in it
_DEFAULT_RATE_HZ = 1000.0
_REQUIRED_ROLES = ("joints", "wrench")


class InputHealth:
    """Requires joints and wrench from the start, and the gripper after its first sample.

    Only decoded samples reset a timeout. A gripper's messages on the arm's topic, frozen timestamps
    and readings that mean "missing" do not. A grasp signal may be sent on change only, so its
    decoder detects a silence.

    Args:
        profile: Supplies the topics and their expected rates.

    Attributes:
        faults_by_role: The fault of each monitored input, or "" if it is healthy.
    """

    def __init__(self, profile: Profile) -> None:
        self._topics = {
            role: topic
            for role in (*_REQUIRED_ROLES, "gripper")
            if (topic := getattr(profile.topics, role))
            and not (role == "gripper" and profile.gripper.grasp_signal)
        }
        self._timeouts_s = {
            role: max(
                STALE_TIMEOUT_S, MAX_MISSED_SAMPLES / profile.rates.get(role, _DEFAULT_RATE_HZ)
            )
            for role in self._topics
        }
        self._last_sample_times: dict[str, float] = {}
        self.faults_by_role = {
            role: f"nothing yet on {topic}" for role, topic in self._topics.items()
        }

    @property
    def next_stale_time(self) -> float:
        """The monotonic time at which the next input becomes stale if no sample arrives."""
        return min(
            (
                sample_time + self._timeouts_s[role]
                for role, sample_time in self._last_sample_times.items()
                if not self.faults_by_role[role]
            ),
            default=math.inf,
        )

    @property
    def input_fault(self) -> str:
        """The faults of the required inputs, or ""."""
        return "; ".join(
            f"{role} {fault}" if role in self._last_sample_times else f"{role}: {fault}"
            for role, fault in self.faults_by_role.items()
            if fault and (role in _REQUIRED_ROLES or role in self._last_sample_times)
        )

    def update_faults(self, signals: Signals, now: float) -> list[str]:
        """Update each input's state after a poll.

        Args:
            signals: The samples that the poll returned.
            now: The monotonic time of the poll, in seconds.

        Returns:
            A message for each input that has become stale in this poll.
        """
        new_faults = []
        for role, timeout_s in self._timeouts_s.items():
            if len(getattr(signals, role)):
                self._last_sample_times[role], self.faults_by_role[role] = now, ""
            elif not self.faults_by_role[role] and now - self._last_sample_times[role] > timeout_s:
                fault = f"stale: no sample on {self._topics[role]} for {timeout_s:.2g} s"
                self.faults_by_role[role] = fault
                new_faults.append(f"{role} {fault}")
        return new_faults

    def is_awaiting_samples(self, since: float) -> bool:
        """Return whether joints or wrench have neither a fault nor a sample polled after `since`.

        Args:
            since: A monotonic time, in seconds.
        """
        return any(
            role in _REQUIRED_ROLES and not self.faults_by_role[role] and sample_time <= since
            for role, sample_time in self._last_sample_times.items()
        )
