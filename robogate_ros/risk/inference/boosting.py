"""Gradient-boosted trees that correct another model's log odds, where many trials show its bias.

The trees are oblivious (Prokhorenkova et al. 2018): all nodes of a level use the same split, so a
tree is a few small arrays. scikit-learn's histogram booster can neither start from given log odds
nor be serialized as plain data.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

BIN_COUNT = 64
TREE_DEPTH = 4
_LEARNING_RATE = 0.2
_RIDGE = 3.0
_MAX_ROWS_PER_TREE = 12_000
_EARLY_STOPPING_ROUNDS = 12
_MIN_LOSS_REDUCTION = 3.0  # nats on validation rows, below which a correction is treated as noise


@dataclass(frozen=True)
class ObliviousTreeEnsemble:
    """A sum of oblivious trees.

    Attributes:
        split_columns: (trees, TREE_DEPTH) index of the column that each level splits on.
        split_branches: (trees, TREE_DEPTH, BIN_COUNT) branch, 0 or 1, of each bin of that column.
        leaf_values: (trees, 2 ** TREE_DEPTH) log odds.
    """

    split_columns: np.ndarray
    split_branches: np.ndarray
    leaf_values: np.ndarray

    def predict_correction(self, bins: np.ndarray) -> np.ndarray:
        """Return the log odds to add to each row, given its (columns, rows) bin indices `bins`."""
        total = np.zeros(bins.shape[1])
        trees = zip(self.split_columns, self.split_branches, self.leaf_values, strict=True)
        for columns, branches, values in trees:
            total += values[_find_leaves(columns, branches, bins)]
        return total


def fit_boosted_trees(
    bins: np.ndarray,
    is_categorical: np.ndarray,
    log_odds: np.ndarray,
    successes: np.ndarray,
    validation_masks: list[np.ndarray],
    max_trees: int,
    rng: np.random.Generator,
) -> tuple[ObliviousTreeEnsemble, ...]:
    """Fit one ensemble for each fold, with early stopping on their summed validation loss.

    Args:
        bins: (columns, rows) bin indices below BIN_COUNT.
        is_categorical: (columns,) mask of the columns whose bins have no order.
        log_odds: (rows,) predictions of the model to correct.
        successes: (rows,) outcomes.
        validation_masks: For each fold, a (rows,) mask of the rows that it holds out.
        max_trees: Maximum number of trees in an ensemble.
        rng: Random generator for row subsampling.

    Returns:
        The ensembles, or none if they do not reduce the validation loss.
    """
    signs = np.where(successes, -1, 1)
    fold_log_odds = np.tile(log_odds, (len(validation_masks), 1))
    fold_trees: list[list[tuple[np.ndarray, ...]]] = [[] for _ in validation_masks]

    def compute_validation_loss() -> float:
        return sum(
            np.logaddexp(0, signs[mask] * predicted[mask]).sum()
            for predicted, mask in zip(fold_log_odds, validation_masks, strict=True)
        )

    losses = [compute_validation_loss() - _MIN_LOSS_REDUCTION]
    while len(losses) <= min(max_trees, int(np.argmin(losses)) + _EARLY_STOPPING_ROUNDS):
        for predicted, mask, trees in zip(fold_log_odds, validation_masks, fold_trees, strict=True):
            training_rows = np.flatnonzero(~mask)
            row_count = min(_MAX_ROWS_PER_TREE, int(0.7 * len(training_rows)))
            rows = rng.choice(training_rows, row_count, replace=False)
            p = expit(predicted[rows])
            trees.append(_fit_tree(bins[:, rows], is_categorical, successes[rows] - p, p * (1 - p)))
            columns, branches, values = trees[-1]
            predicted += values[_find_leaves(columns, branches, bins)]
        losses.append(compute_validation_loss())
    tree_count = int(np.argmin(losses))
    if not tree_count:
        return ()
    return tuple(
        ObliviousTreeEnsemble(*map(np.array, zip(*trees[:tree_count], strict=True)))
        for trees in fold_trees
    )


def _fit_tree(
    bins: np.ndarray, is_categorical: np.ndarray, gradient: np.ndarray, hessian: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Take one Newton step on the log loss (Chen and Guestrin 2016)."""
    column_count = len(bins)
    flat_bins = bins + BIN_COUNT * np.arange(column_count)[:, None]
    derivatives = np.tile(gradient, column_count), np.tile(hessian, column_count)
    columns, branches = np.zeros(TREE_DEPTH, int), np.zeros((TREE_DEPTH, BIN_COUNT), np.uint8)
    bin_order = np.tile(np.arange(BIN_COUNT), (column_count, 1))
    leaves = np.zeros(len(gradient), int)
    for level in range(TREE_DEPTH):
        indices = (flat_bins + leaves * column_count * BIN_COUNT).ravel()
        size = 2**level * column_count * BIN_COUNT
        histograms = np.array([np.bincount(indices, values, size) for values in derivatives])
        histograms = histograms.reshape(2, -1, column_count, BIN_COUNT)
        if not level:
            newton_steps = histograms[0, 0] / (histograms[1, 0] + _RIDGE)
            bin_order[is_categorical] = np.argsort(newton_steps)[is_categorical]
        left = np.cumsum(histograms[:, :, np.arange(column_count)[:, None], bin_order], axis=3)
        right = left[..., -1:] - left
        gain = np.sum([side[0] ** 2 / (side[1] + _RIDGE) for side in (left, right)], axis=(0, 1))
        columns[level], last_left_bin = divmod(int(gain.argmax()), BIN_COUNT)
        branches[level, bin_order[columns[level], last_left_bin + 1 :]] = 1
        leaves = 2 * leaves + branches[level, bins[columns[level]]]
    gradient_sums = np.bincount(leaves, gradient, 2**TREE_DEPTH)
    hessian_sums = np.bincount(leaves, hessian, 2**TREE_DEPTH)
    return columns, branches, _LEARNING_RATE * gradient_sums / (hessian_sums + _RIDGE)


def _find_leaves(columns: np.ndarray, branches: np.ndarray, bins: np.ndarray) -> np.ndarray:
    leaves = np.zeros(bins.shape[1], np.uint8)
    for column, branch_of_bin in zip(columns, branches, strict=True):
        leaves += leaves + branch_of_bin.take(bins[column])
    return leaves
