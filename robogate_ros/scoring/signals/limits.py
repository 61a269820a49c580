"""Hard limits on the wrench, and protective stops, checked on every sample as it arrives."""

import math
from dataclasses import dataclass

import numpy as np

from robogate_ros.domain.assessment import Alarm
from robogate_ros.domain.robot import Profile
from robogate_ros.domain.scoring_sections import LimitsSection
from robogate_ros.domain.signals import EMPTY_STREAM, Signals, Stream
from robogate_ros.domain.units import QUANTITY_UNITS
from robogate_ros.scoring.signals.wrench import WrenchConditioner

MAX_TARE_FORCE = 30.0  # N: more than a zeroed sensor drifts
REARM_DELAY_S = 0.25
DEFAULT_STOP_TEXT = "the arm stopped itself"
_SUM_FORCE_AND_TORQUE = np.repeat(np.eye(2), 3, axis=1)


@dataclass
class NormGauge:
    """The peak of the force's or the torque's norm, and when it last exceeded its limit."""

    name: str  # "force" or "torque"
    limit: float | None
    peak: float = 0.0
    last_violation_stamp: float = -math.inf


class LimitChecker:
    """Raises an alarm when a limit is exceeded, and again only after REARM_DELAY_S below it.

    Args:
        limits: The spec's limits. Those by phase are the job of `PhaseLimitChecker`.
        profile: The arm and its wrench sensor.
    """

    def __init__(self, limits: LimitsSection, profile: Profile) -> None:
        self._limits = limits
        self._conditioner = WrenchConditioner(profile)
        self.force = NormGauge("force", limits.force)
        self.torque = NormGauge("torque", limits.torque)
        self.wrench = EMPTY_STREAM  # the last batch, conditioned
        self._newest_stamp = 0.0

    def check_signals(self, signals: Signals, is_last: bool = False) -> list[Alarm]:
        """Return the hard alarms of a batch. Their times are stamps on the cell's clock.

        Args:
            signals: The next batch.
            is_last: Whether no batch follows.
        """
        alarms = [
            Alarm(event.t, "stop", event.text or DEFAULT_STOP_TEXT, hard=True)
            for event in signals.events
            if event.kind == "stop"
        ]
        self.wrench = self._conditioner.condition_wrench(signals.wrench, signals.joints, is_last)
        if len(self.wrench):
            alarms += self._check_wrench(self.wrench)
        return alarms

    @property
    def active_violation(self) -> str:
        """A description of the limit that is currently exceeded, or ""."""
        for gauge in (self.force, self.torque):
            if abs(self._newest_stamp - gauge.last_violation_stamp) <= REARM_DELAY_S:
                unit = QUANTITY_UNITS[gauge.name]
                return f"the {gauge.name} is over its limit of {gauge.limit:g} {unit}"
        return ""

    @property
    def max_frozen_duration_s(self) -> float:
        """The longest time for which the sensor repeated one reading."""
        return self._conditioner.max_frozen_duration_s

    @property
    def unchecked_reason(self) -> str:
        """Why the readings cannot verify the declared limits, or ""."""
        if not self._limits.is_declared:
            return ""
        offset = float(np.linalg.norm(self._conditioner.tare[:3]))
        if self._conditioner.has_nonfinite_sample:
            return "the wrench held NaN or infinity, so the limits could not be checked"
        if offset > max(MAX_TARE_FORCE, self._limits.force or 0.0):
            return f"the wrench read {offset:.0f} N at the start: clear the tool, zero the sensor"
        return ""

    def _check_wrench(self, wrench: Stream) -> list[Alarm]:
        squared_norms = _SUM_FORCE_AND_TORQUE @ np.square(wrench.values).T
        squared_peaks = squared_norms.max(axis=1).tolist()
        alarms = []
        for column, gauge in enumerate((self.force, self.torque)):
            gauge.peak = max(gauge.peak, math.sqrt(squared_peaks[column]))
            if gauge.limit and squared_peaks[column] > gauge.limit**2:
                indices = np.flatnonzero(squared_norms[column] > gauge.limit**2)
                stamps = wrench.t[indices]
                gaps = np.diff(stamps, prepend=gauge.last_violation_stamp)
                is_new = np.abs(gaps) > REARM_DELAY_S
                for index in indices[is_new].tolist():
                    norm = math.sqrt(squared_norms[column, index])
                    text = format_violation(gauge.name, norm, gauge.limit)
                    alarms.append(Alarm(float(wrench.t[index]), gauge.name, text, hard=True))
                gauge.last_violation_stamp = float(stamps[-1])
        self._newest_stamp = float(wrench.t[-1])
        return alarms


def format_violation(quantity: str, value: float, limit: float) -> str:
    """Describe a `value` of `quantity` ("force" in N, "torque" in N m) that exceeds `limit`."""
    unit = QUANTITY_UNITS[quantity]
    return f"{quantity} {value:.3g} {unit} over the limit of {limit:g} {unit}"
