"""The current state of every trial, with running counts."""

from collections import Counter, defaultdict
from dataclasses import replace
from typing import Any

from robogate_ros.campaign import limit_evidence
from robogate_ros.campaign.scorer_agreement import ScorerAgreement, has_scorer_prediction
from robogate_ros.campaign.store import StoreRecord
from robogate_ros.domain.errors import BadInput
from robogate_ros.domain.spec import Spec
from robogate_ros.domain.trial import (
    DETECTOR_SOURCE,
    SAFETY_FAILURE_MODES,
    SCORER_SOURCE,
    SafetyViolation,
    Trial,
)
from robogate_ros.domain.verdict import TrialCounts


class TrialIndex:
    """Trials by id. The counts are incremental, so a verdict takes constant time.

    Args:
        spec: Gives the operating range, the limits and the required success rate.

    Attributes:
        trials: All trials in proposal order. A trial's id is its index plus 1. While the scorer is
            unreliable, those that it decided await a label.
        provisional_trials: The same, with the likely outcome of each that awaits its label. They
            choose further trials and end the campaign, and never enter its verdict.
        scorer_unreliability: A sentence on why the scorer may not decide, or "". It is always ""
            with a success detector, which decides in its place.
        review_ids: The ids of the trials that await a label or have a suspected violation.
        unlabelled_certify_ids: The ids of the certify trials that await a label.
        pending: The proposed and started trials, by id.
        certify_ids: The ids of the certify trials, in proposal order.
        certify_ids_by_part: The same by the part that they were drawn from. None is the whole
            operating range.
        explore_counts_by_role: The number of proposed explore trials of each role.
        violating_trials: The trials with a safety violation inside the operating range, by id.
        suspected_trials: Those with a violation there that only the scorer reports, by id.
        inferred_collision_ids: Those of them with a collision that the scorer is confident of.
        unverified_ids: The ids of the certify successes that lack evidence, as an ordered set.
        unmeasured_ids: Those of them in which a declared limit was not measured.
        missing_input_counts: By criterion name, the certify successes without its input.
        uses_start: Whether the latest trial to finish had been started, or None before the first.
        has_any_violation: Whether any trial has had a violation, under any conditions.
        finish_sequence_numbers: By trial id, the records that may have an assessment attached.
        revision: The sequence number of the latest record of a trial.
        outcome_revision: Increases with every record of an ended trial.
        certify_revision: Increases when a certify trial changes after it has ended.
    """

    def __init__(self, spec: Spec) -> None:
        self._space, self._limits = spec.space, spec.limits if spec.limits.is_declared else None
        self.trials: list[Trial] = []
        self.provisional_trials: list[Trial] = []
        self.scorer_unreliability = ""
        self.review_ids: set[int] = set()
        self.unlabelled_certify_ids: set[int] = set()
        self.inferred_collision_ids: set[int] = set()
        self._task = spec.task_section
        self._has_detector = spec.success_detector is not None
        self._agreement = ScorerAgreement(spec.gate.success_rate)
        # As stored: the trials that read otherwise while the scorer is unreliable.
        self._trials_without_label: dict[int, Trial] = {}
        self.pending: dict[int, Trial] = {}
        self.certify_ids: list[int] = []
        self.certify_ids_by_part: defaultdict[str | None, list[int]] = defaultdict(list)
        self.explore_counts_by_role: Counter[str] = Counter()
        self.violating_trials: dict[int, Trial] = {}
        self.suspected_trials: dict[int, Trial] = {}
        self.unverified_ids: dict[int, None] = {}
        self.unmeasured_ids: set[int] = set()
        self.missing_input_counts: Counter[str] = Counter()
        self.uses_start: bool | None = None
        self._revealed_ids: set[int] = set()
        self._operating_ids: set[int] = set()  # of trials that had a violation inside the range
        self.has_any_violation = False
        self.finish_sequence_numbers: dict[int, list[int]] = {}
        self.revision = self.outcome_revision = 0
        self.certify_revision = 0
        self._counts: Counter[str] = Counter()  # by field of `TrialCounts`

    def __getitem__(self, trial_id: int) -> Trial:
        if not hasattr(trial_id, "__index__") or not 1 <= trial_id <= len(self.trials):
            raise BadInput(f"there is no trial {trial_id!r}; {len(self.trials)} were proposed")
        return self.trials[trial_id - 1]

    @property
    def counts(self) -> TrialCounts:
        return TrialCounts(pending=len(self.pending), **self._counts)

    def list_interrupted_trials(self) -> list[Trial]:
        """Return the pending trials whose policy may have run, in proposal order."""
        return [
            trial
            for trial_id, trial in sorted(self.pending.items())
            if trial.state == "started" or trial_id in self._revealed_ids
        ]

    def apply_record(self, sequence_number: int, record: StoreRecord) -> None:
        """Apply one record of a trial.

        Args:
            sequence_number: The record's position in the log.
            record: A trial's proposal, or the fields of it that change.
        """
        assert record.trial_id
        self.revision = sequence_number
        if record.kind == "proposed":
            self._add_trial(Trial(id=record.trial_id, **record.data))
            return
        previous = self[record.trial_id]
        stored = self._trials_without_label.pop(previous.id, previous)
        trial = replace(stored, **deserialize_violations(record.data))
        if record.kind == "revealed":
            self._revealed_ids.add(trial.id)
        elif record.kind not in ("breached", "set_up", "numbered"):
            self._revealed_ids.discard(trial.id)
        if record.kind == "finished" and previous.is_pending:
            self.uses_start = previous.state == "started"
        if record.kind == "finished":
            self.finish_sequence_numbers.setdefault(trial.id, []).append(sequence_number)
        if record.kind == "corrected":
            self._counts["relabelled"] += 1
        self._replace_trial(trial)
        was_reliable = not self.scorer_unreliability
        if not self._has_detector:
            self.scorer_unreliability = self._agreement.describe_unreliability()
        if was_reliable != (not self.scorer_unreliability):
            for stored in list(self._trials_without_label.values()):
                self._replace_trial(stored)

    def _replace_trial(self, stored: Trial) -> None:
        """Replace the trial of the same id by `stored`, with what its fields imply."""
        previous, trial = self[stored.id], stored
        is_from_scorer = stored.source == SCORER_SOURCE and stored.outcome not in (None, "void")
        if stored.awaits_label or is_from_scorer:
            self._trials_without_label[stored.id] = stored
            if self.scorer_unreliability and stored.failure_mode not in SAFETY_FAILURE_MODES:
                trial = replace(stored, outcome=None, failure_mode=None, source="")
        trial = self.trials[trial.id - 1] = self._check_evidence(trial)
        self.provisional_trials[trial.id - 1] = self._apply_provisional_outcome(trial)
        self.unlabelled_certify_ids.discard(trial.id)
        self.review_ids.discard(trial.id)
        if trial.needs_review:
            self.review_ids.add(trial.id)
            if trial.awaits_label and trial.purpose == "certify":
                self.unlabelled_certify_ids.add(trial.id)
        if not previous.is_pending:
            self._update_counts(previous, -1)
            self.certify_revision += trial.purpose == "certify"
        if trial.is_pending:
            self.pending[trial.id] = trial
        else:
            self.pending.pop(trial.id, None)
            self._update_counts(trial, +1)
            self.outcome_revision += 1
        self._update_violations(trial)

    def _add_trial(self, trial: Trial) -> None:
        self.trials.append(trial)
        self.provisional_trials.append(trial)
        self.pending[trial.id] = trial
        if trial.purpose == "certify":
            self.certify_ids.append(trial.id)
            self.certify_ids_by_part[trial.part].append(trial.id)
        else:
            self.explore_counts_by_role[trial.role] += 1

    def _apply_provisional_outcome(self, trial: Trial) -> Trial:
        """Return `trial` with the detector's or the scorer's outcome, if it awaits a label.

        With no usable prediction, a certify trial is taken for a success. That stops the cell at
        the earliest trial at which labels could give GO.
        """
        if not trial.awaits_label:
            return trial
        has_prediction = trial.monitor_outcome in ("success", "failure")
        if trial.detector_outcome == "success":
            trial = replace(trial, outcome="success", source=DETECTOR_SOURCE)
        elif trial.detector_outcome == "failure" or trial.has_suspected_violation:
            trial = replace(trial, outcome="failure")
        elif has_prediction and not self.scorer_unreliability:
            mode = trial.monitor_failure_mode
            mode = None if mode in SAFETY_FAILURE_MODES else mode
            trial = replace(trial, outcome=trial.monitor_outcome, failure_mode=mode)
        elif trial.purpose == "certify":
            trial = replace(trial, outcome="success")
        return replace(trial, missing_evidence=self._describe_missing_evidence(trial))

    def _describe_missing_evidence(self, trial: Trial) -> str:
        if trial.outcome != "success" or trial.purpose != "certify":
            return ""
        if trial.has_moved is False:
            return "the arm did not move"
        if self._limits and (keys := limit_evidence.find_unmeasured_limits(self._limits, trial)):
            return limit_evidence.describe_unmeasured_limits(self._limits, trial, keys)
        return ""

    def _check_evidence(self, trial: Trial) -> Trial:
        """Return `trial` with what its fields imply, whichever version or route stored them."""
        limits = self._limits
        if limits:
            violations = limit_evidence.add_limit_violation(limits, trial.measures, trial.breaches)
            trial = trial if violations is trial.breaches else replace(trial, breaches=violations)
        self.unmeasured_ids.discard(trial.id)
        if reason := self._describe_missing_evidence(trial):
            if limits and limit_evidence.find_unmeasured_limits(limits, trial):
                self.unmeasured_ids.add(trial.id)
            self.unverified_ids[trial.id] = None
        else:
            self.unverified_ids.pop(trial.id, None)
        if reason == trial.missing_evidence:
            return trial
        return replace(trial, missing_evidence=reason)

    def _update_counts(self, trial: Trial, increment: int) -> None:
        self._counts[trial.purpose] += increment
        has_prediction = has_scorer_prediction(self._task, trial)
        if has_prediction:
            self._agreement.count_trial(trial, increment)
        if trial.outcome == "success" and trial.purpose == "certify":
            if trial.measures.get("cycle_time", -1) < 0:
                self.missing_input_counts["cycle_time"] += increment
            if trial.termination is None:
                self.missing_input_counts["termination_rate"] += increment
        if trial.success is None:
            category = "awaiting_label" if trial.awaits_label else "void"
            self._counts["skipped" if trial.state == "skipped" else category] += increment
        elif has_prediction and trial.monitor_outcome != trial.outcome:
            self._counts["disagreements"] += increment

    def _update_violations(self, trial: Trial) -> None:
        is_confirmed = trial.has_safety_violation
        self.has_any_violation |= is_confirmed or trial.has_inferred_collision
        self.inferred_collision_ids.discard(trial.id)
        self.violating_trials.pop(trial.id, None)
        self.suspected_trials.pop(trial.id, None)
        if not is_confirmed and not trial.has_suspected_violation:
            return
        if trial.id in self._operating_ids or self.is_in_operating_range(trial):
            self._operating_ids.add(trial.id)  # No later achieved value cancels the violation.
            (self.violating_trials if is_confirmed else self.suspected_trials)[trial.id] = trial
            if not is_confirmed and trial.has_inferred_collision:
                self.inferred_collision_ids.add(trial.id)

    def is_in_operating_range(self, trial: Trial) -> bool:
        """Return whether the proposed or the achieved conditions of `trial` are inside."""
        if trial.purpose == "certify":  # It was drawn from the operating distribution.
            return True
        matrix = self._space.to_matrix([trial.actual_conditions, trial.conditions])
        return bool(self._space.is_in_operating_range(matrix).any())


def deserialize_violations(fields: dict[str, Any]) -> dict[str, Any]:
    """Return a trial's stored `fields`, with `breaches` converted to `SafetyViolation` objects."""
    if "breaches" not in fields:
        return fields
    return fields | {"breaches": tuple(SafetyViolation(**data) for data in fields["breaches"])}
