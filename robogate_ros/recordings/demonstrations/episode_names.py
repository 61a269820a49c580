"""Episode name lookup: `demo_7`, `episode_000007` and `7` refer to the same episode."""

import re
from collections import Counter
from collections.abc import Sequence

from robogate_ros.domain.errors import BadInput


class EpisodeNameIndex:
    """Finds an episode by its exact name, or by its number if no other episode has that number.

    Args:
        names: The episode names, in dataset order.
    """

    def __init__(self, names: Sequence[str]) -> None:
        self._names = names
        self._index_by_name = {name: index for index, name in enumerate(names)}
        numbers = [_parse_episode_number(name) for name in names]
        number_counts = Counter(numbers)
        self._index_by_number = {
            number: index
            for index, number in enumerate(numbers)
            if number is not None and number_counts[number] == 1
        }

    def find_index(self, name: str) -> int | None:
        """Return the index of the episode that `name` refers to, or None if there is none."""
        if name in self._index_by_name:
            return self._index_by_name[name]
        number = _parse_episode_number(name)
        return None if number is None else self._index_by_number.get(number)

    def partition_names(self, selection: Sequence[str] | None) -> tuple[list[str], list[str]]:
        """Split the names into selected and unselected ones, both in dataset order.

        Args:
            selection: The episodes to select, in any accepted spelling. None selects all.

        Raises:
            BadInput: If a name in `selection` matches no episode.
        """
        selected_indices = set()
        for name in self._names if selection is None else selection:
            if (index := self.find_index(name)) is None:
                name_range = f", from {self._names[0]} to {self._names[-1]}" if self._names else ""
                raise BadInput(
                    f"the dataset has no episode {name}: it has {len(self._names):,} episodes"
                    f"{name_range}"
                )
            selected_indices.add(index)
        return (
            [name for index, name in enumerate(self._names) if index in selected_indices],
            [name for index, name in enumerate(self._names) if index not in selected_indices],
        )


def get_natural_sort_key(name: str) -> list[str]:
    """Return a key for `name` that sorts numbers by value: demo_2 before demo_10."""
    return [token.zfill(20) if token.isdigit() else token for token in re.split(r"(\d+)", name)]


def _parse_episode_number(name: str) -> int | None:
    match = re.fullmatch(r"(?:[A-Za-z]+[ _-]?)?(\d{1,18})", name)
    return int(match[1]) if match else None
