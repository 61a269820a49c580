"""The keys and values of the `proposal` and `state` topics."""

from contextlib import suppress
from itertools import takewhile

from robogate_ros.campaign.scorer_agreement import has_scorer_prediction
from robogate_ros.domain.errors import BadInput
from robogate_ros.domain.spec import Spec
from robogate_ros.domain.trial import Trial
from robogate_ros.domain.verdict import Verdict
from robogate_ros.live.dismissal import list_undismissed_violations
from robogate_ros.live.state_machine import TrialStateMachine

SIM_EVIDENCE_WARNING = (
    "The spec's `evidence` is sim, so none of these trials will count for hardware. If this is a "
    "real arm, stop now, write `evidence: hardware`, and start again with a new --out directory."
)
_RESERVED_KEYS = ("trial_id", "purpose")
_RESERVED_PREFIXES = ("trial.", "unit.", "cell.", "campaign.", "last.", "result.")


def validate_condition_names(spec: Spec) -> None:
    """Raise `BadInput` if a condition of `spec` has a name that these topics reserve."""
    for name in spec.conditions:
        if name in _RESERVED_KEYS or name.startswith(_RESERVED_PREFIXES):
            raise BadInput(
                f"conditions.{name}: the proposal topic reserves the keys "
                f"{', '.join(_RESERVED_KEYS)} and the prefixes {' '.join(_RESERVED_PREFIXES)}; "
                "rename the condition"
            )


def build_proposal_values(machine: TrialStateMachine) -> dict[str, object]:
    """Return the set-up of the displayed trial of `machine`, or no values if it has none."""
    trial, spec = machine.displayed_trial, machine.spec
    if trial is None:
        return {}
    return {
        "trial_id": trial.id,
        "purpose": trial.purpose,
        **trial.conditions,
        **{
            f"unit.{name}": getattr(condition, "unit", "")
            for name, condition in spec.conditions.items()
        },
        "trial.item": spec.space.item_name(trial.conditions, trial.seed),
        "trial.seed": trial.seed,
        "trial.reason": trial.reason,
    }


def build_state_values(machine: TrialStateMachine, verdict: Verdict | None) -> dict[str, object]:
    """Return the phase, the cell's state, the progress and the last trial's outcome.

    Args:
        machine: The trial loop.
        verdict: The campaign's verdict, or None for a blind experiment.
    """
    cell, task = machine.monitor.cell_state, machine.spec.task_definition
    values: dict[str, object] = {
        "trial.phase": machine.phase,
        "cell.ready": not cell.input_fault,
        "cell.trouble": cell.input_fault,
        "cell.latch": cell.latch_reason,
        "cell.findings": "\n".join(cell.findings),
        "cell.violations": _format_violations(machine),
        "campaign.stages": "\n".join(task.stages),
        "campaign.failure_modes": "\n".join(task.failure_modes),
        "campaign.review_count": len(machine.review_ids),
        "campaign.collisions": _format_collisions(machine),
        **(_build_progress(machine, verdict) if verdict else _build_blind_progress(machine)),
    }
    if machine.phase == "running":
        values["trial.stage"] = cell.stage
        values["trial.policy_finished"] = cell.is_policy_finished or machine.has_scoring_ended
    if (trial := machine.displayed_trial) is not None:
        values |= {
            f"trial.setup.{name}": value for name, value in machine.get_rounded_setup(trial).items()
        }
        values |= {f"trial.achieved.{name}": value for name, value in trial.achieved.items()}
        if trial.needs_review:
            values["trial.monitor_outcome"] = _get_prediction(machine, trial)
            values["trial.monitor_failure_mode"] = trial.monitor_failure_mode
            values["trial.monitor_note"] = _get_review_reason(machine, trial)
    if (last_trial := machine.last_trial) is not None:
        values["last.trial_id"] = last_trial.id
        for name in ("state", "outcome", "failure_mode", "note"):
            values[f"last.{name}"] = getattr(last_trial, name)
        values["last.monitor_outcome"] = _get_prediction(machine, last_trial)
        values["last.missing_evidence"] = last_trial.missing_evidence
        values["last.awaits_label"] = last_trial.awaits_label
        if last_trial.awaits_label:
            values["last.monitor_note"] = _get_review_reason(machine, last_trial)
    return values


def format_violation_line(line: str) -> str:
    """Return the terminal's message for a `line` of `cell.violations`."""
    return (
        f"Safety violation {line}. It happened outside a trial, and blocks GO until it is "
        "dismissed with a reason: press d in `robogate operate`, or run `robogate dismiss`."
    )


def _get_prediction(machine: TrialStateMachine, trial: Trial) -> str | None:
    """Return the scorer's outcome, unless it only assumes the success of a task it cannot see."""
    is_assumed = trial.monitor_outcome == "success" and not has_scorer_prediction(
        machine.spec.task_section, trial
    )
    return None if is_assumed else trial.monitor_outcome


def _get_review_reason(machine: TrialStateMachine, trial: Trial) -> str:
    assessment = machine.get_assessment(trial.id)
    return (assessment.void_reason or assessment.doubt) if assessment else ""


def _format_collisions(machine: TrialStateMachine) -> str:
    """Return a line `TRIAL_ID: TEXT` for each inferred collision that awaits its answer."""
    trials = takewhile(
        lambda trial: trial.has_suspected_violation, map(machine.get_trial, machine.review_ids)
    )
    return "\n".join(
        f"{trial.id}: {' '.join(violation.text.split())}"
        for trial in trials
        if trial.has_inferred_collision
        for violation in [v for v in trial.breaches if v.is_inferred][:1]
    )


def _format_violations(machine: TrialStateMachine) -> str:
    """Return a line `ID: TEXT` for each undismissed violation outside a trial."""
    with suppress(OSError):  # The verdict reports a store that cannot be read.
        return "\n".join(
            f"{violation.id}: {' '.join(violation.text.split())}"
            for violation in list_undismissed_violations(machine.experiment)
        )
    return ""


def _build_progress(machine: TrialStateMachine, verdict: Verdict) -> dict[str, object]:
    (campaign,) = machine.experiment.campaigns
    return {
        "campaign.stage": campaign.stage,
        "campaign.explored": verdict.counts.explore,
        "campaign.explore_budget": campaign.spec.explore.trials,
        "campaign.certified": verdict.counts.certify,
        "campaign.certify_budget": campaign.spec.gate.max_trials,
        "campaign.trials_left": verdict.trials_left,
    }


def _build_blind_progress(machine: TrialStateMachine) -> dict[str, object]:
    """Report only totals over all campaigns: one campaign's count would identify its trials."""
    experiment = machine.experiment
    return {
        "campaign.stage": "done" if experiment.finished else "certify",
        "campaign.explored": 0,
        "campaign.explore_budget": 0,
        "campaign.certified": sum(
            len(campaign.trials) - len(campaign.pending) for campaign in experiment.campaigns
        ),
        "campaign.certify_budget": experiment.max_trial_count,
        "campaign.trials_left": None,
    }
