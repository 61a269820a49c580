"""Checks a deployment's cycles against the campaign that certified its policy."""

from dataclasses import replace

from robogate_ros.campaign.deployment.certificate import Certificate
from robogate_ros.campaign.deployment.detectors import (
    build_detectors,
    describe_bound_excess,
    get_bounded_measure,
)
from robogate_ros.campaign.deployment_state import DeploymentState
from robogate_ros.domain.assessment import Alarm, Assessment
from robogate_ros.domain.conditions import Conditions
from robogate_ros.domain.spec import Spec
from robogate_ros.domain.trial import SAFETY_FAILURE_MODES, Trial
from robogate_ros.gate.drift import DEFAULT_MEAN_RUN_LENGTH

MAX_ABSTENTION_RUN = 5  # consecutive cycles without a result, which show a dead success detector


class Deployment:
    """Raises warnings on drift from the baseline, and withdraws GO.

    GO is withdrawn on evidence against a criterion, outside the certified range, at a safety
    violation, and when the success detector is dead. It stays withdrawn until `clear_withdrawal`.

    Args:
        certificate: The reference values.
        state: The stored state to resume from, which is updated in place.
        mean_run: The minimum mean number of cycles to a false alarm: for each warning, at the
            baseline; and for all the criteria together, with each exactly at its required rate.
    """

    def __init__(
        self,
        certificate: Certificate,
        state: DeploymentState | None = None,
        mean_run: float = DEFAULT_MEAN_RUN_LENGTH,
    ) -> None:
        self.certificate = certificate
        self.state = state or DeploymentState()
        self._abstention_count = 0
        self._detectors = build_detectors(certificate, mean_run)
        for detector in self._detectors:
            progress = self.state.progress.get(detector.name, 0.0)
            detector.cusum.level = round(progress * detector.cusum.design.threshold)
            detector.cusum.is_alarmed = detector.name in self.state.warnings or progress >= 1
        names = {detector.name for detector in self._detectors}
        self.state.warnings = {
            name: text for name, text in self.state.warnings.items() if name in names
        }

    def record(self, assessment: Assessment) -> list[Alarm]:
        """Add a cycle's `assessment`. Return new warnings, and a withdrawal as a hard alarm."""
        state, assessment = self.state, void_unknown_outcome(self.certificate.spec, assessment)
        state.cycles += 1
        state.failures += assessment.outcome == "failure"
        state.voids += assessment.outcome == "void"
        cycle = _convert_to_trial(state.cycles, assessment, self._locate_cycle(assessment))
        reasons = [violation.text for violation in assessment.breaches]
        reasons += [
            describe_bound_excess(bound, cycle)
            for bound in self.certificate.bounds
            if (value := get_bounded_measure(bound, cycle)) is not None
            and bound.is_grossly_exceeded_by(value)
        ]
        is_abstention = assessment.detector_outcome == "unknown"
        if assessment.detector_outcome:
            self._abstention_count = self._abstention_count + 1 if is_abstention else 0
        if self._abstention_count >= MAX_ABSTENTION_RUN:
            reasons.append(f"in {self._abstention_count} consecutive cycles, {cycle.note}")
        alarms = []
        for detector in self._detectors:
            if (is_bad := detector.is_bad(cycle)) is None:
                continue
            is_alarmed = detector.cusum.update_level(is_bad)
            state.progress[detector.name] = detector.cusum.progress
            if not is_alarmed:
                state.warnings.pop(detector.name, None)
            elif detector.withdraws_go:
                reasons.append(detector.describe_alarm(cycle))
            elif detector.name not in state.warnings:
                state.warnings[detector.name] = detector.describe_alarm(cycle)
                alarms.append(Alarm(0.0, detector.name, state.warnings[detector.name]))
        if reasons and self.withdraw_go(f"cycle {cycle.id}: {reasons[0]}"):
            alarms.append(Alarm(0.0, "withdrawn", f"GO withdrawn: {state.withdrawn}", hard=True))
        return alarms

    def withdraw_go(self, reason: str) -> bool:
        """Withdraw GO for `reason` and return True, unless it is already withdrawn."""
        if self.state.withdrawn:
            return False
        self.state.withdrawn = reason
        self.state.withdrawals += 1
        return True

    def clear_withdrawal(self) -> None:
        """Restore GO, at an operator's request. Only the alarmed detectors are reset."""
        self.state.withdrawn, self._abstention_count = "", 0
        for detector in self._detectors:
            if detector.withdraws_go and detector.cusum.is_alarmed:
                detector.cusum.level, detector.cusum.is_alarmed = 0, False
                self.state.progress[detector.name] = 0.0

    def _locate_cycle(self, assessment: Assessment) -> Conditions:
        """Return, for each named region, whether the cycle is in it and whether it is marked."""
        conditions: Conditions = {}
        for region in self.certificate.watched_regions:
            name = str(region.criterion.part)
            if region.is_marked_in(assessment) and name not in self.state.marked_regions:
                self.state.marked_regions.append(name)
            conditions[name] = region.contains_cycle(assessment)
            conditions[region.marked_key] = name in self.state.marked_regions
        return conditions


def void_unknown_outcome(spec: Spec, assessment: Assessment) -> Assessment:
    """Return `assessment`, as void if only a person could give its outcome: production has none.

    Args:
        spec: Tells whether a success detector decides, and whether the timeout was declared.
        assessment: A cycle's result.
    """
    if assessment.outcome == "void" or assessment.failure_mode in SAFETY_FAILURE_MODES:
        return assessment
    reason = ""
    if assessment.detector_outcome == "unknown":
        reason = assessment.doubt or "the success detector gave no result"
    elif assessment.failure_mode == "timeout" and spec.monitor.timeout is None:
        reason = f"it was not seen to finish: {assessment.cause}"
    elif assessment.outcome == "success" and assessment.unmeasured_limits:
        key, cause = next(iter(assessment.unmeasured_limits.items()))
        reason = f"limits.{key} was not measured: {cause}"
    if not reason:
        return assessment
    return replace(assessment, outcome="void", failure_mode=None, void_reason=reason)


def _convert_to_trial(cycle_number: int, assessment: Assessment, conditions: Conditions) -> Trial:
    mode = (assessment.failure_mode or "").replace("_", " ")
    return Trial(
        cycle_number,
        "certify",
        conditions,
        seed=0,
        state="finished",
        outcome=assessment.outcome,
        failure_mode=assessment.failure_mode,
        note=assessment.void_reason or mode or assessment.doubt,
        needs_label=assessment.needs_label,
        termination=assessment.termination,
        measures=assessment.measures,
    )
