"""The probability of each failure mode, given that a trial fails."""

from collections.abc import Sequence

import numpy as np

from robogate_ros.domain.space import ConditionSpace
from robogate_ros.risk.inference.blas_threads import limit_blas_threads
from robogate_ros.risk.inference.logistic import build_main_effects, fit_logistic_regression

_MAX_TRAINING_FAILURES = 10_000
_MAX_CLASSES = 20


class FailureModeClassifier:
    """One-versus-rest logistic regression on the conditions and their squares.

    The classes are the strings that occur in the data, so a task may declare any mode.

    Args:
        space: The conditions of `matrix`.
        matrix: (trials, conditions) training points.
        successes: Their Boolean outcomes.
        failure_modes: Their failure modes. Failures without one are ignored.

    Attributes:
        mode_names: The most frequent modes, in descending order of frequency.
    """

    @limit_blas_threads()
    def __init__(
        self,
        space: ConditionSpace,
        matrix: np.ndarray,
        successes: np.ndarray,
        failure_modes: Sequence[str | None],
    ) -> None:
        self._space = space
        rows = np.flatnonzero(~successes & np.array([bool(mode) for mode in failure_modes], bool))
        rows = rows[:: 1 + len(rows) // _MAX_TRAINING_FAILURES]
        labels = np.array([str(failure_modes[row]) for row in rows.tolist()])
        names, counts = np.unique(labels, return_counts=True)
        order = np.argsort(-counts, kind="stable")
        self.mode_names: list[str] = names[order][:_MAX_CLASSES].tolist()
        design = self._build_design(matrix[rows])
        self._fits = [
            fit_logistic_regression(design, labels == name, ridge=0.5) for name in self.mode_names
        ]

    def predict_probabilities(self, matrix: np.ndarray) -> np.ndarray:
        """Return (modes, points) probabilities at `matrix`, in the order of `mode_names`."""
        design = self._build_design(matrix)
        scores = np.array([fit.predict_probability(design) for fit in self._fits])
        return scores / scores.sum(axis=0)

    def predict_modes(self, matrix: np.ndarray) -> list[str | None]:
        """Return the most probable mode at each point of `matrix`, or None if there are none."""
        if not self.mode_names:
            return [None] * len(matrix)
        indices = self.predict_probabilities(matrix).argmax(axis=0)
        return [self.mode_names[index] for index in indices]

    def _build_design(self, matrix: np.ndarray) -> np.ndarray:
        main_effects = build_main_effects(self._space, matrix)
        return np.hstack([main_effects, main_effects**2 - 1 / 3])
