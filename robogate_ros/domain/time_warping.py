"""Dynamic time warping (DTW) in a Sakoe-Chiba band, vectorized over many short pairs of paths."""

import numpy as np


def compute_dtw_error(a: np.ndarray, b: np.ndarray, window: int) -> np.ndarray:
    """Return the mean squared distance per dimension along each pair's optimal alignment.

    The alignment minimizes the total squared distance. Ties go to the diagonal step.

    Args:
        a: (..., n, D) paths.
        b: (..., n, D) paths to align with `a`.
        window: The band's half-width: step i may pair with step j only if |i - j| <= `window`.

    Returns:
        (...) errors, in the square of the paths' unit.
    """
    *batch_shape, step_count, dimension = a.shape
    a, b = (paths.reshape(-1, step_count, dimension).swapaxes(0, 1) for paths in (a, b))
    return compute_alignment_means(compute_band_costs(a, b, window))[-1].reshape(batch_shape)


def compute_band_costs(a: np.ndarray, b: np.ndarray, window: int) -> np.ndarray:
    """Return the local costs inside the band.

    Args:
        a: (n, pairs, D) paths.
        b: (n, pairs, D) paths.
        window: The band's half-width in steps. It is clamped to w <= n - 1.

    Returns:
        (2w + 1, n, pairs), with the mean squared difference of a[i] and b[j] at [j - i + w, i].
    """
    step_count, pair_count, dimension = a.shape
    window = min(window, step_count - 1)
    costs = np.zeros((2 * window + 1, step_count, pair_count))
    # For small D, a matrix product is much faster than `mean`.
    mean_weights = np.full(dimension, 1 / dimension)
    for shift in range(-window, window + 1):
        start, stop = max(0, -shift), min(step_count, step_count - shift)
        difference = a[start:stop] - b[start + shift : stop + shift]
        costs[shift + window, start:stop] = np.square(difference, out=difference) @ mean_weights
    return costs


def compute_alignment_means(costs: np.ndarray) -> np.ndarray:
    """Return the mean cost along the optimal alignment of each prefix of the paths.

    Args:
        costs: The result of `compute_band_costs`.

    Returns:
        (n, pairs). Row i is for the first i + 1 steps.
    """
    band_width, step_count, pair_count = costs.shape
    window, means = band_width // 2, np.empty((step_count, pair_count))
    # Row i of the table maps j to the minimum total cost to (i, j) and that alignment's length.
    previous_row = {-1: (np.zeros(pair_count), np.zeros(pair_count))}
    for i in range(step_count):
        row: dict[int, tuple[np.ndarray, np.ndarray]] = {}
        for j in range(max(0, i - window), min(step_count, i + window + 1)):
            predecessors = previous_row.get(j - 1), previous_row.get(j), row.get(j - 1)
            (total, length), *alternatives = filter(None, predecessors)
            for other_total, other_length in alternatives:
                length = length + (other_total < total) * (other_length - length)
                total = np.minimum(total, other_total)
            row[j] = (total + costs[j - i + window, i], length + 1)
        np.divide(*row[i], out=means[i])
        previous_row = row
    return means
