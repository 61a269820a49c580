"""Predicts the force from its recent history and the command, as learned from good episodes.

For each regime, a linear model predicts the change of the force over LAG_STEPS. The regime depends
on the grasp and on the progress towards the goal, never on the force: a jam is compared with good
episodes at the same depth, where their force was small. In a task that is no transfer, each of its
own stages is a regime, and there is no goal.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from robogate_ros.scoring.signals.tool_state import COMMAND, FORCE, POSITION, SPECIFIC_FORCE
from robogate_ros.scoring.tracking.tracker import ManipulationTracker

FREE, GRASPING, CARRYING, RELEASING = range(4)  # grasp phases
RELEASING_DURATION_S = 0.3
# The names are keys in reference.json. The first four regimes are the grasp phases.
GOAL_REGIMES = ("arriving", "entering", "descending")
REGIMES = ("free", "gripping", "carrying", "letting go", *GOAL_REGIMES)
GOAL_REGIME_HEIGHTS = (0.004, 0.012, 0.04)  # m above the goal, below which each applies
_FIRST_GOAL_REGIME = REGIMES.index(GOAL_REGIMES[0])
LAG_STEPS = 5
MIN_RESIDUAL_STD = 0.05  # N
RIDGE = 3.0  # the prior that the force is constant, weighted as this many steps
# The columns of a record: force, specific force, command, position, and a LoadState.
_FORCE, _SPECIFIC_FORCE, _COMMAND, _POSITION = (slice(start, start + 3) for start in (0, 3, 6, 9))
_MASS, _GRASP_PHASE, IMPULSE_COLUMN = 12, 13, 14
_TOOL_STATE_COLUMNS = np.r_[FORCE, SPECIFIC_FORCE, COMMAND, POSITION]
# Typical magnitudes of the features, so that one ridge penalty suits all of them.
_FEATURE_SCALES = np.repeat([1.0, 0.01, 0.001, 3.0], 3)

# The held mass (kg), the grasp phase or stage, and the active contact's upward impulse (N s).
LoadState = tuple[float, int, float]


def list_regimes(stages: Sequence[str]) -> tuple[str, ...]:
    """Return the name of each regime, for a task with its own `stages`."""
    return (*REGIMES, *(f"in the stage {stage}" for stage in stages))


def get_load_state(tracker: ManipulationTracker, stages: Sequence[str]) -> LoadState:
    """Return the load state of `tracker` at its latest step, for a task with its own `stages`."""
    grasps, contacts = tracker.grasps, tracker.contacts
    if tracker.timeline.stage in stages:
        phase = len(REGIMES) + stages.index(tracker.timeline.stage)
    elif grasps.held and grasps.held.carry_state:
        phase = CARRYING
    elif grasps.held or grasps.actuation == "engaging":
        phase = GRASPING
    elif tracker.history.states[-1].t < grasps.last_end_time + RELEASING_DURATION_S:
        phase = RELEASING
    else:
        phase = FREE
    return contacts.load.mass, phase, contacts.active.upward_impulse if contacts.active else 0.0


def build_record(table: np.ndarray, load_states: Sequence[LoadState]) -> np.ndarray:
    """Return the record (N, 15) of N steps, from their rows in `table` and their `load_states`."""
    return np.concatenate([table[:, _TOOL_STATE_COLUMNS], load_states], axis=1)


def prepend_lag_rows(record: np.ndarray, lag_rows: np.ndarray | None = None) -> np.ndarray:
    """Return `record` preceded by `lag_rows`, or else by LAG_STEPS copies of its first row."""
    if lag_rows is None:
        lag_rows = record[:1].repeat(LAG_STEPS, axis=0)
    return np.concatenate([lag_rows, record])


@dataclass(frozen=True)
class WrenchModel:
    """The linear models of all regimes. reference.json stores the fields by name."""

    goal_height: float | None  # m
    weights: np.ndarray  # (regimes, 12, 3)
    spreads: np.ndarray  # (regimes, 3): standard deviations of the residual, N
    stages: tuple[str, ...] = ()  # the task's own, whose regimes follow REGIMES

    def compute_residuals(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each step's prediction error and the index of its regime.

        Args:
            rows: A record of N steps, from `prepend_lag_rows`.

        Returns:
            The errors (N,) in standard deviations, 0 where the force is missing, and the regimes.
        """
        features, targets, regimes = _extract_features(rows, self.goal_height)
        predictions = (features[:, None] @ self.weights[regimes])[:, 0]
        standardized_errors = (targets - predictions) / self.spreads[regimes]
        squared_norms = np.square(standardized_errors).sum(axis=1)
        mean_squares = np.fmax(squared_norms, 0.0) / 3
        return np.sqrt(mean_squares), regimes


def fit_wrench_model(
    records: Sequence[np.ndarray], goal_height: float | None, stages: tuple[str, ...] = ()
) -> WrenchModel:
    """Fit each regime by ridge regression. One with too few steps is fitted on all steps.

    Args:
        records: One for each good episode, from `build_record`.
        goal_height: The height of the tool point at the goal, in m in the base frame, or None.
        stages: The task's own stages, as in `get_load_state`.
    """
    episodes = [_extract_features(prepend_lag_rows(record), goal_height) for record in records]
    features, targets, regimes = map(np.concatenate, zip(*episodes, strict=True))
    row_sums = features.sum(axis=1) + targets.sum(axis=1)
    is_finite = np.isfinite(row_sums)
    feature_count = len(_FEATURE_SCALES)
    penalty = RIDGE * np.eye(feature_count)
    regime_count = len(list_regimes(stages))
    weights, spreads = np.zeros((regime_count, feature_count, 3)), np.ones((regime_count, 3))
    for regime in range(regime_count):
        mask = is_finite & (regimes == regime)
        mask = mask if mask.sum() >= 2 * feature_count else is_finite
        if mask.any():
            x, y = features[mask], targets[mask]
            gram_matrix = x.T @ x + penalty
            weights[regime] = np.linalg.solve(gram_matrix, x.T @ y)
            residuals = y - x @ weights[regime]
            variances = np.square(residuals).mean(axis=0)
            spreads[regime] = np.sqrt(variances)
    return WrenchModel(goal_height, weights, np.maximum(spreads, MIN_RESIDUAL_STD), stages)


def _extract_features(
    rows: np.ndarray, goal_height: float | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return features (N, 12), force changes beyond the held mass's (N, 3), and regimes (N,)."""
    current, lagged = rows[LAG_STEPS:], rows[:-LAG_STEPS]
    change, mass = current - lagged, current[:, _MASS, None]
    features = np.concatenate(
        [
            change[:, _SPECIFIC_FORCE],
            change[:, _COMMAND],
            lagged[:, _COMMAND] - lagged[:, _POSITION],
            lagged[:, _FORCE] - mass * lagged[:, _SPECIFIC_FORCE],
        ],
        axis=1,
    )
    regimes = current[:, _GRASP_PHASE].astype(int)
    if goal_height is not None:
        levels = np.searchsorted(GOAL_REGIME_HEIGHTS, current[:, _POSITION.stop - 1] - goal_height)
        is_near_goal = (regimes == CARRYING) & (levels < len(GOAL_REGIMES))
        regimes = np.where(is_near_goal, levels + _FIRST_GOAL_REGIME, regimes)
    targets = change[:, _FORCE] - mass * change[:, _SPECIFIC_FORCE]
    return features / _FEATURE_SCALES, targets, regimes
