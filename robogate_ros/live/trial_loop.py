"""Takes the trials of an experiment, one at a time, from the proposal to the stored outcome."""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from robogate_ros.campaign.blind_errors import translate_trial_id
from robogate_ros.campaign.experiment import Experiment
from robogate_ros.domain.assessment import Assessment
from robogate_ros.domain.errors import BadInput, Paused, Refused
from robogate_ros.live.blinding import get_nominal_models, get_public_verdict, redact_directories
from robogate_ros.live.monitor import NullMonitor, TrialMonitor
from robogate_ros.live.trial_loop_view import PreparationPhase, TrialLoopView
from robogate_ros.live.trial_recorder import TrialRecorder
from robogate_ros.monitoring.client import MonitorRestarted
from robogate_ros.monitoring.events import (
    LimitViolated,
    StoredTrial,
    TrialContext,
    TrialEnded,
    TrialStarted,
)

RESTART_REASON = "the monitor died, and was restarted"
REST_TIMEOUT_S = 1.0  # The longest that a request waits for the arm to stop, before it is held.


class TrialLoop(TrialLoopView):
    """The part of `TrialStateMachine` that proposes, starts and ends trials, without labels.

    Args:
        experiment: Proposes and stores the trials.
        monitor: Scores the cell's signals. With None, outcomes come from labels alone.
        auto_segment: Whether the cell's own cycles start and finish the trials.
    """

    def __init__(
        self,
        experiment: Experiment,
        monitor: TrialMonitor | None = None,
        auto_segment: bool = False,
    ) -> None:
        super().__init__(experiment)
        self.monitor: TrialMonitor = monitor or NullMonitor()
        self.auto_segment = auto_segment
        self.recorder = TrialRecorder(experiment)  # The driver replaces it with one that saves.
        self.awaits_acceptance = False  # A safety cap pauses until a request or a record changes.
        self._has_monitor, self._has_hooks = monitor is not None, False
        self._held_request: Callable[[], str] | None = None  # It waits for the arm to stop.
        self._unstored_violations: deque[LimitViolated] = deque()
        self._has_monitor_restarted = False

    @property
    def is_automatic(self) -> bool:
        """Whether the cell's cycles or a hook start and finish the trials."""
        return self.auto_segment or self._has_policy_hook

    def attach_hooks(self, has_policy_hook: bool) -> None:
        """Let no proposed trial start before `set_preparation(None)`.

        Args:
            has_policy_hook: Whether the caller also starts and finishes each trial. The end of a
                cycle then ends only the scoring, since the hook's exit code is still to come.
        """
        self._has_hooks, self._has_policy_hook = True, has_policy_hook

    def set_preparation(self, phase: PreparationPhase | None) -> None:
        """Set the `phase` of the hooks that prepare the proposed trial. With None it may start."""
        if phase != self._preparation:
            self._preparation = phase
            self._arm_segmenter()

    def set_hold_reason(self, reason: str) -> None:
        """Let no trial start, because of `reason`. An empty one ends the hold."""
        if reason != self.hold_reason:
            self.hold_reason = reason
            self._arm_segmenter()
            self._receive_events()  # A cycle that has just started still counts.

    def propose_next_trial(self, accept: bool = False) -> None:
        """Propose a trial unless one is current. May refit the risk model.

        Args:
            accept: Propose the trial even if its predicted hazard exceeds the safety cap.
        """
        self._update_review_ids()
        is_due = not self.hold_reason and (accept or not self.awaits_acceptance)
        try:
            if self._current_id and not self.is_trial_started and self.experiment.finished:
                with suppress(Refused):  # A label has decided it, but its cycle has just started.
                    self._decline_trial()
            elif is_due and self.phase == "paused":
                self._store_proposal(accept)
        except Paused as pause:
            self._current_id = pause.trial.id if pause.trial else None
            self.awaits_acceptance, self.notice = True, str(pause)
        except OSError as error:
            self.notice = f"the next trial cannot be stored: {error}"

    def start_trial(self) -> str:
        """Start the proposed trial, if the cell is ready."""
        if self.phase != "proposed" or self._context is None:
            raise Refused(f"no trial can start: {self._describe_phase()}")
        self.monitor.start_trial(self._context)
        self._store_start(self._context.trial_id)
        return f"trial {self._context.trial_id} started"

    def stop_scoring(self, use_detector: bool = False) -> None:
        """End the scoring of a running trial. Its assessment is stored with its outcome.

        Args:
            use_detector: Whether to wait for the success detector. A label needs no such wait.
        """
        self._held_request = None
        if self._has_monitor and self._is_scoring:
            self._retain_assessment(self.monitor.finish_trial(use_detector))
            self._receive_events()
            if self._unstored_assessment is None:
                self._unstored_assessment = Assessment("void", void_reason=RESTART_REASON)

    def finish_trial(self) -> str:
        """Store the detector's or the scorer's outcome. An undecided trial is labelled later."""
        trial_id = self._require_trial_to_label()
        if trial_id == self._current_id:
            self._require_rest(self.finish_trial)
            self.stop_scoring(use_detector=True)
            with self._end_trial(trial_id) as assessment:
                self.experiment.record(trial_id, assessment=assessment)
        return self._describe_outcome(trial_id)

    def process_monitor_events(self) -> bool:
        """Apply the monitor's events, and return whether there were any or the cell state changed.

        What cannot be stored is kept for the next call, and `notice` gives the error.
        """
        previous_state = self.monitor.cell_state
        has_changed = self._receive_events() or self.monitor.cell_state != previous_state
        if self._has_monitor_restarted:
            self._has_monitor_restarted = False
            self.monitor.latch_stop(RESTART_REASON)
            if verdict := get_public_verdict(self.experiment):
                self.monitor.set_verdict(verdict, self.phase == "finished")
            self._arm_segmenter()
            if self._is_started_by_cycle and self._is_scoring:
                self._unstored_assessment = Assessment("void", void_reason=RESTART_REASON)
        with suppress(OSError):
            self._store_violations()
            if self._held_request and self.monitor.wait_for_rest(0.0):
                has_changed = True
                self._repeat_held_request(self._held_request)
            elif self._is_started_by_cycle and self._unstored_assessment:
                self.finish_trial()
        return has_changed

    @property
    def _is_scoring(self) -> bool:
        return self.is_trial_started and not self.has_scoring_ended

    @property
    def _is_started_by_cycle(self) -> bool:
        return self.auto_segment and not self._has_policy_hook

    def _require_rest(self, request: Callable[[], str]) -> None:
        """Hold `request`, which may store a success, and raise `Refused` if the arm is moving."""
        if self._is_scoring and not self.monitor.wait_for_rest(REST_TIMEOUT_S):
            self._held_request = request
            self.notice = (
                f"the arm is still moving, so the outcome of trial {self._current_id} is held: "
                "the trial stays monitored, and is stored when the arm stops"
            )
            raise Refused(self.notice)

    def _repeat_held_request(self, request: Callable[[], str]) -> None:
        self._held_request = None
        try:
            request()
        except BadInput as error:  # Its caller has had its response.
            self.notice = str(error)

    def _receive_events(self) -> bool:
        events = self.monitor.poll_events()
        for event in events:
            if isinstance(event, MonitorRestarted):
                self._has_monitor_restarted = True
            elif isinstance(event, LimitViolated):
                self._unstored_violations.append(event)
            elif isinstance(event, TrialStarted) and event.trial_id == self._current_id:
                with suppress(OSError):
                    self._store_start(event.trial_id)
            elif isinstance(event, TrialEnded):
                self._retain_assessment(event)
        return bool(events)

    def _retain_assessment(self, event: TrialEnded | None) -> None:
        if event is not None and event.trial_id == self._current_id and self._is_scoring:
            self._unstored_assessment = event.assessment
            self.recorder.add_trial(event)

    def _store_proposal(self, accept: bool) -> None:
        nominal_models = get_nominal_models(self.experiment)
        trial = self.get_trial(self.experiment.propose(accept=accept).id)
        campaign, local_id = self.experiment.reveal(trial.id)
        self._current_id, self.notice = trial.id, ""
        stored_trial = StoredTrial(campaign.directory, local_id) if campaign.directory else None
        self._context = TrialContext(
            trial.id, trial.actual_conditions, nominal_models[campaign], stored_trial=stored_trial
        )
        self._preparation = "preparing" if self._has_hooks else None
        self.offer_count += 1
        self._arm_segmenter()

    def _store_start(self, trial_id: int) -> None:
        if self.is_trial_started:
            return
        try:
            with self._guard_write(trial_id):
                self.experiment.start(trial_id)
        except (OSError, Refused):
            self.monitor.finish_trial(False)
            self._arm_segmenter()
            raise

    def _store_violations(self) -> None:
        while self._unstored_violations:
            event = self._unstored_violations[0]
            campaign, local_id = self.experiment.reveal(event.trial_id)
            with self._guard_write(event.trial_id):
                campaign.record_violation(local_id, event.violation)
            self._unstored_violations.popleft()

    @contextmanager
    def _end_trial(self, trial_id: int) -> Iterator[Assessment | None]:
        """Stop scoring, and yield the assessment to store, which is None without a monitor."""
        self.stop_scoring()
        self._store_violations()
        try:
            with self._guard_write(trial_id):
                yield self._unstored_assessment
        finally:
            # A trial whose policy has changed is stored as void, and then the block raises.
            if not self.get_trial(trial_id).is_pending:
                self._last_id = trial_id
                self._release_current_trial()
                self._update_review_ids()

    @contextmanager
    def _guard_write(self, trial_id: int) -> Iterator[None]:
        """Latch a stop if the block cannot write: the lost record might have revoked a GO.

        A refusal names `trial_id`, since the id in its campaign would help to identify the policy.
        """
        try:
            with translate_trial_id(self.experiment.reveal(trial_id)[1], trial_id):
                yield
        except OSError as error:
            self.notice = f"the store cannot be written: {error}. Free some space, then repeat"
            self.monitor.latch_stop(redact_directories(self.experiment, self.notice))
            raise OSError(self.notice) from error
        self.awaits_acceptance, self.notice = False, self.notice if self._held_request else ""

    def _decline_trial(self, skip_reason: str | None = None) -> None:
        """Skip the current trial, which has not started, or without a reason call it off."""
        trial_id = self._require_trial()
        if self._is_started_by_cycle:  # Its cycle may be starting at this moment.
            self.monitor.set_next_trial(None)
            self._receive_events()
            if self.is_trial_started:
                raise Refused(f"trial {trial_id} has just started")
        campaign, local_id = self.experiment.reveal(trial_id)
        try:
            with self._guard_write(trial_id):
                if skip_reason is None:
                    campaign.call_off(local_id)
                else:
                    campaign.skip(local_id, skip_reason)
                    self._last_id = trial_id
            self._release_current_trial()
        finally:
            self._arm_segmenter()

    def _release_current_trial(self) -> None:
        self._current_id = self._context = self._unstored_assessment = self._held_request = None
        self._arm_segmenter()

    def _arm_segmenter(self) -> None:
        """Tell the monitor which trial the cell's next cycle is, if any."""
        if self._is_started_by_cycle:
            self.monitor.set_next_trial(self._context if self.phase == "proposed" else None)
