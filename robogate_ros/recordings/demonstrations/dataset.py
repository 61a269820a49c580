"""The in-memory representation of a demonstration dataset, independent of its file format."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from robogate_ros.domain.errors import BadInput
from robogate_ros.domain.robot import Profile
from robogate_ros.domain.signals import Event
from robogate_ros.recordings.demonstrations.episode_names import EpisodeNameIndex

ACTION_FIELD = "action"
MAX_FIELD_WIDTH = 512  # columns; a wider field is an image or an embedding, and is not read
MAX_VALUE_COUNT = 10**9  # 4 GB as float32


@dataclass(frozen=True)
class ReadOptions:
    """Options of `read_dataset`.

    Attributes:
        action: The field that holds the actions. None uses the format's default.
        episodes: The episodes to load and validate. None selects all.
        mask: A robomimic filter key that selects the episodes.
        rate: The frame rate of an HDF5 file, or the rate at which bags are sampled, in Hz.
        profile: The robot that the bags recorded.
        on_progress: Called with the number of episodes read so far and the total.
    """

    action: str | None = None
    episodes: Sequence[str] | None = None
    mask: str | None = None
    rate: float | None = None
    profile: Profile | None = None
    on_progress: Callable[[int, int], None] = lambda completed_count, total_count: None


@dataclass(frozen=True)
class Demonstration:
    """One episode of T frames.

    Attributes:
        name: The episode's name in its dataset.
        task: The task description.
        t: (T,) timestamps in seconds.
        fields: (T, k) arrays under the dataset's field names, with the actions under `action`.
        marks: The beginnings and ends of the stages that were marked, on the axis of `t`.
    """

    name: str
    task: str
    t: np.ndarray
    fields: Mapping[str, np.ndarray]
    marks: tuple[Event, ...] = ()

    @property
    def actions(self) -> np.ndarray:
        """(T, D) actions, in the dataset's units."""
        return self.fields[ACTION_FIELD]

    def __len__(self) -> int:
        return len(self.t)

    def truncate_to(self, frame_count: int) -> "Demonstration":
        """Return a view of the first `frame_count` frames."""
        fields = {name: values[:frame_count] for name, values in self.fields.items()}
        return replace(self, t=self.t[:frame_count], fields=fields)


@dataclass(frozen=True)
class Dataset:
    """Validated episodes: unique names, identical fields, finite values, increasing timestamps.

    Attributes:
        episodes: The selected episodes.
        format: The name of the file format.
        source: The path that was read.
        columns: The column names of each field that has them.
        delta_actions: Whether actions are relative. None if the format does not record it.
        unselected_names: The source's other episodes.
        data_losses: Descriptions of the data that a damaged source no longer holds.
    """

    episodes: Sequence[Demonstration]
    format: str = "memory"
    source: str = ""
    columns: Mapping[str, Sequence[str]] = field(default_factory=dict)
    delta_actions: bool | None = None
    unselected_names: Sequence[str] = ()
    data_losses: Sequence[str] = ()

    def __post_init__(self) -> None:
        if not self.episodes:
            raise BadInput(f"{self.source or 'the dataset'} holds no episodes: expected 1 or more")
        for episode in self.episodes:
            _validate_episode(episode, self.field_widths)
        name, count = Counter(episode.name for episode in self.episodes).most_common(1)[0]
        if count > 1:
            raise BadInput(f"{count} episodes are named {name}: give each a unique name")

    @cached_property
    def field_widths(self) -> dict[str, int]:
        """Each field's most common column count, so that an error names the outlier episode."""
        width_counts = Counter(
            (name, values.shape[-1])
            for episode in self.episodes
            for name, values in episode.fields.items()
        )
        widths: dict[str, int] = {}
        for (name, width), _ in width_counts.most_common():
            widths.setdefault(name, width)
        return widths

    def find_episode_index(self, name: str) -> int | None:
        """Return the index in `episodes` of episode `name`, or None if it is not among them."""
        index = self._name_index.find_index(name)
        return index if index is not None and index < len(self.episodes) else None

    def is_unselected(self, name: str) -> bool:
        """Return whether episode `name` exists in the source but was not selected."""
        return (self._name_index.find_index(name) or 0) >= len(self.episodes)

    @cached_property
    def _name_index(self) -> EpisodeNameIndex:
        selected_names = [episode.name for episode in self.episodes]
        return EpisodeNameIndex([*selected_names, *self.unselected_names])


def require_finite(values: np.ndarray, description: str) -> None:
    """Reject NaN and infinity.

    Args:
        values: An array whose first axis is the frame and whose last axis is the column.
        description: Names the array at the start of the error message.

    Raises:
        BadInput: With the first non-finite value, its frame and its column.
    """
    is_finite = np.isfinite(values)
    if not is_finite.all():
        index = tuple(np.argwhere(~is_finite)[0])
        column = f", column {index[-1]}" if len(index) > 1 else ""
        raise BadInput(
            f"{description} is {values[index]} at frame {index[0]}{column}: "
            "expected a finite number. Correct or remove it"
        )


def check_value_count(value_count: int, source: Path) -> None:
    """Raise `BadInput` if the `value_count` numbers in `source` exceed `MAX_VALUE_COUNT`."""
    if value_count > MAX_VALUE_COUNT:
        raise BadInput(
            f"{source} holds over {MAX_VALUE_COUNT:,} numbers (at least {value_count:,}): "
            "split it, for example by task"
        )


def _validate_episode(episode: Demonstration, field_widths: Mapping[str, int]) -> None:
    prefix = f"episode {episode.name}"
    if not len(episode):
        raise BadInput(f"{prefix} has no frames in field {ACTION_FIELD}: remove the episode")
    for name in dict.fromkeys((ACTION_FIELD, *field_widths)):
        if name not in episode.fields:
            raise BadInput(f"{prefix} has no field {name}: every episode needs the same fields")
        values, expected_shape = episode.fields[name], (len(episode), field_widths[name])
        if values.shape != expected_shape:
            raise BadInput(
                f"{prefix}: field {name} has shape {values.shape}: expected {expected_shape}, "
                "from its frame count and the other episodes' column count"
            )
        require_finite(values, f"{prefix}: field {name}")
    require_finite(episode.t, f"{prefix}: field timestamp")
    is_not_increasing = episode.t[1:] <= episode.t[:-1]
    if is_not_increasing.any():
        frame = is_not_increasing.argmax() + 1
        raise BadInput(
            f"{prefix}: field timestamp does not advance at frame {frame}: it is "
            f"{episode.t[frame]:g} s, expected more than {episode.t[frame - 1]:g} s"
        )
