"""Offline evaluation: rank checkpoints against demonstrations, and audit the demonstrations."""

import numpy as np
from numpy.typing import ArrayLike

from robogate_ros.domain.errors import BadInput
from robogate_ros.offline.chunk_errors import ChunkExecution, ChunkPredictions, validate_chunks
from robogate_ros.recordings.demonstrations.dataset import require_finite


def ci_mse(
    chunks: ArrayLike,
    actions: ArrayLike,
    critical: ArrayLike,
    ensemble: int = 8,
    window: int = 1,
    executed: tuple[int, int] | None = None,
) -> float:
    """Compute the Critical Interval MSE (arXiv 2606.29898) of one episode.

    Args:
        chunks: (T, L, D) absolute predictions. `chunks[t, h]` is predicted at frame t for t + h.
        actions: (T, D) absolute demonstrated actions, in the same units.
        critical: (T,) Boolean mask of the critical frames.
        ensemble: The number of overlapping chunks that are averaged, including the newest.
        window: The half-width of the dynamic time warping band, in steps.
        executed: The chunk steps [first, stop) that a rollout executes. None is all steps.

    Returns:
        The median, over the critical frames, of the ensembled chunk's time-warped mean squared
        error, in action units squared.

    Raises:
        BadInput: If a shape or option is invalid, a value is not finite, or no frame is critical.
    """
    actions, critical = np.asarray(actions, dtype=float), np.asarray(critical)
    if actions.ndim != 2 or not actions.size:
        raise BadInput(f"actions has shape {actions.shape}: expected (frames, dimensions)")
    require_finite(actions, "actions")
    if critical.shape != (len(actions),) or not np.isin(critical, (0, 1)).all():
        raise BadInput(
            f"critical has shape {critical.shape} and dtype {critical.dtype}: "
            f"expected one true or false for each of {len(actions)} frames"
        )
    predictions = ChunkPredictions(
        validate_chunks(chunks, actions, "chunks"), actions, [len(actions)]
    )
    _, errors = predictions.compute_critical_errors(
        critical.astype(bool), ChunkExecution(ensemble, window, executed)
    )
    return float(np.median(errors))
