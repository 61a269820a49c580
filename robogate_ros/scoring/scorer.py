"""The scorer. Live topics, bags and simulators all feed it the same arrays."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from robogate_ros.domain.assessment import Alarm, Assessment, Interval
from robogate_ros.domain.measures import is_valid_measure
from robogate_ros.domain.robot import Profile
from robogate_ros.domain.signals import Signals
from robogate_ros.domain.spec import Spec
from robogate_ros.domain.trial import SafetyViolation
from robogate_ros.scoring.alarm_log import AlarmLog
from robogate_ros.scoring.anomaly.detector import AnomalyDetector
from robogate_ros.scoring.anomaly.nominal_model import NominalModel
from robogate_ros.scoring.assessment_builder import build_assessment, extract_features
from robogate_ros.scoring.checks.check import TrialCheck
from robogate_ros.scoring.checks.defaults import build_default_checks
from robogate_ros.scoring.goal import NominalRelease, select_goal
from robogate_ros.scoring.grippers.model import GripperModel
from robogate_ros.scoring.grippers.registry import build_gripper_model
from robogate_ros.scoring.interval_scorer import IntervalScorer
from robogate_ros.scoring.object_properties import resolve_object_properties
from robogate_ros.scoring.phase_limits import PhaseLimitChecker
from robogate_ros.scoring.signals.estimator import ToolStateBlock, ToolStateEstimator
from robogate_ros.scoring.signals.limits import LimitChecker
from robogate_ros.scoring.signals.pipeline import SignalPipeline
from robogate_ros.scoring.snapshot import ScorerSnapshot, build_snapshot
from robogate_ros.scoring.tasks.guarded import GuardedTask
from robogate_ros.scoring.tasks.marked import MarkedTask
from robogate_ros.scoring.tasks.registry import build_task
from robogate_ros.scoring.tasks.task import Task
from robogate_ros.scoring.tasks.transfer import TransferTask
from robogate_ros.scoring.trace import TraceRecorder
from robogate_ros.scoring.tracking.contact_thresholds import measure_peak_forces
from robogate_ros.scoring.tracking.features import TrialFeatures
from robogate_ros.scoring.tracking.tracker import HISTORY_STEPS, build_tracker

_NO_SIGNALS = Signals()


class Scorer:
    """Scores one trial as its signals arrive. The result does not depend on their batching.

    Times in alarms and in the assessment are seconds since the first joint stamp, `origin`.
    The parts keep state, so each scorer needs its own instances.

    Args:
        spec: The limits, the `monitor` settings and the declared object.
        profile: The arm, its gripper and its sensors.
        conditions: The trial's conditions, in the units of `spec`.
        reference: The nominal model, for the anomaly scores and a learned goal.
        gripper: The gripper model. By default, that of `profile`.
        task: The task. By default, that of `spec`.
        checks: The checks, in order. By default, `build_default_checks(spec)`. Declared limits
            and signal faults apply whatever the checks.

    Raises:
        BadInput: `spec` has limits for a phase that `task` does not have.
    """

    def __init__(
        self,
        spec: Spec,
        profile: Profile,
        conditions: Mapping[str, object],
        reference: NominalModel | None = None,
        *,
        gripper: GripperModel | None = None,
        task: Task | None = None,
        checks: Sequence[TrialCheck] | None = None,
    ) -> None:
        declared_object = resolve_object_properties(spec, conditions)
        gripper = gripper or build_gripper_model(spec, profile, declared_object)
        is_named = task is None and spec.task_section.object is not None
        task = task or build_task(spec)
        self._task = GuardedTask(task) if is_named else task
        self._is_transfer = is_transfer = isinstance(task, TransferTask)
        self._is_marked = isinstance(task, MarkedTask)
        self._has_gripper_stages = bool(profile.topics.gripper) and not self._is_marked
        self._has_detector = spec.success_detector is not None
        self._nominal_release = reference.nominal_release if reference else NominalRelease()
        self._checks = build_default_checks(spec) if checks is None else checks

        estimator = ToolStateEstimator(profile, gripper.compute_load_margin, gripper.object_centre)
        self._pipeline = SignalPipeline(spec, profile, estimator)
        learned_goal = reference.goal if reference else None
        goal = select_goal(spec, conditions, learned_goal, profile.chain.mounting)
        nominal_forces = reference.contact_forces if reference else {}
        self._tracker = build_tracker(
            spec, profile, gripper, task.definition, declared_object, goal, nominal_forces
        )
        self._phase_limits = (
            PhaseLimitChecker(spec.limits, task.definition, is_transfer)
            if spec.limits.phases
            else None
        )
        own_stages = None if is_transfer else task.definition.stages
        self._anomaly_detector = AnomalyDetector(reference, HISTORY_STEPS, own_stages)
        self._interval_scorer = IntervalScorer(
            spec, self._tracker, self._anomaly_detector, own_stages
        )
        self._trace_recorder = TraceRecorder()
        self._alarm_log = AlarmLog()

    @property
    def origin(self) -> float | None:
        """The first joint stamp in s, or None before it arrives."""
        return self._pipeline.origin

    @property
    def limit_checker(self) -> LimitChecker:
        """The checker of the force and torque limits, with their peaks so far."""
        return self._pipeline.limits

    @property
    def has_moved(self) -> bool:
        """Whether the arm has left its initial position."""
        return self._pipeline.motion.has_moved

    @property
    def is_moving(self) -> bool:
        """Whether the arm is moving at the latest time step."""
        return self._pipeline.motion.is_moving

    @property
    def breaches(self) -> tuple[SafetyViolation, ...]:
        """The safety violations so far."""
        return self._alarm_log.list_violations(self.origin)

    @property
    def live(self) -> ScorerSnapshot | None:
        """The state at the latest time step, or None before the first."""
        pipeline = self._pipeline
        if pipeline.latest_block is None:
            return None
        return build_snapshot(
            pipeline.latest_block,
            self._tracker,
            pipeline.events.open_mark_name,
            self._anomaly_detector.anomaly,
            () if self._is_transfer else self._task.definition.stages,
        )

    def feed(self, signals: Signals) -> list[Alarm]:
        """Score the batch `signals`, and return the new alarms. Each is raised once a trial."""
        return self._process_batch(signals, is_last=False)

    def finish(self, signals: Signals = _NO_SIGNALS) -> Assessment:
        """End the trial after the last batch `signals`, if any, and return its assessment.

        Raises:
            BadInput: The task or a check predicted a failure mode that the task does not declare.
        """
        self._process_batch(signals, is_last=True)
        if states := self._tracker.history.states:
            self._tracker.finish_tracking(states[-1])
            self._task.finish_stages(states[-1], self._tracker)
        self._alarm_log.add_alarms(self._score_intervals(is_last=True))
        pipeline, tracker = self._pipeline, self._tracker
        intervals = self._interval_scorer.intervals
        features = extract_features(pipeline, tracker, intervals, self._nominal_release)
        assessment = build_assessment(pipeline, tracker, self._task, self._checks, features)
        measures = assessment.measures | self._anomaly_detector.peak_scores
        unmeasured_limits = self._pipeline.unmeasured_limits
        if self._phase_limits:
            measures["violation"] = max(0.0, self._phase_limits.max_violation)
            if reason := self._phase_limits.describe_unchecked_limit(
                self._has_gripper_stages and bool(tracker.gripper.signal_fault),
                has_missed_stages=assessment.outcome != "success" or not self._has_detected_stages,
            ):
                unmeasured_limits.setdefault("phases", reason)
            if isinstance(self._task, GuardedTask) and self._task.error:
                unmeasured_limits.setdefault("phases", self._task.error)
        return replace(
            assessment,
            trace=self._trace_recorder.build_trace(features.grasps),
            alarms=self._alarm_log.list_alarms(self.origin),
            breaches=self.breaches,
            measures={
                name: value for name, value in measures.items() if is_valid_measure(name, value)
            },
            has_moved=self.has_moved,
            is_moving_at_end=self.is_moving,
            unmeasured_limits=unmeasured_limits,
            lesson=self._serialize_episode(assessment, features),
        )

    @property
    def _has_detected_stages(self) -> bool:
        """Whether a predicted success shows that a stage which was not entered never took place."""
        if self._is_transfer:
            return bool(self._tracker.grasps.attempts)
        return not self._is_marked

    def _serialize_episode(self, assessment: Assessment, features: TrialFeatures) -> str:
        """Return the training data, unless no label or detector could call the trial good."""
        grasp = None if self._is_marked else features.last_lifted_grasp
        grasp = grasp if grasp and grasp.ending == "released" else None
        is_undecided = assessment.needs_label or self._has_detector
        is_certain_failure = assessment.outcome == "failure" and not (grasp or is_undecided)
        if assessment.outcome == "void" or is_certain_failure:
            return ""
        return self._anomaly_detector.serialize_episode(
            grasp, measure_peak_forces(features.classified_contacts)
        )

    def _process_batch(self, signals: Signals, is_last: bool) -> list[Alarm]:
        alarms, is_ready = self._pipeline.add_signals(signals, is_last)
        if signals.events:
            self._tracker.timeline.marks.add_events(signals.events)
        if alarms:
            alarms = self._alarm_log.add_stamped_alarms(alarms, self.origin)
        if is_ready:
            for block in self._pipeline.drain_blocks(is_last):
                alarms += self._alarm_log.add_alarms(self._process_block(block))
        return alarms

    def _process_block(self, block: ToolStateBlock) -> list[Alarm]:
        tracker, task, checks = self._tracker, self._task, self._checks
        block_checks = [part for part in (self._anomaly_detector, self._phase_limits) if part]
        tracker.contacts.payload_times += self._pipeline.pop_payload_times()
        alarms: list[Alarm] = []
        marks, origin = tracker.timeline.marks, self.origin or 0.0
        for index, state in enumerate(block.states):
            marks.apply_events(state.t, origin)
            state = block.states[index] = tracker.add_state(state)
            task.update_stages(state, tracker)
            for check in checks:
                alarms += check.detect_alarms(state, tracker)
            for block_check in block_checks:
                block_check.record_step(tracker)
        self._trace_recorder.add_states(block.states)
        for block_check in block_checks:
            alarms += block_check.check_block(block)
        return alarms + self._score_intervals(is_last=False)

    def _score_intervals(self, is_last: bool) -> list[Alarm]:
        for mark in self._pipeline.pop_marks(is_last):
            interval = mark
            if self._is_marked and mark.kind in self._task.definition.stages:
                start = max(mark.start, 0.0)  # It may precede the trial's first sample.
                interval = Interval(mark.kind, start, max(mark.end, start), event=start)
            self._tracker.timeline.ended_intervals.append(interval)
        return self._interval_scorer.score_ended_intervals()


def score_trial(
    spec: Spec,
    profile: Profile,
    conditions: Mapping[str, object],
    signals: Signals,
    reference: NominalModel | None = None,
) -> Assessment:
    """Score all `signals` of a trial. See `Scorer` for spec, profile, conditions and reference."""
    return Scorer(spec, profile, conditions, reference).finish(signals)
