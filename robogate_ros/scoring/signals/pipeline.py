"""The signal path of one trial: limits, resampling, state estimation and validity."""

import math
from collections.abc import Iterator

from robogate_ros.domain.assessment import Alarm, Interval
from robogate_ros.domain.measures import list_declared_limits
from robogate_ros.domain.robot import Profile
from robogate_ros.domain.signals import Signals
from robogate_ros.domain.spec import Spec
from robogate_ros.scoring.signals.arm_motion import ArmMotionDetector
from robogate_ros.scoring.signals.dropout import DropoutTimer
from robogate_ros.scoring.signals.estimator import ToolStateBlock, ToolStateEstimator
from robogate_ros.scoring.signals.event_log import EventLog
from robogate_ros.scoring.signals.limits import LimitChecker
from robogate_ros.scoring.signals.resampler import Resampler
from robogate_ros.scoring.signals.wrench import compute_min_detectable_mass

MAX_TOOL_SPEED = 10.0  # m/s: more is a jump in the joint positions
MIN_LIVE_FORCE = 1e-6  # N: a working sensor is noisier


class SignalPipeline:
    """Turns batches of signals into hard alarms and blocks of tool states.

    Args:
        spec: Its `limits` and `monitor.max_gap` apply.
        profile: The arm, its sensors and its topics.
        estimator: Computes the tool states.
    """

    def __init__(self, spec: Spec, profile: Profile, estimator: ToolStateEstimator) -> None:
        self._spec, self._estimator = spec, estimator
        self.limits = LimitChecker(spec.limits, profile)
        self.events = EventLog()
        self.motion = ArmMotionDetector()
        self._resampler = Resampler(profile, spec.monitor.max_gap, bool(spec.limits.phases))
        self._wrench_dropout = DropoutTimer()
        self._has_joint_jump = False
        self.min_detectable_mass = compute_min_detectable_mass(profile)  # kg
        self.has_done_topic = bool(profile.topics.done)
        self.max_tracking_error = -math.inf  # m
        self.latest_block: ToolStateBlock | None = None

    @property
    def origin(self) -> float | None:
        """The first joint stamp in s, or None before it arrives."""
        return self._resampler.origin

    def add_signals(self, signals: Signals, is_last: bool) -> tuple[list[Alarm], bool]:
        """Check a batch against the hard limits, and buffer it.

        Args:
            signals: The next batch.
            is_last: Whether no batch follows.

        Returns:
            The hard alarms, whose times are stamps, and whether to call `drain_blocks`.
        """
        alarms = self.limits.check_signals(signals, is_last)
        is_ready = self._resampler.add_signals(signals, self.limits.wrench)
        for event in signals.events:
            self.events.add_event(event)
        return alarms, is_ready or is_last

    def drain_blocks(self, is_last: bool) -> Iterator[ToolStateBlock]:
        """Yield the tool states that no later sample can change, or all of them if `is_last`."""
        add_force_sample = self._wrench_dropout.add_sample
        for resampled in self._resampler.drain_blocks(is_last):
            self.latest_block = block = self._estimator.estimate_states(resampled)
            self.motion.add_positions(resampled.joints[1:-1])
            for state in block.states:
                add_force_sample(state.t, state.fx)
                if math.hypot(state.vx, state.vy, state.vz) > MAX_TOOL_SPEED:
                    self._has_joint_jump = True
                if state.tracking_error > self.max_tracking_error:
                    self.max_tracking_error = state.tracking_error
            yield block

    def pop_payload_times(self) -> list[float]:
        """Remove the announced payload settings, and return their times in s since `origin`."""
        return self.events.pop_payload_times(self.origin or 0.0)

    def pop_marks(self, is_last: bool) -> list[Interval]:
        """Remove and return the user's intervals that have ended, or all of them if `is_last`."""
        t = self.latest_block.states[-1].t if self.latest_block else 0.0
        return self.events.pop_marks(self.origin or 0.0, math.inf if is_last else t, t)

    @property
    def has_wrench(self) -> bool:
        """Whether a wrench arrived, and changed."""
        return self.limits.force.peak >= MIN_LIVE_FORCE

    @property
    def wrench_fault(self) -> str:
        """Why the wrench does not cover the whole trial, or ""."""
        max_gap_s = self._spec.monitor.max_gap
        if not self.has_wrench:
            return "the wrench was absent or never changed"
        if self._wrench_dropout.max_duration_s > max_gap_s:
            return f"the wrench was missing for {self._wrench_dropout.max_duration_s:.2f} s"
        if self.limits.max_frozen_duration_s > max_gap_s:
            return f"the wrench was frozen for {self.limits.max_frozen_duration_s:.2f} s"
        return ""

    @property
    def void_reason(self) -> str:
        """Why the signals make the trial void, or ""."""
        stop, fault = self.events.first_by_kind.get("stop"), self.events.first_by_kind.get("fault")
        if stop and not (fault and fault.t < stop.t):
            return ""  # a stop halts the program and its topics, which the policy caused too
        if fault:
            return fault.text or "the cell reported a fault"
        return self._signal_fault

    @property
    def unmeasured_limits(self) -> dict[str, str]:
        """The reason for each declared limit that the signals did not cover, by its key.

        A fault event counts: it also reports inputs that went silent before the trial ended.
        """
        reason = self.void_reason or self._signal_fault
        return dict.fromkeys(list_declared_limits(self._spec.limits), reason) if reason else {}

    @property
    def _signal_fault(self) -> str:
        """A fault of the joints counts for the limits too: they give the time base and the pose."""
        if stream_fault := self._resampler.stream_fault:
            return stream_fault
        if self._has_joint_jump:
            return "the joint positions jumped faster than any arm moves"
        if self._spec.limits.is_declared and (wrench_fault := self.wrench_fault):
            return f"{wrench_fault}, so the limits could not be checked"
        return self.limits.unchecked_reason
