"""Where one checkpoint of a selection stands: whether it may run, and at what expected cost."""

import math
from dataclasses import dataclass
from typing import Literal

from robogate_ros.campaign.campaign import Campaign
from robogate_ros.gate.allocation import compute_allocation_index

# passed: its criteria hold, or would if its provisional outcomes stood.
# blocked: a person's answer may yet return it to the selection.
CandidateStatus = Literal["running", "passed", "blocked", "eliminated"]


@dataclass(frozen=True)
class CandidateStanding:
    """A snapshot of one checkpoint, on its provisional outcomes.

    Attributes:
        status: Only a "running" checkpoint gets further trials.
        index: Its expected trials for each certification, if it is the loaded one.
        switch_index: The same with the cost of loading it.
        min_trial_count: The further outcomes that would pass it, if all were good.
    """

    status: CandidateStatus
    index: float = math.inf
    switch_index: float = math.inf
    min_trial_count: float = math.inf


def assess_candidate(campaign: Campaign, switch_cost: float) -> CandidateStanding:
    """Return the standing of `campaign`, where loading its policy costs `switch_cost` trials."""
    state, trial_index = campaign.state, campaign.state.trial_index
    if trial_index.violating_trials or state.gate.status == "fail":
        return CandidateStanding("eliminated")
    gate = state.provisional_gate
    if trial_index.inferred_collision_ids or gate.status == "fail":
        return CandidateStanding("blocked")
    if state.gate.status == "pass":
        is_withdrawn = bool(state.read_safety_state().withdrawals)
        return CandidateStanding("eliminated" if is_withdrawn else "passed")
    if gate.status == "pass":
        needs_spares = gate.spare_trial_count < state.spec.gate.spare_trials
        return (
            CandidateStanding("running", 0, 0, 1) if needs_spares else CandidateStanding("passed")
        )
    assert state.manifest.selection
    prediction = state.manifest.selection.predicted_log_odds.get(state.spec.policy.name)
    # Every criterion has to pass, so the costliest one stands for all.
    index, switch_index = max(
        compute_allocation_index(test, prediction, switch_cost)
        for test in gate.tests
        if test.status == "undecided"
    )
    return CandidateStanding("running", index, switch_index, gate.compute_min_budget())
