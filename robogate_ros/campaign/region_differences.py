"""The regions in which two policies differ. They are descriptive, and have no error rate."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from robogate_ros.campaign.partition import partition_space
from robogate_ros.domain.space import ConditionSpace
from robogate_ros.domain.trial import Trial

_MAX_REGION_COUNT = 4
_MIN_PAIRS_PER_REGION = 4
_MIN_NET_WINS = 3


@dataclass(frozen=True)
class RegionDifference:
    """The pairs in one region. The field names are keys of `robogate compare --json`."""

    text: str  # "mass above 0.9 kg"
    pairs: int
    only_baseline: int  # pairs in which only the baseline succeeded
    only_candidate: int


def find_region_differences(
    space: ConditionSpace, pairs: Sequence[tuple[Trial, Trial]]
) -> list[RegionDifference]:
    """Return the regions in which one policy clearly wins, the largest difference in rate first.

    Args:
        space: The condition space.
        pairs: (baseline, candidate) trials. Only those with equal conditions and two known
            outcomes are used.
    """
    conditions, scores = [], []
    for baseline, candidate in pairs:
        if baseline.success is None or candidate.success is None:
            continue
        if baseline.conditions == candidate.conditions:
            conditions.append(baseline.conditions)
            scores.append(float(candidate.success) - baseline.success)
    wins = np.array(scores)  # +1 for the candidate, -1 for the baseline, 0 for a tie
    if np.count_nonzero(wins) < _MIN_NET_WINS:
        return []
    matrix, differences = space.to_matrix(conditions), []
    for region in partition_space(space, matrix, wins, _MAX_REGION_COUNT, _MIN_PAIRS_PER_REGION):
        region_wins = wins[space.is_in_region(matrix, region)]
        if abs(region_wins.sum()) >= _MIN_NET_WINS:
            win_counts = int((region_wins < 0).sum()), int((region_wins > 0).sum())
            text = space.describe_region(region)
            differences.append(RegionDifference(text, len(region_wins), *win_counts))
    return sorted(differences, key=lambda d: -abs(d.only_candidate - d.only_baseline) / d.pairs)
