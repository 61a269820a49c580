"""The part of the trial loop that stores nothing: its current trial, its phase and their texts."""

from dataclasses import replace
from typing import Literal

from robogate_ros.campaign.experiment import Experiment
from robogate_ros.domain.assessment import Assessment
from robogate_ros.domain.conditions import Conditions
from robogate_ros.domain.errors import Refused
from robogate_ros.domain.spec import Spec
from robogate_ros.domain.trial import Trial
from robogate_ros.live.setup_rounding import round_setup
from robogate_ros.monitoring.events import TrialContext

PreparationPhase = Literal["loading", "preparing"]
TrialPhase = Literal[PreparationPhase, "proposed", "running", "needs_label", "paused", "finished"]
STARTED_PHASES = ("running", "needs_label")


class TrialLoopView:
    """The queries of `TrialStateMachine`.

    Args:
        experiment: Proposes and stores the trials.

    Attributes:
        notice: Why no trial is proposed or a label is held, or a storage error.
        hold_reason: Why no trial may start, or "". A trial that is running is not affected.
        offer_count: How often a trial has been offered. It counts one that is offered again.
        review_ids: The ended trials that need a person's answer, the most urgent first.
    """

    def __init__(self, experiment: Experiment) -> None:
        self.experiment = experiment
        self.notice = self.hold_reason = ""
        self.offer_count = 0
        self.review_ids: list[int] = []
        self._current_id: int | None = None
        self._last_id = self.find_last_ended_id()
        self._context: TrialContext | None = None  # None while the current trial is paused.
        self._unstored_assessment: Assessment | None = None
        self._preparation: PreparationPhase | None = None
        self._has_policy_hook = False
        self._rounded_setups: dict[int, Conditions] = {}  # Holds the last one.

    @property
    def spec(self) -> Spec:
        """A spec with the cell, task and conditions, which all of the campaigns share."""
        return self.experiment.campaigns[-1].spec

    @property
    def current_trial(self) -> Trial | None:
        """The trial that is proposed or running."""
        return None if self._current_id is None else self.get_trial(self._current_id)

    @property
    def displayed_trial(self) -> Trial | None:
        """The current trial, or the next one to label if the result depends only on labels."""
        if self._current_id is None and self.phase == "needs_label":
            return self.get_trial(self.review_ids[0])
        return self.current_trial

    @property
    def last_trial(self) -> Trial | None:
        return None if self._last_id is None else self.get_trial(self._last_id)

    @property
    def is_trial_started(self) -> bool:
        """Whether the current trial has started, and its end is not stored yet."""
        return (trial := self.current_trial) is not None and trial.state != "proposed"

    @property
    def has_scoring_ended(self) -> bool:
        """Whether the monitor has finished with the current trial."""
        return self._unstored_assessment is not None

    @property
    def phase(self) -> TrialPhase:
        if self._current_id is None:
            if not self.experiment.finished:
                return "paused"
            is_waiting = self.review_ids and self.experiment.is_waiting_for_review
            return "needs_label" if is_waiting else "finished"
        if self.is_trial_started:
            is_waiting = self.has_scoring_ended and not self._has_policy_hook
            return "needs_label" if is_waiting else "running"
        if self._context is None or self.hold_reason:
            return "paused"
        return self._preparation or "proposed"

    def get_trial(self, trial_id: int) -> Trial:
        """Return the trial `trial_id`, with that id in place of its campaign's."""
        campaign, local_id = self.experiment.reveal(trial_id)
        trial = campaign.trial(local_id)
        return trial if local_id == trial_id else replace(trial, id=trial_id)

    def get_assessment(self, trial_id: int) -> Assessment | None:
        """Return the stored assessment of the trial `trial_id`."""
        campaign, local_id = self.experiment.reveal(trial_id)
        return campaign.assessment(local_id)

    def get_rounded_setup(self, trial: Trial) -> Conditions:
        """Return the result of `round_setup` for `trial`."""
        if trial.id not in self._rounded_setups:
            self._rounded_setups = {trial.id: round_setup(self.spec, trial)}
        return self._rounded_setups[trial.id]

    def find_last_ended_id(self) -> int | None:
        """Return the highest id of a trial that is finished or skipped, if there is one."""
        trials = map(self.get_trial, reversed(self.experiment.trial_ids))
        return next((trial.id for trial in trials if not trial.is_pending), None)

    def _update_review_ids(self) -> None:
        trials = sorted(
            map(self.get_trial, self.experiment.list_review_ids()),
            key=lambda trial: (not trial.has_suspected_violation, trial.purpose != "certify"),
        )
        self.review_ids = [trial.id for trial in trials]

    def _require_trial(self) -> int:
        if (trial := self.displayed_trial) is None:
            raise Refused(f"there is no trial: {self._describe_phase()}")
        return trial.id

    def _require_trial_to_label(self) -> int:
        """Return the started or displayed trial, or else the last one if it awaits its label."""
        if self.phase in STARTED_PHASES:
            return self._require_trial()
        if (trial := self.last_trial) is not None and trial.awaits_label:
            return trial.id
        raise Refused(f"no trial is running: {self._describe_phase()}")

    def _describe_phase(self) -> str:
        trial_id = trial.id if (trial := self.displayed_trial) else None
        return {
            "loading": f"the policy for trial {trial_id} is loading",
            "preparing": f"the hooks are preparing the cell for trial {trial_id}",
            "proposed": f"trial {trial_id} waits for start_trial",
            "running": f"trial {trial_id} is running",
            "needs_label": f"trial {trial_id} waits for its label",
            "paused": self.hold_reason or self.notice,
            "finished": "the campaign is finished",
        }[self.phase]

    def _describe_outcome(self, trial_id: int) -> str:
        trial = self.get_trial(trial_id)
        if trial.outcome is None:
            return f"trial {trial.id} waits for a label"
        failure_mode = f" ({trial.failure_mode})" if trial.failure_mode else ""
        caveat = trial.missing_evidence and f", but it counts as unknown: {trial.missing_evidence}"
        return f"trial {trial.id}: {trial.outcome}{failure_mode}{caveat}"
