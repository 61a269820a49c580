"""Rewrites a campaign's errors for the operator of a blind experiment."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from robogate_ros.domain.errors import BadInput


@contextmanager
def translate_trial_id(campaign_trial_id: int, blind_id: int) -> Iterator[None]:
    """Name `blind_id` in place of `campaign_trial_id` in a `BadInput` that the block raises."""
    try:
        yield
    except BadInput as error:
        error.args = (re.sub(rf"\btrial {campaign_trial_id}\b", f"trial {blind_id}", str(error)),)
        raise
