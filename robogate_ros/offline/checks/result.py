"""The result of an audit check."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

DEFECT_THRESHOLD = 1  # the minimum score of a defect
BINARY_DEFECT_SCORE = 3.0  # for a defect that is present or absent, with no magnitude


@dataclass(frozen=True)
class CheckResult:
    """The scores of N episodes for one kind of defect.

    Attributes:
        defect: The defect's name in audit.json.
        scores: (N,) scores. `DEFECT_THRESHOLD` or more is a defect.
        times: (N,) times of the defect, in seconds from each episode's start.
        describe_defect: Formats the finding for an episode index. Called only for defects.
    """

    defect: str
    scores: np.ndarray
    times: np.ndarray
    describe_defect: Callable[[int], str]
