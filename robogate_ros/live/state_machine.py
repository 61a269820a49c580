"""The requests with which a person, a sequencer or a hook drives the trial loop."""

from collections import deque
from dataclasses import replace
from functools import cached_property, partial

from robogate_ros.campaign.achieved import validate_achieved
from robogate_ros.domain.errors import Refused
from robogate_ros.domain.trial import SIMULATOR_SOURCE, Trial
from robogate_ros.live.dismissal import list_undismissed_violations
from robogate_ros.live.late_labels import store_late_label, store_late_setup
from robogate_ros.live.results import (
    ConfirmationRequired,
    ResultMessage,
    format_outcome,
)
from robogate_ros.live.trial_loop import TrialLoop

MAX_RECENT_LABELS = 100


class TrialStateMachine(TrialLoop):
    """The trial loop at a cell. All trial ids are the experiment's, so none identifies a policy.

    A request returns a message for its caller, or raises `BadInput` or `OSError` and changes no
    record.
    """

    def label_trial(self, success: bool) -> str:
        """Give the outcome `success` to the started trial, or to one that awaits its label."""
        outcome = "success" if success else "failure"
        return self.submit_result(ResultMessage(self._require_trial_to_label(), outcome))

    def void_trial(self) -> str:
        """Void the current trial, or offer it again if it has not started."""
        reason = "voided by the operator"
        return self.submit_result(ResultMessage(self._require_trial(), "void", reason=reason))

    def skip_trial(self) -> str:
        """Skip the current trial, which must not have started."""
        reason = "skipped by the operator"
        return self.submit_result(ResultMessage(self._require_trial(), "skip", reason=reason))

    def accept_trial(self) -> str:
        """Accept a trial that exceeds the safety cap, or end exploration if no safe one is left."""
        if self.phase != "paused" or not self.awaits_acceptance or self.hold_reason:
            raise Refused(f"nothing waits to be accepted: {self._describe_phase()}")
        if self._current_id is None:
            for campaign in self.experiment.campaigns:
                campaign.end_exploration()
            self.awaits_acceptance = False
            return "exploring ends here, and certifying begins"
        self.propose_next_trial(accept=True)
        if self.phase == "paused":
            raise Refused(self.notice)
        return f"trial {self._current_id} accepted"

    def clear_latch(self) -> str:
        """Clear a latched stop, unless its cause persists."""
        reason = self.monitor.cell_state.latch_reason
        self.monitor.clear_latch()
        message = f"cleared: {reason}" if reason else "no stop was latched"
        if violations := list_undismissed_violations(self.experiment):
            message += f"; violation {violations[0].id} blocks GO until it is dismissed"
        return message

    def submit_result(self, result: ResultMessage) -> str:
        """Apply `result` to the current trial, or to one that has ended."""
        trial = self.get_trial(result.trial_id)
        if result.outcome == "unskip":
            return self._unskip_trial(trial, result.reason)
        if result.outcome == "setup":
            return self._store_setup(trial, result)
        if trial.is_pending and trial.id != self._current_id:
            raise Refused(f"trial {trial.id} is not the current one: {self._describe_phase()}")
        if trial.state == "proposed":
            return self._answer_unstarted_trial(result)
        self._check_confirmation(trial, result)
        if trial.is_pending:
            self._label_started_trial(trial, result)
        else:
            self._label_ended_trial(trial, result)
        return self._describe_outcome(trial.id)

    def dismiss_collision(self, trial_id: int, reason: str) -> str:
        """Store the `reason` for which what the scorer inferred in `trial_id` was no collision."""
        campaign, local_id = self.experiment.reveal(trial_id)
        if not campaign.trial(local_id).has_suspected_violation:
            raise Refused(f"trial {trial_id} has no inferred collision to dismiss")
        with self._guard_write(trial_id):
            campaign.dismiss_collision(local_id, reason)
        return f"the collision of trial {trial_id} is dismissed"

    @cached_property
    def _recent_labels(self) -> deque[ResultMessage]:
        """First labels, whose delayed duplicates must not undo a correction."""
        return deque(maxlen=MAX_RECENT_LABELS)

    def _check_confirmation(self, trial: Trial, result: ResultMessage) -> None:
        if not result.is_tentative or result.success is None:
            return
        label = format_outcome(result.outcome, result.failure_mode or "")
        if self.experiment.would_label_decide(trial.id, result.success, result.failure_mode):
            is_blind = len(self.experiment.campaigns) > 1
            effect = "may end the experiment" if is_blind else "ends the campaign"
            raise ConfirmationRequired(f"Labelling trial {trial.id} a {label} {effect}.")
        # A label can restart the cell, and the next key must not label the trial that it starts.
        if trial.is_pending and self.is_automatic and self.review_ids:
            raise ConfirmationRequired(f"Trial {trial.id} is running. This labels it a {label}.")

    def _answer_unstarted_trial(self, result: ResultMessage) -> str:
        if result.success is not None:
            raise Refused(f"trial {result.trial_id} is not running: call start_trial first")
        if result.outcome == "void":
            self._decline_trial()
            return f"trial {result.trial_id} had not started, and is offered again"
        self._decline_trial(result.reason)
        return f"trial {result.trial_id} skipped"

    def _label_started_trial(self, trial: Trial, result: ResultMessage) -> None:
        if result.outcome == "skip":
            raise Refused(f"trial {trial.id} has started, so label it or void it")
        achieved = validate_achieved(self.spec, result.achieved)  # Before the scoring is stopped.
        # The simulator labels a trial when its policy has ended, and may then pause in motion.
        if result.success and (self.spec.evidence, result.source) != ("sim", SIMULATOR_SOURCE):
            self._require_rest(partial(self.submit_result, result))
        with self._end_trial(trial.id) as assessment:
            if result.success is None:
                self.experiment.void(trial.id, result.reason, assessment, achieved=achieved)
            else:
                self.experiment.record(
                    trial.id,
                    result.success,
                    result.failure_mode,
                    assessment=assessment,
                    achieved=achieved,
                    termination=result.termination,
                    source=result.source,
                    note=result.reason,
                )
        self._recent_labels.append(result)

    def _label_ended_trial(self, trial: Trial, result: ResultMessage) -> None:
        is_stored = trial.outcome is not None and result.is_stored_in(trial)
        if result.outcome == "skip" and not is_stored:
            raise Refused(f"trial {trial.id} has been run, so it cannot be skipped")
        if result in self._recent_labels and not is_stored:
            raise Refused(f"this repeats a label that trial {trial.id} no longer has")
        with self._guard_write(trial.id):
            store_late_label(*self.experiment.reveal(trial.id), result)
        if trial.awaits_label:  # An undo then applies to this label.
            self._recent_labels.append(result)
            self._last_id = trial.id
        self._update_review_ids()

    def _store_setup(self, trial: Trial, result: ResultMessage) -> str:
        campaign, local_id = self.experiment.reveal(trial.id)
        with self._guard_write(trial.id):
            if trial.is_pending:
                campaign.note_achieved(local_id, result.achieved)
            else:
                store_late_setup(campaign, local_id, result)
        if self._context and trial.id == self._current_id:
            conditions = campaign.trial(local_id).actual_conditions
            self._context = replace(self._context, conditions=conditions)
            self._arm_segmenter()
        return f"the set-up of trial {trial.id} is stored"

    def _unskip_trial(self, trial: Trial, reason: str) -> str:
        if not trial.is_pending:
            campaign, local_id = self.experiment.reveal(trial.id)
            with self._guard_write(trial.id):
                campaign.unskip(local_id, reason)
            if self._last_id == trial.id:  # The trial before it can be undone next.
                self._last_id = self.find_last_ended_id()
            if (current := self.current_trial) is not None and current.state == "proposed":
                self._decline_trial()
        return f"trial {trial.id} is offered again"
