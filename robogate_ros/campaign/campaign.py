"""A campaign proposes the trials of one policy, records their outcomes, and gives the verdict."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import get_args

from robogate_ros.campaign import transitions
from robogate_ros.campaign.achieved import validate_achieved
from robogate_ros.campaign.campaign_view import CampaignView
from robogate_ros.campaign.frozen_parts import read_state
from robogate_ros.campaign.identity import build_void_outcome, keep_trial_void
from robogate_ros.campaign.initialization import attach_guide, open_state
from robogate_ros.campaign.manifest import SelectionTerms
from robogate_ros.campaign.outcome_sources import (
    build_dismissal_record,
    build_implied_dismissal,
    build_violation_records,
    select_outcome,
)
from robogate_ros.campaign.safety_log import SafetyLog
from robogate_ros.campaign.state import replay_campaign
from robogate_ros.campaign.store import CampaignStore, StoreRecord
from robogate_ros.domain.assessment import Assessment
from robogate_ros.domain.conditions import Conditions
from robogate_ros.domain.errors import Refused, build_unknown_name_error
from robogate_ros.domain.spec import Spec
from robogate_ros.domain.trial import SafetyViolation, Termination, Trial, TrialPurpose
from robogate_ros.domain.verdict import EvidenceSource


class Campaign(CampaignView):
    """The `Experiment` of one policy. Use `Campaign.open` to write, or `Campaign.read` to read.

    Threads may share it. Each write locks the store and first replays what others have stored.
    """

    @classmethod
    def open(
        cls,
        folder: str | Path | None,
        spec: Spec,
        *,
        seed: int | None = None,
        evidence: EvidenceSource | None = None,
        sim: "Campaign | str | Path | None" = None,
        repeatable: bool = False,
        retry_reason: str = "",
        guide_other_policy: bool = False,
        selection: SelectionTerms | None = None,
    ) -> "Campaign":
        """Start or resume a campaign as its only driver. An interrupted trial becomes void.

        Args:
            folder: The campaign's directory, or None to keep it in memory.
            spec: The spec. On a resume, only its budgets, sampler and topics may have changed.
            seed: The seed of all random draws. By default, the stored one or a random one.
            evidence: Overrides `spec.evidence`.
            sim: A simulated campaign, or its directory, to use as the sim-to-real guide.
            repeatable: Whether a trial's result depends only on its conditions and seed. An
                interrupted trial is then run again. For simulation only.
            retry_reason: Why a new hardware campaign repeats one beside it.
            guide_other_policy: Whether `sim` is meant to be a campaign of another policy.
            selection: For `Selection`, whose error rate a new campaign then shares.

        Raises:
            Refused: Another process drives its trials, something frozen has changed, or it is a
                retry without a reason.
        """
        if evidence and evidence != spec.evidence:
            spec = spec.replace(evidence=evidence)
        if repeatable and spec.evidence == "hardware":
            raise Refused("simulated trials never count as hardware evidence; set `evidence: sim`")
        guide = cls.read(sim) if isinstance(sim, str | Path) else sim
        directory = None if folder is None else Path(folder)
        campaign = cls(directory, open_state(directory, spec, seed, retry_reason, selection))
        try:
            if guide is not None:
                attach_guide(campaign.state, guide.state, guide_other_policy)
            for trial in campaign.state.trial_index.list_interrupted_trials():
                if repeatable:
                    campaign.state.append_records(
                        StoreRecord("reset", trial.id, {"state": "proposed"})
                    )
                else:
                    campaign.void(trial.id, "the campaign stopped while it ran")
        except BaseException:
            campaign.close()
            raise
        return campaign

    @classmethod
    def read(cls, folder: str | Path) -> "Campaign":
        """Return a snapshot of the campaign in the directory `folder`, even while it runs."""
        return cls(Path(folder), read_state(Path(folder)))

    @classmethod
    def open_for_review(cls, directory: str | Path) -> "Campaign":
        """Open the campaign in `directory`, even while it runs, to label or to use `safety`."""
        path = Path(directory)
        store = CampaignStore(path, write=True, durable=True, drive=False)
        try:
            return cls(path, replay_campaign(store))
        except BaseException:
            store.close()
            raise

    def close(self) -> None:
        """End writing, and release the driver's lock. The campaign stays readable."""
        self.state.close_log()

    def __enter__(self) -> "Campaign":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def safety(self) -> SafetyLog:
        """The violations outside a trial, the withdrawals of GO and the latched stops."""
        return SafetyLog(self.state)

    @property
    def campaigns(self) -> tuple["Campaign"]:
        return (self,)

    def reveal(self, trial_id: int) -> tuple["Campaign", int]:
        """Return this campaign and the validated `trial_id`, as `Experiment` requires."""
        return self, self.trial(trial_id).id

    def propose(self, purpose: TrialPurpose | None = None, *, accept: bool = False) -> Trial:
        """Return the next trial. `purpose` and `accept` are as in `propose_batch`."""
        for trial in self.propose_batch(1, purpose, accept=accept):
            return trial
        raise Refused(
            f"both budgets are spent (explore.trials is {self.spec.explore.trials}, "
            f"gate.max_trials is {self.spec.gate.max_trials}); raise one to continue"
        )

    def propose_batch(
        self, count: int, purpose: TrialPurpose | None = None, *, accept: bool = False
    ) -> list[Trial]:
        """Store and return trials of one stage. Those that are to be offered again come first.

        Args:
            count: The maximum number of trials.
            purpose: "explore" or "certify", whatever the budgets. None follows the budgets.
            accept: Run a trial whose predicted hazard exceeds `explore.safety.per_trial`.

        Raises:
            Paused: A trial needs `accept` or `skip`, or no safe explore trial is left.
        """
        if purpose is not None and purpose not in get_args(TrialPurpose):
            raise build_unknown_name_error("purpose", purpose, get_args(TrialPurpose))
        scheduler = self.scheduler
        if purpose is None and scheduler.is_exploration_ended:
            purpose = "certify"
        with self.state.store.mutex:
            self.state.store.require_driver()
            self.state.refresh_state()
            self.identity.check_proposal()
            trial_count, trials = len(self.trials), scheduler.get_queued_trials(purpose)[:count]
            try:
                trials = trials or scheduler.propose_trials(purpose, max(0, count))
                for trial in trials:
                    scheduler.check_trial_safety(trial, accept)
                scheduler.remove_queued_trials(trial.id for trial in trials)
                return [_copy_trial(trial) for trial in trials]
            except BaseException:  # After a pause or an interrupt, they are offered again.
                scheduler.enqueue_trials(trial.id for trial in trials)
                scheduler.enqueue_trials(self.trial_ids[trial_count:])
                raise

    def propose_ahead(self) -> list[Trial]:
        """Return an earlier process's pending trials, or the next explore batch if it is due."""
        with self.state.store.mutex:
            count = self.scheduler.count_trials_ahead()
            return self.propose_batch(count) if count else []

    def preview_trials(self, count: int) -> list[tuple["Campaign", Trial]]:
        """Return at most `count` of the next certify draws, or none while exploring."""
        count = min(count, self.scheduler.remaining_certify_count) if self.stage == "certify" else 0
        return [(self, _copy_trial(trial)) for trial in self.scheduler.sample_certify_trials(count)]

    def end_exploration(self) -> None:
        """Propose only certify trials from now on. This lasts until the campaign is reopened."""
        self.scheduler.is_exploration_ended = True

    def start(self, trial_id: int) -> None:
        """Start the trial `trial_id`. From now on it counts, even if its outcome stays unknown."""
        self.state.store.require_driver()
        self.identity.start_trial(self.trial(trial_id))
        self._update_unstarted_trial(trial_id, "started", {"state": "started"})

    def call_off(self, trial_id: int) -> None:
        """Return the unstarted trial `trial_id` to the queue, to be offered again."""
        trial = self._update_unstarted_trial(trial_id, "called_off", {})
        self.scheduler.enqueue_trials([trial.id])

    def skip(self, trial_id: int, reason: str = "") -> None:
        """End the unstarted trial `trial_id` with an unknown outcome, and store `reason`."""
        fields = {"state": "skipped", "outcome": "void", "note": reason or ""}
        self._update_unstarted_trial(trial_id, "skipped", fields)

    def unskip(self, trial_id: int, reason: str) -> None:
        """Offer the skipped trial `trial_id` again. This is a correction, and needs a `reason`."""
        self.state.store.require_driver()
        trial = self._update_trial(
            trial_id, lambda trial: [transitions.build_unskip_record(trial, reason)]
        )
        self.scheduler.enqueue_trials([trial.id])

    def void(
        self,
        trial_id: int,
        reason: str = "",
        assessment: Assessment | None = None,
        *,
        achieved: Conditions | None = None,
    ) -> None:
        """End the trial `trial_id` with an unknown outcome, and store `reason`.

        `assessment` and `achieved` are as in `record`. Safety violations still count.
        """
        outcome = {"outcome": "void", "note": reason or ""}

        def build_records(trial: Trial) -> list[StoreRecord]:
            observed = transitions.build_observation_fields(self.spec, trial, assessment, achieved)
            return transitions.build_finish_records(trial, outcome, observed, assessment)

        self._update_trial(trial_id, build_records)

    def record_violation(self, trial_id: int, violation: SafetyViolation) -> None:
        """Store `violation` of the trial `trial_id` at once, so that a crash cannot lose it."""
        self._update_trial(trial_id, lambda trial: build_violation_records(trial, violation))

    def record(
        self,
        trial_id: int,
        success: bool | None = None,
        failure_mode: str | None = None,
        *,
        assessment: Assessment | None = None,
        achieved: Conditions | None = None,
        measures: Mapping[str, float] | None = None,
        termination: Termination | None = None,
        source: str = "operator",
        note: str = "",
    ) -> Trial:
        """End a trial, or label one that awaits its label. Repeating a call changes nothing.

        Args:
            trial_id: The trial's id.
            success: The outcome. If None, `assessment` decides unless it is void or, on hardware,
                needs a label. The trial then awaits one.
            failure_mode: How it failed. It implies a failure.
            assessment: The scorer's result.
            achieved: The conditions that were set up otherwise than proposed, in the spec's units.
            measures: Such as `cycle_time` (s), and `peak_force` (N) and `peak_torque` (N m), which
                are checked against the spec's limits.
            termination: Whether the policy signalled "done" at the right time.
            source: Who gave the outcome.
            note: Free text to store. With a person's label of an ended trial, it is also the
                reason that dismisses an inferred collision.

        Raises:
            Refused: The trial has ended with another outcome or set-up. Use `correct`.
                Or the policy's files changed while it ran, and it was stored as void.
        """
        if not self.state.store.is_driver:  # The driver may have proposed this trial since.
            self._refresh_writer()
        void_fields = self.identity.get_void_fields(self.trial(trial_id))

        def build_records(trial: Trial) -> list[StoreRecord]:
            outcome = select_outcome(self.spec, trial, success, failure_mode, assessment, source)
            observed = transitions.build_observation_fields(
                self.spec, trial, assessment, achieved, measures, termination
            )
            outcome = build_void_outcome(outcome, void_fields)
            transitions.require_limit_measures(self.spec, trial, outcome, observed)
            dismissal = build_implied_dismissal(self.spec, trial, outcome, observed, note)
            observed |= {"note": note} if note else {}
            records = transitions.build_finish_records(trial, outcome, observed, assessment)
            return records + dismissal

        trial = self._update_trial(trial_id, build_records)
        if void_fields:
            raise Refused(f"trial {trial.id} is void: {trial.note}. Restore the files to continue")
        return trial

    def correct(
        self,
        trial_id: int,
        success: bool | None,
        reason: str,
        failure_mode: str | None = None,
        *,
        achieved: Conditions | None = None,
        measures: Mapping[str, float] | None = None,
        termination: Termination | None = None,
        source: str = "operator",
    ) -> Trial:
        """Change the ended trial `trial_id`, which needs a `reason`.

        A `success` of None voids it. A failure keeps its mode unless `failure_mode` is given.
        `achieved`, `measures`, `termination` and `source` are as in `record`.
        """
        outcome = transitions.build_outcome_or_void_fields(success, failure_mode)
        outcome["source"] = source
        if failure_mode:
            self.spec.task_definition.validate_failure_mode(failure_mode)

        def build_records(trial: Trial) -> list[StoreRecord]:
            fields, note = keep_trial_void(trial, outcome, reason)
            observed = transitions.build_observation_fields(
                self.spec, trial, None, achieved, measures, termination
            )
            transitions.require_limit_measures(self.spec, trial, fields, observed)
            records = transitions.build_correction_records(trial, fields, observed, note)
            return records + build_implied_dismissal(self.spec, trial, fields, observed, reason)

        return self._update_trial(trial_id, build_records)

    def dismiss_collision(self, trial_id: int, reason: str) -> Trial:
        """Store the `reason` for which what the scorer inferred in `trial_id` was no collision."""
        return self._update_trial(trial_id, lambda trial: [build_dismissal_record(trial, reason)])

    def note_achieved(self, trial_id: int, achieved: Conditions) -> None:
        """Store how the pending trial `trial_id` is set up. `achieved` replaces earlier ones."""
        fields = {"achieved": validate_achieved(self.spec, achieved)}
        self._update_trial(trial_id, lambda trial: [transitions.build_setup_record(trial, fields)])

    def note_no_effect(self, names: Sequence[str]) -> None:
        """Store the `names` of conditions that the simulator ignores, which are thus untested."""
        if not {*names} <= {*self.state.no_effect}:
            all_names = list(dict.fromkeys([*self.state.no_effect, *map(str, names)]))
            self.state.append_records(StoreRecord("simulated", None, {"no_effect": all_names}))

    def check_policy(self) -> None:
        """Raise `Refused` if the policy's files or the profile are not the frozen ones."""
        self.identity.check_unchanged()

    def _update_unstarted_trial(
        self, trial_id: int, kind: str, fields: transitions.TrialFields
    ) -> Trial:
        def build_records(trial: Trial) -> list[StoreRecord]:
            transitions.require_unstarted(trial, kind.replace("_", " "))
            return [StoreRecord(kind, trial.id, fields)]

        return self._update_trial(trial_id, build_records)

    def _update_trial(
        self, trial_id: int, build_records: Callable[[Trial], Sequence[StoreRecord]]
    ) -> Trial:
        """Commit the records that `build_records` gives for the current trial, and return it."""

        def build_checked_records() -> Sequence[StoreRecord]:
            trial = self.trial(trial_id)
            records = build_records(trial)
            if trial.is_pending and any(record.kind != "breached" for record in records):
                self.state.store.require_driver()
            return records

        self.state.commit_records(build_checked_records)
        return self.trial(trial_id)


def _copy_trial(trial: Trial) -> Trial:
    """Return a copy whose conditions a caller may change without affecting the gate."""
    return replace(trial, conditions=dict(trial.conditions))
