"""Chooses the next trial: reruns of a baseline's failures, exploration, probes, certification."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Literal

from robogate_ros.campaign.exclusion import evaluate_probes
from robogate_ros.campaign.limit_evidence import find_unmeasured_limits
from robogate_ros.campaign.sampling import ConditionSampler, derive_trial_seed
from robogate_ros.campaign.state import CampaignState
from robogate_ros.campaign.store import StoreRecord
from robogate_ros.campaign.summary import collect_facts
from robogate_ros.campaign.verdict import compute_verdict
from robogate_ros.domain.conditions import Conditions, Region
from robogate_ros.domain.errors import Paused, Refused
from robogate_ros.domain.space import ConditionSpace
from robogate_ros.domain.trial import Trial, TrialPurpose, TrialRole

if TYPE_CHECKING:
    from robogate_ros.risk.exploration.proposer import ExplorationProposer

CampaignPhase = Literal["explore", "certify", "done"]

MIN_BATCH_SIZE, MAX_BATCH_SIZE = 4, 512
# Of the trials so far. The information in one more outcome falls as their number grows.
BATCH_FRACTION = 1 / 16


class TrialScheduler:
    """Proposes the trials of one campaign.

    Args:
        state: The campaign's state, to which proposals are appended.

    Attributes:
        samples_parts: Whether a named part of the gate may get draws of its own. A comparison
            turns this off, because it pairs draws from the whole operating range.
        is_exploration_ended: Whether a person ended exploration early. It is not stored.
        next_blind_id: The id that the next new trial has in a selection, which sets it.
    """

    def __init__(self, state: CampaignState) -> None:
        self._state, self._trial_index = state, state.trial_index
        self.samples_parts = True
        self.is_exploration_ended = False
        self.next_blind_id: int | None = None
        self._draw_space = state.spec.space
        self._samplers: dict[tuple[str | None, bool], ConditionSampler] = {}
        self._queued_ids = set(self._trial_index.pending)

    @cached_property
    def proposer(self) -> "ExplorationProposer":
        """The active learner that chooses explore trials. Its module is slow to import."""
        from robogate_ros.risk.exploration.proposer import ExplorationProposer

        state = self._state
        return ExplorationProposer(
            state.spec,
            state.manifest.seed,
            self._is_hardware,
            state.sim_trials,
            partial(find_unmeasured_limits, state.spec.limits),
        )

    @property
    def phase(self) -> CampaignPhase:
        # After NO_GO, the boundary is still useful in simulation. On hardware it is wear and risk.
        if self._is_hardware and (
            self._trial_index.inferred_collision_ids
            or compute_verdict(collect_facts(self._state)).decision == "NO_GO"
        ):
            return "done"
        if self._is_exploring:
            return "explore"
        return "certify" if self.is_certifying else "done"

    @property
    def is_certifying(self) -> bool:
        """Whether more trials are needed. What only a label can decide needs no trial."""
        state, trial_index = self._state, self._trial_index
        if state.gate.status != "undecided" or trial_index.violating_trials:
            return False
        if trial_index.inferred_collision_ids:
            return False
        gate = state.provisional_gate
        if gate.status != "undecided" and gate.spare_trial_count >= state.spec.gate.spare_trials:
            return False
        return bool(trial_index.pending or self.remaining_certify_count)

    @property
    def remaining_explore_count(self) -> int:
        """The explore trials and baseline reruns that are not proposed yet."""
        proposed_counts = self._trial_index.explore_counts_by_role
        rerun_count = len(self._reruns) - proposed_counts["rerun"]
        return rerun_count + max(0, self._state.spec.explore.trials - proposed_counts[""])

    @property
    def remaining_certify_count(self) -> int:
        """The certify trials of the budget that are not proposed yet."""
        return max(0, self._state.spec.gate.max_trials - len(self._trial_index.certify_ids))

    def share_draws(self, space: ConditionSpace) -> None:
        """Sample certify trials from `space`, the same distribution as another campaign orders it.

        Two campaigns with one seed then draw the same conditions, whatever their key order.
        """
        self._draw_space = space
        self._samplers.clear()

    def enqueue_trials(self, trial_ids: Iterable[int]) -> None:
        """Offer the stored trials `trial_ids` again, before any new one."""
        self._queued_ids.update(trial_ids)

    def remove_queued_trials(self, trial_ids: Iterable[int]) -> None:
        """Stop offering the trials `trial_ids`, which a caller has received."""
        self._queued_ids.difference_update(trial_ids)

    def get_queued_trials(self, purpose: TrialPurpose | None) -> list[Trial]:
        """Return the unstarted trials that were called off, paused or left by an earlier process.

        Args:
            purpose: Return only trials of this purpose, if given. A probe counts as "certify".
        """
        self._queued_ids &= self._trial_index.pending.keys()
        return [
            trial
            for trial in (self._trial_index[trial_id] for trial_id in sorted(self._queued_ids))
            if trial.state == "proposed"
            and purpose in (None, "certify" if trial.role == "probe" else trial.purpose)
            and (self.samples_parts or trial.part is None)
        ]

    def count_trials_ahead(self) -> int:
        """Return how many trials to propose now, so that parallel workers stay busy.

        The next explore batch is due while the previous one still runs.
        """
        if queued_trials := self.get_queued_trials(None):
            return len(queued_trials)
        if not self.remaining_explore_count or self.phase != "explore":
            return 0
        batch_size = MAX_BATCH_SIZE
        # On hardware, even a Latin hypercube depends on outcomes, which extend the safe region.
        if self._state.spec.explore.sampler != "lhs" or self._is_hardware:
            adaptive_size = int(BATCH_FRACTION * len(self._trial_index.trials))
            batch_size = min(max(adaptive_size, MIN_BATCH_SIZE), MAX_BATCH_SIZE)
        return batch_size if len(self._trial_index.pending) <= batch_size else 0

    def predict_hazard(self, trial: Trial) -> float:
        """Return the predicted probability of a safety violation in `trial`.

        It is 0 in simulation, before any violation is known, and for a trial that the proposer
        chose, since the proposer applies the safety cap itself.
        """
        is_from_proposer = trial.purpose == "explore" and not trial.role
        if is_from_proposer or not self._is_hardware:
            return 0.0
        if not self._trial_index.has_any_violation and not self._state.guide_has_violation:
            return 0.0
        return self.proposer.predict_hazard(self._trial_index.provisional_trials, trial.conditions)

    def check_trial_safety(self, trial: Trial, accept: bool) -> None:
        """Check that `trial` may be offered, or store that a person has accepted its risk.

        Args:
            trial: A stored trial that has not started.
            accept: Whether the person accepts a trial that would otherwise pause the campaign.

        Raises:
            Paused: The trial's predicted hazard exceeds `explore.safety.per_trial`, or it is an
                explore trial that was stored earlier and is now outside the safe region.
        """
        max_hazard = self._state.spec.explore.safety.per_trial
        if (hazard := self.predict_hazard(trial)) > max_hazard:
            message = (
                f"trial {trial.id} has a {hazard:.0%} chance of a collision or an exceeded limit, "
                f"over the cap of {max_hazard:.0%}. Accept it, skip it (it then counts as a "
                "failure), or start again with a narrower operating range"
            )
        elif self._is_outside_safe_region(trial):
            message = (
                f"explore trial {trial.id} is outside the operating range, and farther out than "
                "completed trials have shown to be safe. Accept it, or skip it, which does not "
                "count against GO"
            )
        else:
            return
        if not accept:
            raise Paused(message, trial)
        self._state.append_records(StoreRecord("accepted", trial.id, {}))

    def propose_trials(self, purpose: TrialPurpose | None, count: int) -> list[Trial]:
        """Store and return at most `count` new trials.

        Args:
            purpose: The trials' purpose. None follows the budgets, which apply only then.
            count: The maximum number of trials.

        Raises:
            Refused: A probe has not ended, so the distribution to draw from is unknown.
        """
        if purpose is None:
            purpose = "explore" if self.remaining_explore_count else "certify"
            count = min(count, self.remaining_explore_count or self.remaining_certify_count)
        if not count:
            return []
        records = []
        if purpose == "explore":
            trials = self._build_reruns(count) or self._build_explore_trials(count)
        elif not (trials := self._build_next_probe()):
            trials = self.sample_certify_trials(count)
            if self.next_blind_id:
                trials[0] = replace(trials[0], blind_id=self.next_blind_id)
            if self._is_exclusion_confirmed() and not self._state.exclusion:
                records.append(StoreRecord("written_off", None, {}))
        self._state.append_records(*records, *map(_build_proposal_record, trials))
        return [self._trial_index[trial.id] for trial in trials]

    def sample_certify_trials(self, count: int) -> list[Trial]:
        """Return the next `count` certify trials without storing them."""
        part = self._state.provisional_gate.next_part if self.samples_parts else None
        sampler = self._get_sampler(part, self._is_exclusion_confirmed())
        reason = "a random draw from " + (f"the part {part}" if part else "the operating range")
        first_id = len(self._trial_index.trials) + 1
        first_draw_index = len(self._trial_index.certify_ids_by_part[part])
        return [
            Trial(first_id + offset, "certify", *sampler[first_draw_index + offset], reason, part)
            for offset in range(count)
        ]

    @property
    def _is_hardware(self) -> bool:
        return self._state.spec.evidence == "hardware"

    @cached_property
    def _reruns(self) -> Sequence[tuple[int, Conditions, int]]:
        """The manifest's reruns. On hardware, none starts beyond the operating distribution."""
        reruns, space = self._state.manifest.reruns, self._state.spec.space
        if not reruns or not self._is_hardware:
            return reruns
        from robogate_ros.risk.exploration.safe_region import RegionGeometry

        matrix = space.to_matrix([conditions for _, conditions, _ in reruns])
        is_inside = RegionGeometry(space).is_in_operating_range(matrix)
        # A stored rerun stays in the list, so that their count is the index of the next one.
        stored_reasons = {trial.reason for trial in self._trial_index.trials if trial.role}
        return [
            rerun
            for rerun, is_rerun_inside in zip(reruns, is_inside, strict=True)
            if is_rerun_inside or _describe_rerun(rerun[0]) in stored_reasons
        ]

    @property
    def _is_exploring(self) -> bool:
        if self.is_exploration_ended:
            return False
        return bool(self.remaining_explore_count) or any(
            trial.purpose == "explore" and trial.role != "probe"
            for trial in self._trial_index.pending.values()
        )

    def _is_outside_safe_region(self, trial: Trial) -> bool:
        if trial.purpose != "explore" or not self._is_hardware:
            return False
        trials = self._trial_index.provisional_trials
        return not self.proposer.is_in_safe_region(trials, trial.conditions)

    def _get_sampler(self, part: str | None, is_excluding: bool) -> ConditionSampler:
        if (part, is_excluding) not in self._samplers:
            state, stream_name = self._state, "certify"
            space, included_region = self._draw_space, None
            excluded_regions: tuple[Region, ...] = ()
            if part:
                stream_name = f"part {part}"
                included_region = space.parse_region(state.spec.gate.parts[part].where)
            elif is_excluding and state.candidate_exclusion:
                # A guide with the same seed chose the region from the "certify" stream's draws.
                stream_name, excluded_regions = "outside", state.candidate_exclusion.regions
            self._samplers[part, is_excluding] = ConditionSampler(
                space, state.manifest.seed, stream_name, included_region, excluded_regions
            )
        return self._samplers[part, is_excluding]

    def _is_exclusion_confirmed(self) -> bool:
        if self._trial_index.certify_ids or not self._state.candidate_exclusion:
            return self._state.exclusion is not None
        return evaluate_probes(self._get_probes()) is True

    def _get_probes(self) -> list[Trial]:
        return [trial for trial in self._trial_index.provisional_trials if trial.role == "probe"]

    def _build_next_probe(self) -> list[Trial]:
        """Return the next probe of the candidate exclusion, or nothing if none is needed."""
        candidate = self._state.candidate_exclusion
        if not candidate or self._trial_index.certify_ids:
            return []
        probes = self._get_probes()
        for probe in probes:
            if probe.is_pending:
                raise Refused(
                    f"trial {probe.id} has not ended; record the probe first, "
                    "since it decides which region the draws come from"
                )
        if evaluate_probes(probes) is not None:
            return []
        reason = "a probe of the region where simulation expects failure, before writing it off"
        return [self._build_explore_trial(0, candidate.probes[len(probes)], reason, "probe")]

    def _build_reruns(self, count: int) -> list[Trial]:
        proposed_count = self._trial_index.explore_counts_by_role["rerun"]
        reruns = self._reruns[proposed_count : proposed_count + count]
        return [
            self._build_explore_trial(
                offset, conditions, _describe_rerun(baseline_id), "rerun", seed
            )
            for offset, (baseline_id, conditions, seed) in enumerate(reruns)
        ]

    def _build_explore_trials(self, count: int) -> list[Trial]:
        proposals = self.proposer.propose_trials(self._trial_index.provisional_trials, count)
        return [
            self._build_explore_trial(offset, proposal.conditions, proposal.reason)
            for offset, proposal in enumerate(proposals)
        ]

    def _build_explore_trial(
        self,
        batch_offset: int,
        conditions: Conditions,
        reason: str,
        role: TrialRole = "",
        seed: int | None = None,
    ) -> Trial:
        trial_id = len(self._trial_index.trials) + 1 + batch_offset
        seed = derive_trial_seed(self._state.manifest.seed, trial_id) if seed is None else seed
        return Trial(trial_id, "explore", conditions, seed, reason, role=role)


def _describe_rerun(baseline_id: int) -> str:
    return f"the baseline failed trial {baseline_id}"


def _build_proposal_record(trial: Trial) -> StoreRecord:
    data = {key: getattr(trial, key) for key in ("purpose", "conditions", "seed", "reason")}
    data |= {key: value for key in ("part", "role", "blind_id") if (value := getattr(trial, key))}
    return StoreRecord("proposed", trial.id, data)
