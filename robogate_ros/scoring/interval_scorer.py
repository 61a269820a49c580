"""Scores each interval, and finds the score that came nearest its limit."""

import math
from collections import deque
from dataclasses import replace

from robogate_ros.domain.assessment import Alarm, Interval
from robogate_ros.domain.spec import Spec
from robogate_ros.domain.units import format_millimetres
from robogate_ros.scoring.anomaly.detector import AnomalyDetector
from robogate_ros.scoring.anomaly.paths import PATH_INTERVAL_KINDS, extract_path
from robogate_ros.scoring.signals.tool_state import ToolState
from robogate_ros.scoring.tasks.release import MAX_RELEASE_SPEED
from robogate_ros.scoring.tracking.timeline import CONTACT_INTERVAL, MAX_INTERVALS
from robogate_ros.scoring.tracking.tracker import MAX_SCORED_DURATION_S, ManipulationTracker


class IntervalScorer:
    """Any interval gets force, tracking and anomaly scores. Built-in kinds get further ones.

    Args:
        spec: Its force limit and collision force are limits of scores.
        tracker: The source of the intervals, the tool states and the gripper's scores.
        anomaly_detector: The source of the anomaly scores.
        own_stages: The stages of a task that is no transfer, or None for a transfer.
    """

    def __init__(
        self,
        spec: Spec,
        tracker: ManipulationTracker,
        anomaly_detector: AnomalyDetector,
        own_stages: tuple[str, ...] | None,
    ) -> None:
        self._is_transfer = own_stages is None
        self._path_kinds = PATH_INTERVAL_KINDS if own_stages is None else own_stages
        self._tracker, self._anomaly_detector = tracker, anomaly_detector
        self._floors = {"load_margin": 1.0, **tracker.gripper.score_floors}
        self._limits: dict[str, float | None] = {
            "force": spec.limits.force,
            "sideways_force": spec.monitor.collision_force,
            "speed": MAX_RELEASE_SPEED,
            **self._floors,
        }
        self._scored_intervals: deque[Interval] = deque(maxlen=MAX_INTERVALS)

    @property
    def intervals(self) -> tuple[Interval, ...]:
        """The latest scored intervals that were not retracted, ordered by their start."""
        return tuple(self._tracker.timeline.select_valid(self._scored_intervals))

    def score_ended_intervals(self) -> list[Alarm]:
        """Consume the timeline's ended intervals, and return their `ci_mse` alarms."""
        ended_intervals, alarms = self._tracker.timeline.ended_intervals, []
        while ended_intervals:
            interval = ended_intervals.popleft()
            scores, limits = self._compute_scores(interval)
            if scores.get("ci_mse", 0.0) > (limits.get("ci_mse") or math.inf):
                distance = format_millimetres(math.sqrt(3 * scores["ci_mse"]))
                text = f"the {interval.kind} path is {distance} from any good episode's"
                alarms.append(Alarm(interval.end, "ci_mse", text))
            margins = {
                name: self._compute_margin(name, score, limit)
                for name, score in scores.items()
                if (limit := limits.get(name))
            }
            name = min(margins, key=margins.__getitem__, default="")
            limit, margin = limits.get(name), margins.get(name)
            self._scored_intervals.append(
                replace(interval, scores=scores, signal=name, limit=limit, margin=margin)
            )
        return alarms

    def _compute_margin(self, name: str, score: float, limit: float) -> float:
        return 1 - (limit / max(score, limit / 100) if name in self._floors else score / limit)

    def _compute_scores(
        self, interval: Interval
    ) -> tuple[dict[str, float], dict[str, float | None]]:
        """Return the scores of `interval`, and their limits."""
        start, end = max(interval.start, interval.end - MAX_SCORED_DURATION_S), interval.end
        recent_states = self._tracker.history.iter_states_since(start)
        states = [state for state in recent_states if state.t <= end][::-1]
        if not states:
            return {}, {}
        scores, limits = self._measure_states(interval.kind, states), self._limits.copy()
        if worst_residual := self._find_worst_residual(start, end):
            scores["surprise"], limit = worst_residual
            limits["surprise"] = limit if limit < math.inf else None
        if interval.kind in self._path_kinds and interval.event is not None:
            path = extract_path(states, interval.event)
            error, limits["ci_mse"] = self._anomaly_detector.score_path(interval.kind, path)
            if error is not None:
                scores["ci_mse"] = error
        return scores, limits

    def _measure_states(self, kind: str, states: list[ToolState]) -> dict[str, float]:
        scores = {}
        if force_states := [state for state in states if math.isfinite(state.fx)]:
            scores["force"] = max([math.hypot(s.fx, s.fy, s.fz) for s in force_states])
        if squares := [s.tracking_error**2 for s in states if math.isfinite(s.tracking_error)]:
            scores["tracking_error"] = math.sqrt(sum(squares) / len(squares))
        if kind == CONTACT_INTERVAL:
            if force_states:
                scores["sideways_force"] = max(math.hypot(s.fx, s.fy) for s in force_states)
        elif not self._is_transfer:
            if margins := self._list_held_margins(states):
                scores["load_margin"] = min(margins)
        elif kind in ("grasp", "lift", "carry"):
            holding_states = states[-1:] if kind == "grasp" else states
            if margins := [s.load_margin for s in holding_states if math.isfinite(s.load_margin)]:
                scores["load_margin"] = min(margins)
            scores.update(self._tracker.gripper.compute_scores(states[-1]))
        elif kind == "release":
            scores["speed"] = states[-1].speed
        return scores

    def _list_held_margins(self, states: list[ToolState]) -> list[float]:
        """Return the known load margins of those `states` in which an object was carried."""
        margins = []
        for grasp in self._tracker.grasps.attempts:
            if grasp.lift_state:
                start, end = grasp.lift_state.t, (grasp.end_state or states[-1]).t
                margins += [state.load_margin for state in states if start <= state.t < end]
        return list(filter(math.isfinite, margins))

    def _find_worst_residual(self, start: float, end: float) -> tuple[float, float] | None:
        """Return the force residual nearest its limit (the largest if none has one), and that."""
        candidates = []
        for t, residual, limit in reversed(self._anomaly_detector.force_residuals):
            if t < start:
                break
            if t <= end:
                candidates.append((residual / limit, residual, limit))
        return max(candidates)[1:] if candidates else None
