"""A campaign's trials as arrays, updated incrementally."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from robogate_ros.domain.space import ConditionSpace
from robogate_ros.domain.trial import Trial

# Returns the declared limits that were not measured throughout a trial.
UnmeasuredLimitFinder = Callable[[Trial], Sequence[str]]

_MASK_COUNT = 7
_COMPARISON_BLOCK_SIZE = 512


@dataclass(frozen=True)
class TrialArrays:
    """One entry for each trial, in the order proposed.

    Attributes:
        matrix: (trials, conditions) achieved conditions.
        has_outcome: Whether the trial ended in success or failure.
        is_success: Whether it succeeded.
        has_violation: Whether it had a safety violation.
        is_explore: Whether the exploration proposer chose it.
        is_pending: Whether it has not ended.
        may_have_violation: Whether it had a safety violation, or the scorer suspects one.
        is_shown_safe: Whether the policy ran to a known outcome, with no sign of a violation.
    """

    matrix: np.ndarray
    has_outcome: np.ndarray
    is_success: np.ndarray
    has_violation: np.ndarray
    is_explore: np.ndarray
    is_pending: np.ndarray
    may_have_violation: np.ndarray
    is_shown_safe: np.ndarray

    @property
    def explore_count(self) -> int:
        """Number of trials that the exploration proposer chose."""
        return int(self.is_explore.sum())

    def get_outcome_data(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the points of the trials with an outcome, and whether each succeeded."""
        return self.matrix[self.has_outcome], self.is_success[self.has_outcome]

    def get_safety_data(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the points of the trials whose safety is known, and whether each was safe.

        A safety violation counts even if its trial is void or awaits a label.
        """
        is_observed = self.has_outcome | self.has_violation
        return self.matrix[is_observed], ~self.has_violation[is_observed]


class TrialArrayCache:
    """Converts trials over `space` to arrays, and reuses the unchanged prefix of the last call.

    `find_unmeasured_limits`, if given, identifies trials whose safety is unknown.
    """

    def __init__(
        self, space: ConditionSpace, find_unmeasured_limits: UnmeasuredLimitFinder | None = None
    ) -> None:
        self._space, self._find_unmeasured_limits = space, find_unmeasured_limits
        self._trials: list[Trial] = []
        self._matrix = np.empty((0, len(space.axes)))
        self._masks = np.empty((_MASK_COUNT, 0), bool)

    def convert_trials(self, trials: Sequence[Trial]) -> TrialArrays:
        """Return the arrays of `trials`, which are all of a campaign's, in the order proposed."""
        trials = list(trials)
        prefix_length = self._find_common_prefix_length(trials)
        new_trials = trials[prefix_length:]
        flags = [
            (
                trial.success is not None,
                trial.success is True,
                trial.has_safety_violation,
                trial.purpose == "explore" and not trial.role,
                trial.is_pending,
                _is_violation_reported(trial),
                self._is_shown_safe(trial),
            )
            for trial in new_trials
        ]
        new_matrix = self._space.to_matrix([trial.actual_conditions for trial in new_trials])
        new_masks = np.array(flags, bool).reshape(-1, _MASK_COUNT).T
        self._matrix = np.concatenate([self._matrix[:prefix_length], new_matrix])
        self._masks = np.hstack([self._masks[:, :prefix_length], new_masks])
        self._trials = trials
        return TrialArrays(self._matrix, *self._masks)

    def _is_shown_safe(self, trial: Trial) -> bool:
        # A policy that hung or raised may never have moved the arm under these conditions.
        has_run = trial.has_moved is not False and trial.failure_mode != "policy_error"
        if trial.success is None or not has_run or _is_violation_reported(trial):
            return False
        return not (self._find_unmeasured_limits and self._find_unmeasured_limits(trial))

    def _find_common_prefix_length(self, trials: list[Trial]) -> int:
        # List comparison tests identity first, so a block of unchanged trials is cheap.
        cached, length = self._trials, 0
        overlap = min(len(trials), len(cached))
        for step in (_COMPARISON_BLOCK_SIZE, 1):
            while (end := length + step) <= overlap and trials[length:end] == cached[length:end]:
                length = end
        return length


def _is_violation_reported(trial: Trial) -> bool:
    return trial.has_safety_violation or trial.has_suspected_violation
