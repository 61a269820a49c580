"""The part of a campaign that stores nothing: its trials, its verdict and its risk model."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from robogate_ros.campaign.identity import IdentityGuard
from robogate_ros.campaign.scheduler import CampaignPhase, TrialScheduler
from robogate_ros.campaign.state import CampaignState
from robogate_ros.campaign.summary import CampaignSummary, collect_facts, summarize_campaign
from robogate_ros.campaign.verdict import VerdictContext, VerdictFacts, compute_verdict
from robogate_ros.domain.assessment import Assessment
from robogate_ros.domain.spec import Spec
from robogate_ros.domain.trial import Trial
from robogate_ros.domain.verdict import CriterionResult, EvidenceSource, Verdict

if TYPE_CHECKING:
    from robogate_ros.risk.model import RiskModel


class CampaignView:
    """The queries of `Campaign`.

    Args:
        directory: The campaign's directory, or None if it is in memory only.
        state: The replayed store.
    """

    def __init__(self, directory: Path | None, state: CampaignState) -> None:
        self.directory, self.state = directory, state
        self.scheduler = TrialScheduler(state)
        self.identity = IdentityGuard(state)
        self._cached_model: tuple[int, RiskModel] | None = None  # with its outcome revision

    @property
    def spec(self) -> Spec:
        return self.state.spec

    @property
    def seed(self) -> int:
        return self.state.manifest.seed

    @property
    def evidence(self) -> EvidenceSource:
        return self.spec.evidence

    @property
    def trials(self) -> Sequence[Trial]:
        return self.state.trial_index.trials

    @property
    def trial_ids(self) -> Sequence[int]:
        return range(1, 1 + len(self.trials))

    @property
    def pending(self) -> list[Trial]:
        """The trials that are proposed or started, in proposal order."""
        return [self.trial(trial_id) for trial_id in sorted(self.state.trial_index.pending)]

    @property
    def stage(self) -> CampaignPhase:
        with self.state.store.mutex:
            self._refresh_writer()
            return self.scheduler.phase

    @property
    def remaining_explore_count(self) -> int:
        return self.scheduler.remaining_explore_count

    @property
    def max_trial_count(self) -> int:
        """The explore and certify budgets, plus the reruns of a baseline's failures."""
        return (
            self.spec.explore.trials + len(self.state.manifest.reruns) + self.spec.gate.max_trials
        )

    @property
    def finished(self) -> bool:
        return self.stage == "done"

    @property
    def is_waiting_for_review(self) -> bool:
        """Whether no further trial is needed, and the verdict depends on a person's answers."""
        trial_index = self.state.trial_index
        if not self.finished or compute_verdict(collect_facts(self.state)).decision != "UNDECIDED":
            return False
        return bool(trial_index.unlabelled_certify_ids or trial_index.suspected_trials)

    def list_review_ids(self) -> list[int]:
        """Return the ids of the trials that await a label or have a suspected violation."""
        return sorted(self.state.trial_index.review_ids)

    def would_label_decide(self, trial_id: int, success: bool, failure_mode: str | None) -> bool:
        """Return whether a label would change the decision to GO or NO_GO. It stores nothing.

        Args:
            trial_id: The trial to label. A success is assumed to have the evidence that it needs.
            success: The label's outcome.
            failure_mode: Its failure mode, if any.
        """
        trial = replace(
            self.trial(trial_id),
            state="finished",
            outcome="success" if success else "failure",
            failure_mode=failure_mode,
        )
        if trial.has_safety_violation and self.state.trial_index.is_in_operating_range(trial):
            return not self.state.trial_index.violating_trials
        return self.state.preview_gate(trial).status not in ("undecided", self.state.gate.status)

    def trial(self, trial_id: int) -> Trial:
        """Return the trial `trial_id`, or raise `BadInput` if there is none."""
        return self.state.trial_index[trial_id]

    def refresh(self) -> bool:
        """Replay what other processes have stored, and return whether there was anything.

        Raises:
            OSError: The store was moved, deleted or replaced.
            BadInput: It is damaged.
        """
        return self.state.refresh_state()

    def verdict(self, *, required_evidence: EvidenceSource | None = None) -> Verdict:
        """Return the verdict, under the current withdrawals and violations outside a trial.

        Args:
            required_evidence: If given, evidence from the other source is UNDECIDED.
        """
        summary, context = self._summarize_state(required_evidence)
        return summary.build_verdict(context)

    def collect_verdict_inputs(self) -> tuple[VerdictFacts, VerdictContext]:
        """Return the arguments with which `compute_verdict` gives this campaign's decision."""
        summary, context = self._summarize_state(None)
        return summary.facts, summary.add_withdrawals(context)

    def compute_bounds_history(self, max_points: int = 500) -> list[CriterionResult]:
        """Return the success rate's result after each certify trial, thinned to `max_points`."""
        return self.state.compute_bounds_history(max_points)

    def assessment(self, trial_id: int) -> Assessment | None:
        """Return the scorer's stored result for the trial `trial_id`, if there is one."""
        return self.state.read_assessment(trial_id)

    def risk_model(self) -> "RiskModel":
        """Return the risk model of all trials with a known outcome. The fit is cached."""
        from robogate_ros.risk.model import RiskModel  # slow to import

        revision = self.state.trial_index.outcome_revision
        if self._cached_model is None or self._cached_model[0] != revision:
            model = RiskModel.from_trials(self.spec, self.trials, self.state.sim_trials)
            self._cached_model = revision, model
        return self._cached_model[1]

    def _summarize_state(
        self, required_evidence: EvidenceSource | None
    ) -> tuple[CampaignSummary, VerdictContext]:
        with self.state.store.mutex:
            store_error = self._refresh_writer()
            summary = summarize_campaign(self.state)
        identity = self.identity.get_facts()
        context = VerdictContext(
            inhibit_reason=store_error,
            required_evidence=required_evidence,
            identity_change=identity.change,
            notes=identity.notes,
        )
        return summary, context

    def _refresh_writer(self) -> str:
        """Replay what other writers have stored. Return why that failed, or ""."""
        try:
            if self.state.store.is_writable:
                self.state.refresh_state()
        except OSError as error:
            return str(error)
        return ""
