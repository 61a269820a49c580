"""Fits the clone to demonstrations, by least squares."""

import warnings
from collections.abc import Sequence

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPRegressor
from threadpoolctl import threadpool_limits

from robogate_ros.domain.errors import BadInput
from sim_bridge.episode import DemonstrationStep
from sim_bridge.policies.clone import ClonedPolicy
from sim_bridge.policies.clone_features import CHUNK_LENGTH, ObservationBatch, convert_to_xyz_yaw

DEFAULT_HIDDEN_UNITS = 128
DEFAULT_TRAINING_STEPS = 8000
BATCH_SIZE = 128
DONE_STEP_COUNT = 8  # the last steps of a demonstration, which are labelled done
LEARNING_RATE_SCHEDULE = ((0.6, 4e-3), (0.25, 1e-3), (0.15, 2e-4))  # fraction of steps, rate


def train_clone(
    episodes: Sequence[Sequence[DemonstrationStep]],
    *,
    hidden: int = DEFAULT_HIDDEN_UNITS,
    steps: int = DEFAULT_TRAINING_STEPS,
    seed: int = 0,
) -> ClonedPolicy:
    """Train a behaviour clone.

    Args:
        episodes: Demonstrations whose targets are tool poses. Empty ones are skipped.
        hidden: Number of units in each of the two hidden layers.
        steps: Approximate number of Adam steps.
        seed: Seed of the initial weights and of the sample order.

    Raises:
        BadInput: There is no demonstration.
    """
    episodes = [episode for episode in episodes if len(episode)]
    if not episodes:
        raise BadInput("there are no demonstrations to learn from")
    all_steps = [step for episode in episodes for step in episode]
    widths = [step.gripper for step in all_steps]
    closed_width, open_width = np.percentile(widths, [10, 90]).tolist()
    examples = [_build_examples(episode, (closed_width + open_width) / 2) for episode in episodes]
    inputs, outputs = (np.vstack(arrays) for arrays in zip(*examples, strict=True))
    network = MLPRegressor(
        hidden_layer_sizes=(hidden, hidden),
        batch_size=min(BATCH_SIZE, len(inputs)),
        alpha=0.0,
        n_iter_no_change=steps,
        warm_start=True,
        random_state=np.random.RandomState(seed),
    )
    rng = np.random.default_rng(seed)
    with threadpool_limits(1), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        # scikit-learn turns Ctrl-C into this warning, and would return a partly trained network.
        warnings.filterwarnings("error", "Training interrupted")
        for fraction, learning_rate in LEARNING_RATE_SCHEDULE:
            sample_count = max(BATCH_SIZE, round(fraction * steps * BATCH_SIZE))
            rows = rng.permutation(len(inputs))[:sample_count]
            epoch_count = round(sample_count / len(rows))
            network.set_params(learning_rate_init=learning_rate, max_iter=epoch_count)
            try:
                network.fit(inputs[rows], outputs[rows])
            except UserWarning:
                raise KeyboardInterrupt from None
    return ClonedPolicy(
        weights=tuple(network.coefs_),
        biases=tuple(network.intercepts_),
        gripper_widths=(closed_width, open_width),
        min_height=float(np.percentile([step.target[2] for step in all_steps], 2)),
    )


def _build_examples(
    episode: Sequence[DemonstrationStep], open_threshold: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the network's input and target at each step. The last action pads the chunks."""
    batch = ObservationBatch.from_observations([step.observation for step in episode])
    targets = convert_to_xyz_yaw(np.array([step.target for step in episode]))
    path = np.vstack([batch.start_poses[:1], targets])
    path[:, 3] = np.unwrap(path[:, 3])
    deltas = np.pad(np.diff(path, axis=0), ((0, CHUNK_LENGTH), (0, 0)))
    is_open = np.pad([step.gripper > open_threshold for step in episode], (0, CHUNK_LENGTH), "edge")
    indices = np.arange(len(episode))
    windows = indices[:, None] + np.arange(CHUNK_LENGTH)
    done_flags = indices >= len(indices) - DONE_STEP_COUNT
    return batch.features, batch.encode_outputs(deltas[windows], is_open[windows], done_flags)
