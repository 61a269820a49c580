"""Assembles the features, the measures and the outcome of a finished trial."""

import math
from collections.abc import Sequence

from robogate_ros.domain.assessment import Assessment, Interval
from robogate_ros.domain.trial import Termination
from robogate_ros.scoring.checks.check import TrialCheck
from robogate_ros.scoring.goal import NominalRelease
from robogate_ros.scoring.signals.pipeline import SignalPipeline
from robogate_ros.scoring.signals.tool_state import DEFAULT_STATE
from robogate_ros.scoring.tasks.task import Task
from robogate_ros.scoring.tracking.features import TrialFeatures
from robogate_ros.scoring.tracking.tracker import ManipulationTracker

MAX_DONE_DELAY_S = 2.0  # from the completion of the task to the policy's "done"


def build_assessment(
    pipeline: SignalPipeline,
    tracker: ManipulationTracker,
    task: Task,
    checks: Sequence[TrialCheck],
    features: TrialFeatures,
) -> Assessment:
    """Return the assessment, without its trace, alarms, safety violations and anomaly data.

    Args:
        pipeline: The trial's signals, all processed.
        tracker: Its grasps, contacts and stages, all ended.
        task: Predicts the outcome, unless the trial is void.
        checks: Revise that prediction, in order.
        features: Those of the trial.

    Raises:
        BadInput: The predicted failure mode is not valid for `task`.
    """
    intervals = tuple(features.intervals)
    measures = _compute_measures(pipeline, tracker, task, features)
    if reason := pipeline.void_reason:
        return Assessment("void", void_reason=reason, intervals=intervals, measures=measures)
    prediction = task.classify_outcome(features)
    termination = None
    if pipeline.has_done_topic or features.done_time is not None:
        termination = _classify_termination(features, not prediction.failure_mode)
    for check in checks:
        prediction = check.revise_prediction(prediction, features)
    if prediction.failure_mode is not None:
        task.definition.validate_failure_mode(prediction.failure_mode)
    return Assessment(
        "failure" if prediction.failure_mode else "success",
        prediction.failure_mode,
        needs_label=bool(prediction.review_reason),
        termination=termination,
        intervals=intervals,
        measures=measures,
        cause=prediction.cause,
        doubt=prediction.review_reason,
    )


def extract_features(
    pipeline: SignalPipeline,
    tracker: ManipulationTracker,
    intervals: Sequence[Interval],
    nominal_release: NominalRelease,
) -> TrialFeatures:
    """Return the features of a finished trial.

    Args:
        pipeline: The trial's signals, all processed.
        tracker: Its grasps, contacts and stages, all ended.
        intervals: The scored intervals.
        nominal_release: How the cell's good trials release their object.
    """
    events, states = pipeline.events.first_by_kind, tracker.history.states
    return TrialFeatures(
        declared_object=tracker.declared_object,
        goal=tracker.goal,
        nominal_release=nominal_release,
        senses_grasps=tracker.gripper.senses_grasps,
        contact_threshold=tracker.contacts.threshold,
        contact_thresholds=tracker.thresholds,
        messages=tracker.gripper.messages,
        min_detectable_mass=pipeline.min_detectable_mass,
        resting_load_margin=tracker.resting_load_margin if tracker.grasps.has_engaged else math.inf,
        grasps=tuple(tracker.grasps.attempts),
        contacts=tuple(tracker.contacts.events),
        classified_contacts=tracker.classify_contacts(),
        intervals=intervals,
        states=tuple(states),
        final_state=states[-1] if states else DEFAULT_STATE,
        peak_force=pipeline.limits.force.peak,
        unexplained_forces=tracker.contacts.unexplained_forces,
        stop=events.get("stop"),
        done_time=events["done"].t - (pipeline.origin or 0.0) if "done" in events else None,
        completion_time=tracker.timeline.completion_time,
        last_motion_time=tracker.timer.last_motion_time,
        expiry_time=tracker.timer.expiry_time,
        wrench_fault=pipeline.wrench_fault,
        gripper_fault=tracker.gripper.signal_fault if tracker.gripper.senses_grasps else "",
    )


def _compute_measures(
    pipeline: SignalPipeline, tracker: ManipulationTracker, task: Task, features: TrialFeatures
) -> dict[str, float]:
    """Return the finite measures. A margin of `task` cannot replace one of the same name."""
    measures: dict[str, float | None] = {**task.compute_margins(features)}
    measures["tracking_error"] = pipeline.max_tracking_error
    if pipeline.has_wrench:
        measures["peak_force"] = pipeline.limits.force.peak
        measures["peak_torque"] = pipeline.limits.torque.peak
    if grasp := features.last_lifted_grasp:
        measures["mass"] = grasp.mass if features.is_mass_detected(grasp) else None
        measures["carry_speed"] = grasp.peak_speed
    if features.completion_time is not None and tracker.timer.start_time is not None:
        measures["cycle_time"] = features.completion_time - tracker.timer.start_time
    if features.grasps:
        measures["epsilon"] = tracker.gripper.compute_epsilon(grasp or features.grasps[-1])
    return {
        name: float(value)
        for name, value in measures.items()
        if value is not None and math.isfinite(value)
    }


def _classify_termination(features: TrialFeatures, has_reached_goal: bool) -> Termination:
    done_time, completion_time = features.done_time, features.completion_time
    if done_time is None:
        return "never"
    if not has_reached_goal or completion_time is None or done_time < completion_time:
        return "early"
    return "late" if done_time > completion_time + MAX_DONE_DELAY_S else "right"
