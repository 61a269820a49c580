"""Dismisses a violation outside a trial, of which each campaign at the cell stores a copy."""

from collections.abc import Sequence

from robogate_ros.campaign.campaign import Campaign


def dismiss_shared_violation(
    campaigns: Sequence[Campaign], campaign: Campaign, violation_id: int, reason: str
) -> None:
    """Dismiss `violation_id` of `campaign`, and its copies in `campaigns`, with `reason`.

    Raises:
        BadInput: `campaign` has no such violation, or `reason` is blank. Nothing is stored.
    """
    # A repeated request must not dismiss a later violation that has the same text.
    violations = campaign.safety.read_state().undismissed_violations
    keys = [(v.cell, v.text) for v in violations if v.id == violation_id]
    for other_campaign in (other for other in campaigns if other is not campaign):
        for copy in other_campaign.safety.read_state().undismissed_violations:
            if (copy.cell, copy.text) in keys:
                other_campaign.safety.dismiss_violation(copy.id, reason)
    campaign.safety.dismiss_violation(violation_id, reason)
