"""Checks the hard limits between trials, and compensates the drift of the wrench sensor."""

import math

import numpy as np

from robogate_ros.domain.assessment import Alarm
from robogate_ros.domain.robot import Profile
from robogate_ros.domain.scoring_sections import LimitsSection
from robogate_ros.domain.signals import EMPTY_STREAM, Signals, Stream
from robogate_ros.scoring.signals.limits import LimitChecker

RETARE_PERIOD_S = 60.0
RETARE_WINDOW_S = 0.5  # for which the sensor must be unloaded before a new tare
MAX_DRIFT_N = 5.0  # on each axis in one period; a larger force is a load, and is not tared


class IdleLimitChecker:
    """A limit checker that is tared again every RETARE_PERIOD_S, unless the sensor is loaded.

    Without that, hours of drift would exceed a force limit. The tare times are fixed timestamps, so
    they do not depend on the chunk sizes. Each new tare comes from samples that have already been
    checked, so a push that starts at that moment is not absorbed into it.

    Args:
        limits: The spec's limits, in N and N m at the tool frame.
        profile: The robot. A new value of the attribute takes effect at the next tare.
    """

    def __init__(self, limits: LimitsSection, profile: Profile) -> None:
        self.profile = profile
        self.limit_checker = LimitChecker(limits, profile)
        self._limits = limits
        self._schedule_window(math.inf)

    def check_signals(self, signals: Signals) -> list[Alarm]:
        """Check `signals`, the next chunk, and return the new alarms, timed on the cell's clock."""
        # True for the first sample, and after the clock has stepped back.
        if len(signals.wrench) and signals.wrench.t[0] < self._window_start - 2 * RETARE_PERIOD_S:
            self._schedule_window(signals.wrench.t[0] + RETARE_PERIOD_S)
        alarms = []
        while len(signals.wrench) and signals.wrench.t[-1] >= self._window_end:
            alarms += self._check_chunk(signals.between(-math.inf, self._window_end), is_last=True)
            signals = signals.between(self._window_end, math.inf)
            if self._is_sensor_unloaded():
                self._retare_sensor()
            else:  # try again from the next sample
                self._schedule_window(signals.wrench.t.min(initial=math.inf))
        return alarms + self._check_chunk(signals)

    def flush_samples(self) -> list[Alarm]:
        """Check the wrench samples that still wait for a joint state, and return their alarms."""
        return self._check_chunk(Signals(), is_last=True)

    def _schedule_window(self, start_time: float) -> None:
        self._window_start = float(start_time)
        # Later than the start even at timestamps so large that the sum is rounded down.
        self._window_end = max(
            self._window_start + RETARE_WINDOW_S, math.nextafter(self._window_start, math.inf)
        )
        self._window_chunks: list[Signals] = []
        self._window_peaks_n: list[float] = []

    def _check_chunk(self, signals: Signals, is_last: bool = False) -> list[Alarm]:
        alarms = self.limit_checker.check_signals(signals, is_last)
        joints, wrench = self._crop_to_window(signals.joints), self._crop_to_window(signals.wrench)
        if len(joints) or len(wrench):
            self._window_chunks.append(Signals(joints, wrench))
        if len(tared_wrench := self._crop_to_window(self.limit_checker.wrench)):
            self._window_peaks_n.append(float(np.abs(tared_wrench.values[:, :3]).max()))
        return alarms

    def _crop_to_window(self, stream: Stream) -> Stream:
        if not len(stream) or stream.t[-1] < self._window_start:
            return EMPTY_STREAM
        return stream.between(self._window_start, self._window_end)

    def _is_sensor_unloaded(self) -> bool:
        peak_n = max(self._window_peaks_n, default=math.inf)
        return peak_n < MAX_DRIFT_N and not self.limit_checker.active_violation

    def _retare_sensor(self) -> None:
        self.limit_checker = LimitChecker(self._limits, self.profile)
        self.limit_checker.check_signals(Signals.concatenate(self._window_chunks), is_last=True)
        self._schedule_window(self._window_end + RETARE_PERIOD_S)
