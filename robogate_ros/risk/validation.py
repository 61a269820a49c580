"""Cross-validation of the risk model: discrimination and calibration on held-out trials."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from robogate_ros.domain.errors import BadInput
from robogate_ros.risk.inference.blas_threads import limit_blas_threads
from robogate_ros.risk.inference.surface import FULL_FIT, fit_surface
from robogate_ros.risk.model import RiskModel

Split = tuple[np.ndarray, np.ndarray]  # indices of the training trials and of the test trials

_MAX_CALIBRATION_BINS = 10
_MIN_TRIALS_PER_BIN = 20
# One SMC run in place of three takes a third of the time, and biases the scores pessimistically.
_FOLD_FIT = replace(FULL_FIT, run_count=1)


@dataclass(frozen=True)
class CalibrationBin:
    """The mean predicted and the observed success rate of a number of trials with similar `p`."""

    predicted: float
    observed: float
    trials: int


@dataclass(frozen=True)
class CrossValidationResult:
    """Scores of out-of-fold predictions. The field names are JSON keys.

    Attributes:
        auc: Area under the ROC curve.
        log_loss: Mean negative log likelihood, in nats.
        brier: Mean squared error of the probabilities.
        calibration_error: Expected calibration error over the bins of `calibration`.
        folds: Number of folds.
        grouped: Whether the trials of a group were held out together.
        calibration: Bins of equal size, in ascending order of prediction.
    """

    auc: float
    log_loss: float
    brier: float
    calibration_error: float
    folds: int
    grouped: bool
    calibration: list[CalibrationBin]


@limit_blas_threads()
def cross_validate(
    model: RiskModel,
    groups: Sequence[object] | None = None,
    fold_count: int = 5,
    track_progress: Callable[[list[Split]], Iterable[Split]] = iter,
) -> CrossValidationResult | None:
    """Refit the model without each fold, and score its predictions of that fold.

    Args:
        model: The model, with its trials.
        groups: A label for each trial. Trials with equal labels are in the same fold.
        fold_count: Maximum number of folds, at least 2.
        track_progress: Wraps the list of splits, as a progress bar does.

    Returns:
        None if there are fewer than two successes or two failures.

    Raises:
        BadInput: If `groups` has the wrong length, or only one label.
    """
    from sklearn.metrics import brier_score_loss, log_loss, roc_auc_score  # slow to import

    matrix, successes = model.matrix, model.successes
    minority_count = int(np.bincount(successes, minlength=2).min())
    if minority_count < 2:
        return None
    if groups is None:
        splits = _split_by_outcome(successes, min(fold_count, minority_count))
    else:
        splits = _split_by_group(successes, groups, fold_count)
    p = np.empty(len(matrix))
    for train, test in track_progress(splits):
        surface = fit_surface(model.surface.encoder, matrix[train], successes[train], _FOLD_FIT)
        p[test] = surface.predict_mean(matrix[test])
    bin_count = np.clip(len(p) // _MIN_TRIALS_PER_BIN, 2, _MAX_CALIBRATION_BINS)
    calibration = [
        CalibrationBin(float(p[rows].mean()), float(successes[rows].mean()), len(rows))
        for rows in np.array_split(np.argsort(p), bin_count)
    ]
    total_error = sum(abs(item.predicted - item.observed) * item.trials for item in calibration)
    return CrossValidationResult(
        auc=float(roc_auc_score(successes, p)),
        log_loss=float(log_loss(successes, p)),
        brier=float(brier_score_loss(successes, p)),
        calibration_error=total_error / len(p),
        folds=len(splits),
        grouped=groups is not None,
        calibration=calibration,
    )


def _split_by_outcome(successes: np.ndarray, fold_count: int) -> list[Split]:
    from sklearn.model_selection import StratifiedKFold

    splitter = StratifiedKFold(fold_count, shuffle=True, random_state=0)
    return list(splitter.split(successes, successes))


def _split_by_group(
    successes: np.ndarray, groups: Sequence[object], max_fold_count: int
) -> list[Split]:
    from sklearn.model_selection import GroupKFold

    labels = [str(group) for group in groups]
    group_count = len(set(labels))
    if len(labels) != len(successes) or group_count < 2:
        raise BadInput(
            f"groups has {len(labels)} labels of which {group_count} distinct, expected "
            f"{len(successes)} labels and at least two different groups; give each trial its group"
        )
    return list(GroupKFold(min(max_fold_count, group_count)).split(successes, groups=labels))
