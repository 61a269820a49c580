"""A behaviour-cloned policy: a multilayer perceptron from one observation to an action chunk."""

import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from robogate_ros.domain.errors import BadInput
from robogate_ros.domain.units import BYTES_PER_MB
from sim_bridge.policies.clone_features import CHUNK_LENGTH, ObservationBatch
from sim_bridge.policy import ActionChunk, Observation

WEIGHTS_FORMAT = 1
MAX_WEIGHTS_BYTES = 100 * BYTES_PER_MB


@dataclass(frozen=True, eq=False)
class ClonedPolicy:
    """A stateless policy, so it also runs on recorded observations. The tool points down.

    Attributes:
        weights: The weight matrix of each layer.
        biases: The bias vector of each layer.
        gripper_widths: The demonstrations' closed and open widths, in m.
        min_height: Targets are clipped to this demonstrated height, in m in the base frame.
        execute: Default number of steps to execute from each chunk.
    """

    weights: tuple[np.ndarray, ...]
    biases: tuple[np.ndarray, ...]
    gripper_widths: tuple[float, float]
    min_height: float
    execute: int = 4

    def reset(self, seed: int) -> None:
        """Ignore `seed`: the policy has no state."""

    def act(self, observation: Observation) -> ActionChunk:
        """Return the predicted chunk for `observation`."""
        actions, done_flags = self.predict_chunks([observation])
        return ActionChunk(actions[0, :, :7], actions[0, :, 7], done=bool(done_flags[0]))

    def predict_chunks(self, observations: Sequence[Observation]) -> tuple[np.ndarray, np.ndarray]:
        """Predict a chunk for each of N `observations`.

        Returns:
            (N, CHUNK_LENGTH, 8) actions, each a tool pose in the base frame and a gripper width
            in m, and (N,) done flags.
        """
        batch = ObservationBatch.from_observations(observations)
        activations = batch.features
        for weight, bias in zip(self.weights[:-1], self.biases[:-1], strict=True):
            activations = np.maximum(activations @ weight + bias, 0)
        outputs = activations @ self.weights[-1] + self.biases[-1]
        deltas, is_open, done_flags = batch.decode_outputs(outputs)
        path = batch.start_poses[:, None] + np.cumsum(deltas, axis=1)
        closed_width, open_width = self.gripper_widths
        actions = np.zeros((len(path), CHUNK_LENGTH, 8))
        actions[..., :2] = path[..., :2]
        actions[..., 2] = np.maximum(path[..., 2], self.min_height)
        actions[..., 3], actions[..., 4] = np.cos(path[..., 3] / 2), np.sin(path[..., 3] / 2)
        actions[..., 7] = np.where(is_open, open_width, closed_width)
        return actions, done_flags

    def save_weights(self, path: str | Path) -> None:
        """Write the policy to `path`, as plain arrays in NumPy's .npz format."""
        arrays = {
            "format": WEIGHTS_FORMAT,
            "openings": self.gripper_widths,
            "lowest": self.min_height,
        }
        for index, (weight, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            arrays |= {f"weight_{index}": weight, f"bias_{index}": bias}
        with open(path, "wb") as file:
            np.savez(file, **arrays)  # type: ignore[arg-type]

    @classmethod
    def load_weights(cls, path: str | Path) -> "ClonedPolicy":
        """Read the file at `path`. Raises `BadInput` unless `save_weights` wrote it."""
        try:
            with zipfile.ZipFile(path) as archive:
                if sum(entry.file_size for entry in archive.infolist()) > MAX_WEIGHTS_BYTES:
                    raise ValueError(f"it is over {MAX_WEIGHTS_BYTES / BYTES_PER_MB:g} MB")
            with np.load(path, allow_pickle=False) as arrays:
                if arrays["format"] != WEIGHTS_FORMAT:
                    raise ValueError(f"its format is {arrays['format']}, not {WEIGHTS_FORMAT}")
                layer_indices = range(sum(name.startswith("weight_") for name in arrays))
                closed_width, open_width = arrays["openings"].tolist()
                return cls(
                    tuple(arrays[f"weight_{index}"] for index in layer_indices),
                    tuple(arrays[f"bias_{index}"] for index in layer_indices),
                    (closed_width, open_width),
                    float(arrays["lowest"]),
                )
        except OSError as error:
            raise BadInput(f"cannot read the clone's weights {path}: {error.strerror}") from None
        except (KeyError, ValueError, zipfile.BadZipFile) as error:
            raise BadInput(f"{path} is not a file from `robogate clone`: {error}") from None
