"""Encodes Boolean signals as standard messages, which each signal's rule reads back as its level.

The vendors' types are not needed. A signal with a `field` is sent as a `Bool`, and signals that
share a topic as one JSON document that has their fields.
"""

import json
import math
from collections.abc import Mapping
from typing import Any

from std_msgs.msg import Bool, Float64, String

from robogate_ros.domain.boolean_signal import BooleanSignal, FieldPath
from robogate_ros.domain.errors import BadInput

MAX_ARRAY_INDEX = 1000


class LevelEncoder:
    """Builds the messages of one topic, which carries `signals`, by name.

    Raises:
        BadInput: No message can give each of `signals` its own level.
    """

    def __init__(self, signals: Mapping[str, BooleanSignal]) -> None:
        self._signals = signals
        self._values = {name: _choose_values(signal) for name, signal in signals.items()}
        self.message_class = type(self.build_message(dict.fromkeys(signals, False)))

    def build_message(self, levels: Mapping[str, bool]) -> Any:
        """Return the message with `levels`, which has some or all of the signals' names."""
        if len(self._signals) > 1:
            document: dict[str | int, Any] = {}
            for name, level in levels.items():
                _insert_value(document, self._signals[name], self._values[name][level])
            return String(data=json.dumps(_convert_indices(document)))
        ((name, level),) = levels.items()
        signal, value = self._signals[name], self._values[name][level]
        if signal.field not in (None, "data"):
            return Bool(data=level != signal.invert)
        if isinstance(value, bool):
            return Bool(data=value)
        return String(data=value) if isinstance(value, str) else Float64(data=float(value))


def _choose_values(signal: BooleanSignal) -> dict[bool, Any]:
    """Return a value of the field for each level. Both have one type."""
    candidates: list[Any] = [False, True]
    if signal.threshold is not None:
        candidates = [signal.threshold, signal.threshold - max(1.0, abs(signal.threshold))]
    elif signal.values and any(isinstance(value, str) for value in signal.values):
        texts = [str(value) for value in signal.values]
        candidates = [texts[0], "not " + max(texts, key=len)]
    elif signal.values and not isinstance(signal.values[0], bool):
        candidates = [signal.values[0], math.floor(max(map(float, signal.values))) + 1]
    values = {signal.compute_level(value): value for value in candidates}
    if len(values) < 2:
        raise BadInput(f"{signal.topic}: `values` makes every message true; remove one of them")
    return values


def _insert_value(document: dict[str | int, Any], signal: BooleanSignal, value: Any) -> None:
    path: FieldPath = signal.field_path
    path = path[1:] if path[:1] == ("data",) else path
    node: Any = document
    for element in path[:-1]:
        node = node.setdefault(element, {}) if isinstance(node, dict) else None
    if not path or not isinstance(node, dict) or path[-1] in node:
        raise BadInput(
            f"{signal.topic} carries several signals, and the simulator needs a different `field` "
            f"for each, got {signal.field!r}; set the fields, or use separate topics"
        )
    node[path[-1]] = value


def _convert_indices(node: Any) -> Any:
    """Replace each mapping with integer keys by an array."""
    if not isinstance(node, dict):
        return node
    if node and all(isinstance(key, int) and key <= MAX_ARRAY_INDEX for key in node):
        return [_convert_indices(node.get(index, {})) for index in range(max(node) + 1)]
    return {key: _convert_indices(value) for key, value in node.items()}
