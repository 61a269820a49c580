"""Lists and dismisses the violations outside a trial, and parses the dismissal of a collision."""

from collections.abc import Mapping

from robogate_ros.campaign.experiment import Experiment
from robogate_ros.campaign.shared_violations import dismiss_shared_violation
from robogate_ros.domain.errors import BadInput, build_unknown_name_error
from robogate_ros.domain.verdict import CellViolation
from robogate_ros.live.results import MAX_ID_DIGITS, parse_trial_id, strip_values

DISMISS_OUTCOME = "dismiss"  # The `outcome` that makes a `result` message a dismissal.
_DISMISSAL_KEYS = ("outcome", "violation_id", "reason")
_COLLISION_DISMISSAL_KEYS = ("outcome", "trial_id", "reason")


def list_undismissed_violations(experiment: Experiment) -> tuple[CellViolation, ...]:
    """Return the violations that block GO in the last campaign of `experiment`.

    The monitor stores each violation in all campaigns, so the choice identifies no policy.
    """
    return experiment.campaigns[-1].safety.read_state().undismissed_violations


def parse_collision_dismissal(message: Mapping[str, str]) -> tuple[int, str] | None:
    """Return the `trial_id` and `reason` of `message`, or None if it is for other violations."""
    values = strip_values(message)
    if "trial_id" not in values or "violation_id" in values:
        return None
    for key in values.keys() - _COLLISION_DISMISSAL_KEYS:
        raise build_unknown_name_error("key of a dismissal", key, _COLLISION_DISMISSAL_KEYS)
    return parse_trial_id(values["trial_id"]), values.get("reason", "")


def dismiss_violations(experiment: Experiment, message: Mapping[str, str]) -> str:
    """Apply a dismissal from the `result` topic, and return its confirmation.

    Args:
        experiment: Its last campaign defines the ids. The others' copies are dismissed too.
        message: `violation_id` holds one id, or several separated by commas, and `reason` says why
            the policy did not cause them.

    Raises:
        BadInput: A key or an id is unknown, or the reason is blank. Nothing is stored.
    """
    values = strip_values(message)
    for key in values.keys() - _DISMISSAL_KEYS:
        raise build_unknown_name_error("key of a dismissal", key, _DISMISSAL_KEYS)
    campaign = experiment.campaigns[-1]
    stored_ids = {violation.id for violation in campaign.safety.read_state().violations}
    id_texts = [text.strip() for text in values.get("violation_id", "").split(",")]
    for text in id_texts:
        if not text.isdecimal() or len(text) > MAX_ID_DIGITS or int(text) not in stored_ids:
            raise BadInput(
                "a dismissal needs a `violation_id` from `cell.violations`, which has "
                f"{[violation.id for violation in list_undismissed_violations(experiment)]}; "
                f"got {text!r:.80}"
            )
    for text in id_texts:
        dismiss_shared_violation(
            experiment.campaigns, campaign, int(text), values.get("reason", "")
        )
    return f"violation {', '.join(id_texts)} dismissed"
